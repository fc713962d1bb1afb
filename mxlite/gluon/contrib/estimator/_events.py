"""The events of a training loop. A handler subclasses those that it wants to hear of."""

from __future__ import annotations

from typing import Any

from ....base import MXValueError
from ....metric import CompositeEvalMetric, EvalMetric


class EventHandler:
    """Handlers are called in the order of their attribute `priority`, which defaults to 0."""


class TrainBegin(EventHandler):
    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        pass


class TrainEnd(EventHandler):
    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        pass


class EpochBegin(EventHandler):
    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        pass


class EpochEnd(EventHandler):
    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """A true result ends the training."""
        return False


class BatchBegin(EventHandler):
    def batch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """It gets the keyword `batch`."""


class BatchEnd(EventHandler):
    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Its keywords are `batch`, `pred`, `label` and `loss`. A true result ends the epoch."""
        return False


def list_of(kind: type, given: Any) -> list[Any]:
    """From None, one instance, or several."""
    items = list(given) if isinstance(given, (list, tuple)) else [] if given is None else [given]
    if not all(isinstance(item, kind) for item in items):
        raise MXValueError(f"expected one {kind.__name__} or a list of them, not {given!r}")
    return items


def metric_list(metrics: Any) -> list[EvalMetric]:
    if isinstance(metrics, CompositeEvalMetric):
        return [part for metric in metrics.metrics for part in metric_list(metric)]
    return list_of(EvalMetric, metrics)


class Periodic(TrainBegin, BatchEnd, EpochEnd):
    """Counts batches and epochs, and calls `_act` when a period is over."""

    def __init__(self, epoch_period: int | None, batch_period: int | None) -> None:
        self.epoch_period, self.batch_period = epoch_period, batch_period
        self.current_epoch = self.current_batch = 0

    def _act(self, estimator: Any) -> None:
        raise NotImplementedError

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_epoch = self.current_batch = 0

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self.batch_period and (self.current_batch + 1) % self.batch_period == 0:
            self._act(estimator)
        self.current_batch += 1

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self.epoch_period and (self.current_epoch + 1) % self.epoch_period == 0:
            self._act(estimator)
        self.current_epoch += 1
