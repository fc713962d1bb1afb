"""Callbacks for `fit`, to run after each batch or each epoch."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Sized
from typing import Any

from .io import NDArrayIter
from .model import BatchEndParam, save_checkpoint


def _every(period: int, save: Callable[..., None]) -> Callable[..., None]:
    def callback(epoch: int, sym: Any = None, arg: Any = None, aux: Any = None) -> None:
        if (epoch + 1) % max(1, int(period)) == 0:
            save(epoch + 1, sym, arg, aux)

    return callback


def do_checkpoint(prefix: str, period: int = 1) -> Callable[..., None]:
    """An epoch-end callback that saves the graph and the parameters every `period` epochs."""
    return _every(period, lambda *checkpoint: save_checkpoint(prefix, *checkpoint))


def module_checkpoint(
    mod: Any, prefix: str, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """As `do_checkpoint`, but through the module, which can also save its optimizer's states."""
    return _every(period, lambda done, *_: mod.save_checkpoint(prefix, done, save_optimizer_states))


def _results(param: BatchEndParam) -> list[tuple[str, Any]]:
    return [] if param.eval_metric is None else param.eval_metric.get_name_value()


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[BatchEndParam], None]:
    """A batch-end callback that logs the metric every `period` batches."""

    def callback(param: BatchEndParam) -> None:
        if param.nbatch % period or param.eval_metric is None:
            return
        for result in _results(param):
            logging.info("Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, *result)
        if auto_reset:
            param.eval_metric.reset_local()

    return callback


class Speedometer:
    """A batch-end callback that logs the speed and the metric every `frequent` batches.

    With `auto_reset` each line has the metric of its own batches, and not of the epoch so far.
    """

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent, self.auto_reset = batch_size, frequent, auto_reset
        self.init, self.tic, self.last_count = False, 0.0, 0

    def __call__(self, param: BatchEndParam) -> None:
        is_timing = self.init and param.nbatch >= self.last_count  # a new epoch starts afresh
        self.init, self.last_count = True, param.nbatch
        if is_timing and param.nbatch % self.frequent:
            return
        if is_timing:
            self._log(param, time.time() - self.tic)
        self.tic = time.time()

    def _log(self, param: BatchEndParam, seconds: float) -> None:
        speed = self.frequent * self.batch_size / seconds if seconds > 0 else math.inf
        if param.eval_metric is None:
            place = f"Iter[{param.epoch}] Batch [{param.nbatch}]"
        else:
            first = param.nbatch - self.frequent if self.auto_reset else 0
            place = f"Epoch[{param.epoch}] Batch [{first}-{param.nbatch}]"
        results = "".join(f"\t{name}={float(value):f}" for name, value in _results(param))
        logging.info("%s\tSpeed: %.2f samples/sec%s", place, speed, results)
        if self.auto_reset and param.eval_metric is not None:
            param.eval_metric.reset_local()


class ProgressBar:
    """A batch-end callback that logs a bar of `length` characters, full at `total` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.bar_len = total, length

    def __call__(self, param: BatchEndParam) -> None:
        bar = ("=" * round(self.bar_len * param.nbatch / self.total)).ljust(self.bar_len, "-")
        logging.info("[%s] %d%%\r", bar, math.ceil(100 * param.nbatch / self.total))


def _count_batches(batches: Any) -> int | None:
    if isinstance(batches, Sized):
        return len(batches)
    if isinstance(batches, NDArrayIter) and batches.last_batch_handle != "roll_over":
        whole, rest = divmod(batches.num_data, batches.batch_size)
        return whole + (rest > 0 and batches.last_batch_handle == "pad")
    return None


class TqdmProgress:
    """A batch-end callback that draws a tqdm bar for each epoch, with the metric beside it.

    `total` is the number of batches in an epoch. By default it is asked of the iterator, or else
    learnt from the first epoch. Other keywords go to tqdm.
    """

    def __init__(self, total: int | None = None, **options: Any) -> None:
        try:
            from tqdm.auto import tqdm  # type: ignore[import-untyped]
        except ImportError as error:
            raise ImportError("mxlite needs tqdm for this callback: pip install tqdm") from error
        self.total, self._options, self._make_bar = total, options, tqdm
        self._bar: Any = None
        self._last: BatchEndParam | None = None

    def __call__(self, param: BatchEndParam) -> None:
        last = self._last
        if last is None or param.epoch != last.epoch or param.nbatch <= last.nbatch:
            self.close()
            self._bar = self._open(param, last.nbatch + 1 if last else None)
        self._last = BatchEndParam(param.epoch, param.nbatch, None, None)
        bar, done = self._bar, param.nbatch + 1
        results = {name: f"{value:.4g}" for name, value in _results(param)}
        bar.set_postfix(results, refresh=False)
        bar.update(done - bar.n)
        if done == self._known_total:
            bar.close()

    def _open(self, param: BatchEndParam, last_count: int | None) -> Any:
        scope = param.locals or {}
        batches = scope.get("train_data", scope.get("eval_data"))
        self._known_total = self.total or _count_batches(batches)
        options: dict[str, Any] = {"desc": f"Epoch {param.epoch}", "unit": "batch"} | self._options
        return self._make_bar(total=self._known_total or last_count, **options)

    def close(self) -> None:
        """End the last bar. That happens by itself if its length is known, or this is dropped."""
        if self._bar is not None:
            self._bar.close()


class LogValidationMetricsCallback:
    """An evaluation-end callback that logs the metric."""

    def __call__(self, param: BatchEndParam) -> None:
        for result in _results(param):
            logging.info("Epoch[%d] Validation-%s=%f", param.epoch, *result)
