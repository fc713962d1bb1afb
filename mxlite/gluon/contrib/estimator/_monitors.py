"""The handlers that watch a metric improve: checkpoints and early stopping."""

from __future__ import annotations

import json
import math
import os
import re
import warnings
from contextlib import suppress
from typing import Any

from .... import metric
from ...._files import Path, atomic_write
from ....base import MXAssertionError, MXValueError
from ._events import EpochEnd, Periodic, TrainBegin, TrainEnd

_SCORES = metric.Accuracy, metric.TopKAccuracy, metric.F1, metric.MCC
_CORRELATIONS = metric.PCC, metric.PearsonCorrelation
_SUFFIXES = ".params", ".states"


def _direction(monitor: Any, mode: str) -> int:
    """1 if higher values of the metric are better, else -1."""
    if not isinstance(monitor, metric.EvalMetric):
        raise MXValueError(f"monitor must be one of the estimator's metrics, not {monitor!r}")
    if mode not in ("auto", "min", "max"):
        raise MXValueError(f"mode must be 'auto', 'min' or 'max', not {mode!r}")
    is_score = isinstance(monitor, _SCORES + _CORRELATIONS) or re.search("acc|f1", monitor.name)
    return 1 if mode == "max" or (mode == "auto" and is_score) else -1


def _reading(monitor: Any) -> float:
    name, value = monitor.get()
    if math.isnan(value):
        message = f"{name} has no value; is it among the estimator's train_metrics or val_metrics?"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return value


class CheckpointHandler(Periodic):
    """Saves PREFIX-epochEbatchB.params and .states, and keeps the last `max_checkpoints`.

    With `save_best`, PREFIX-best.* follows the best value of the metric `monitor`. In the mode
    "auto", that is the highest for accuracies, F1 and correlations, and otherwise the lowest.
    """

    def __init__(
        self,
        model_dir: Path,
        model_prefix: str = "model",
        monitor: Any = None,
        verbose: int = 0,
        save_best: bool = False,
        mode: str = "auto",
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        max_checkpoints: int = 5,
        resume_from_checkpoint: bool = False,
    ) -> None:
        super().__init__(epoch_period, batch_period)
        self._direction = _direction(monitor, mode) if save_best else 1
        self.model_dir, self.model_prefix, self.verbose = model_dir, model_prefix, verbose
        self.monitor, self.save_best = monitor, save_best
        self.max_checkpoints, self.resume_from_checkpoint = max_checkpoints, resume_from_checkpoint
        self.saved_checkpoints: list[str] = []
        os.makedirs(model_dir, exist_ok=True)

    def _path(self, name: str) -> str:
        return os.path.join(self.model_dir, name)

    @property
    def _best_value_path(self) -> str:
        """Without it, a resumed training would replace the best weights with its first ones."""
        return self._path(f"{self.model_prefix}-best.json")

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        super().train_begin(estimator)
        self.best = -self._direction * math.inf
        self._earlier_epochs = self._earlier_batches = 0
        if self.resume_from_checkpoint:
            self._resume(estimator)

    def _resume(self, estimator: Any) -> None:
        """Load the latest checkpoint, and shorten the training by what it has done."""
        by_batch = bool(estimator.max_batch)
        if self.epoch_period if by_batch else self.batch_period:
            # A file's name does not tell at which of the two it was saved.
            unit, other = ("batches", "epoch") if by_batch else ("epochs", "batch")
            raise MXAssertionError(f"to resume a training by {unit}, set {other}_period=None")
        pattern = re.compile(rf"({re.escape(self.model_prefix)}-epoch(\d+)batch(\d+))\.states")
        found = list(filter(None, map(pattern.fullmatch, os.listdir(self.model_dir))))
        if not found:
            estimator.logger.info(f"There is no checkpoint to resume from in {self.model_dir}")
            return
        name, epoch, batch = max(found, key=lambda match: (int(match[2]), int(match[3]))).groups()
        self._earlier_epochs, self._earlier_batches = int(epoch) + 1, int(batch) + by_batch
        limit = "max_batch" if by_batch else "max_epoch"
        done = self._earlier_batches if by_batch else self._earlier_epochs
        if done >= getattr(estimator, limit):
            raise MXValueError(f"the checkpoint {self._path(name)} has nothing left to train")
        estimator.net.load_parameters(self._path(name + ".params"), ctx=estimator.context)
        estimator.trainer.load_states(self._path(name + ".states"))
        if self.save_best:
            with suppress(FileNotFoundError), open(self._best_value_path, "rb") as file:
                self.best = json.load(file).get(self.monitor.name, self.best)
        setattr(estimator, limit, getattr(estimator, limit) - done)
        estimator.logger.info(f"Resuming from {self._path(name)}")

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self.current_batch == 0 and (graph := getattr(estimator.net, "_cached_graph", None)):
            graph[1].save(self._path(f"{self.model_prefix}-symbol.json"))
        super().batch_end(estimator)

    def _save(self, estimator: Any, name: str) -> None:
        # The states come last, so that their file marks a complete checkpoint.
        estimator.net.save_parameters(self._path(name + ".params"))
        estimator.trainer.save_states(self._path(name + ".states"))
        if self.verbose:
            estimator.logger.info(f"[Epoch {self.current_epoch}] Saved {self._path(name)}")

    def _act(self, estimator: Any) -> None:
        epoch = self._earlier_epochs + self.current_epoch
        name = f"{self.model_prefix}-epoch{epoch}batch{self._earlier_batches + self.current_batch}"
        self._save(estimator, name)
        self.saved_checkpoints = [*(x for x in self.saved_checkpoints if x != name), name]
        while len(self.saved_checkpoints) > self.max_checkpoints:
            oldest = self.saved_checkpoints.pop(0)
            for suffix in _SUFFIXES:
                with suppress(FileNotFoundError):  # the user, or another rank, was first
                    os.remove(self._path(oldest + suffix))
        if self.save_best and ((value := _reading(self.monitor)) - self.best) * self._direction > 0:
            self.best = value
            self._save(estimator, f"{self.model_prefix}-best")
            with atomic_write(self._best_value_path) as file:
                file.write(json.dumps({self.monitor.name: float(value)}).encode())


class EarlyStoppingHandler(TrainBegin, EpochEnd, TrainEnd):
    """Stops when `monitor` has not improved by over `min_delta` for `patience` epochs in a row.

    The first value to beat is `baseline`. For `mode`, see CheckpointHandler.
    """

    def __init__(
        self,
        monitor: Any,
        min_delta: float = 0,
        patience: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
    ) -> None:
        self._direction = _direction(monitor, mode)
        self.monitor, self.min_delta = monitor, min_delta
        self.patience, self.baseline = patience, baseline
        self._restart()

    def _restart(self) -> None:
        self.wait = self.stopped_epoch = self.current_epoch = 0
        self.stop_training = False
        self.best = -self._direction * math.inf if self.baseline is None else self.baseline

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._restart()

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        value = _reading(self.monitor)
        if (value - self.best) * self._direction > self.min_delta:
            self.best, self.wait = value, 0
        elif not math.isnan(value):
            self.wait += 1
            if self.wait >= self.patience:
                self.stop_training, self.stopped_epoch = True, self.current_epoch
        self.current_epoch += 1
        return self.stop_training

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self.stop_training:
            name = self.monitor.name
            estimator.logger.info(f"[Epoch {self.stopped_epoch}] Stopped, as {name} got no better")
