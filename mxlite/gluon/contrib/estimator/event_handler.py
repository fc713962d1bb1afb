"""The handlers that make up an Estimator's training loop."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

from ....base import MXValueError
from ....metric import Loss
from ._events import (
    BatchBegin,
    BatchEnd,
    EpochBegin,
    EpochEnd,
    EventHandler,
    Periodic,
    TrainBegin,
    TrainEnd,
    metric_list,
)
from ._monitors import CheckpointHandler, EarlyStoppingHandler

__all__ = [
    "BatchBegin",
    "BatchEnd",
    "CheckpointHandler",
    "EarlyStoppingHandler",
    "EpochBegin",
    "EpochEnd",
    "EventHandler",
    "GradientUpdateHandler",
    "LoggingHandler",
    "MetricHandler",
    "StoppingHandler",
    "TrainBegin",
    "TrainEnd",
    "ValidationHandler",
]


class StoppingHandler(TrainBegin, BatchEnd, EpochEnd):
    """Stops at these limits, or at those given to `fit` if they come first."""

    def __init__(self, max_epoch: int | None = None, max_batch: int | None = None) -> None:
        self.max_epoch, self.max_batch = max_epoch, max_batch
        self.current_epoch = self.current_batch = 0
        self.stop_training = False

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_epoch = self.current_batch = 0
        self.stop_training = False

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        self.current_batch += 1
        self.stop_training |= self.current_batch in (self.max_batch, estimator.max_batch)
        return self.stop_training

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        self.current_epoch += 1
        self.stop_training |= self.current_epoch in (self.max_epoch, estimator.max_epoch)
        return self.stop_training


class GradientUpdateHandler(BatchEnd):
    """Takes the trainer's step."""

    def __init__(self, priority: float = -2000) -> None:
        self.priority = priority

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        losses = kwargs["loss"] if isinstance(kwargs["loss"], list) else [kwargs["loss"]]
        estimator.trainer.step(sum(map(len, losses)))


class MetricHandler(EpochBegin, BatchEnd):
    """Updates the metrics with each batch, and resets them for each epoch."""

    def __init__(self, metrics: Any, priority: float = -1000) -> None:
        self.metrics, self.priority = metric_list(metrics), priority

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.reset()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.update(kwargs["label"], kwargs["loss" if isinstance(metric, Loss) else "pred"])


class ValidationHandler(Periodic):
    """Calls `eval_fn`, which is usually `estimator.evaluate`, once in each period."""

    def __init__(
        self,
        val_data: Any,
        eval_fn: Callable[..., Any],
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        priority: float = -1000,
        event_handlers: Any = None,
    ) -> None:
        super().__init__(epoch_period, batch_period)
        self.val_data, self.eval_fn = val_data, eval_fn
        self.priority, self.event_handlers = priority, event_handlers

    def _act(self, estimator: Any) -> None:
        axis = estimator.batch_axis
        self.eval_fn(val_data=self.val_data, batch_axis=axis, event_handlers=self.event_handlers)


class LoggingHandler(TrainBegin, TrainEnd, EpochBegin, EpochEnd, BatchBegin, BatchEnd):
    """Logs times and metrics after each epoch, and after every `log_interval` batches."""

    def __init__(
        self, log_interval: int | str = "epoch", metrics: Any = None, priority: float = math.inf
    ) -> None:
        if log_interval != "epoch" and not (isinstance(log_interval, int) and log_interval > 0):
            raise MXValueError(f"log_interval must be 'epoch' or above 0, not {log_interval!r}")
        self.log_interval, self.metrics = log_interval, metric_list(metrics)
        self.priority = priority
        self.current_epoch = self.batch_index = self.processed_samples = 0
        self.log_interval_time = 0.0
        self._train_start: float | None = None

    def _readings(self) -> list[str]:
        return [f"{k}: {x:.4f}" for metric in self.metrics for k, x in metric.get_name_value()]

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_epoch = self.batch_index = self.processed_samples = 0
        self.log_interval_time, self._train_start = 0.0, time.perf_counter()
        epochs, optimizer = estimator.max_epoch, type(estimator.trainer.optimizer).__name__
        length = f"{epochs} epochs" if epochs else f"{estimator.max_batch} batches"
        estimator.logger.info(f"Training with {optimizer} for {length}")

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        seconds, self._train_start = time.perf_counter() - (self._train_start or 0), None
        summary = f"Trained for {self.current_epoch} epochs in {seconds:.0f}s"
        estimator.logger.info(", ".join([summary, *self._readings()]))

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._epoch_start = time.perf_counter()
        if self._train_start is not None:
            rate = estimator.trainer.learning_rate
            estimator.logger.info(f"[Epoch {self.current_epoch}] Begin, learning rate: {rate:g}")

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        seconds = time.perf_counter() - self._epoch_start
        summary = f"[Epoch {self.current_epoch}] Finished in {seconds:.3f}s"
        estimator.logger.info(", ".join([summary, *self._readings()]))
        self.current_epoch += 1
        self.batch_index = 0

    def batch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._batch_start = time.perf_counter()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(self.log_interval, int):
            self.processed_samples += len(kwargs["batch"][0])
            self.log_interval_time += time.perf_counter() - self._batch_start
            if self.batch_index % self.log_interval == 0:
                estimator.logger.info(
                    f"[Epoch {self.current_epoch}][Batch {self.batch_index}]"
                    f"[Samples {self.processed_samples}] "
                    f"time/interval: {self.log_interval_time:.3f}s {', '.join(self._readings())}"
                )
                self.log_interval_time = 0.0
        self.batch_index += 1
