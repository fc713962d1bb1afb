"""The training loop."""

from __future__ import annotations

import copy
import logging
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .... import metric
from ....base import MXAssertionError, MXValueError
from ....context import Context, cpu
from ....initializer import Initializer
from ...data import DataLoader
from ...loss import Loss, SoftmaxCrossEntropyLoss
from ...trainer import Trainer
from . import event_handler as events
from ._events import list_of, metric_list
from .batch_processor import BatchProcessor

_EVENTS = (
    *(events.TrainBegin, events.EpochBegin, events.BatchBegin),
    *(events.BatchEnd, events.EpochEnd, events.TrainEnd),
)


def _checked(name: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise MXValueError(
            f"{name} must be of the class {kind.__name__}, not {type(value).__name__}"
        )
    return value


def _labelled(metrics: list[metric.EvalMetric], phase: str) -> list[metric.EvalMetric]:
    for x in metrics:
        x.name = f"{phase} " + x.name.removeprefix("training ").removeprefix("validation ")
    return metrics


def _with_defaults(given: Any, defaults: Sequence[Any], metrics: Sequence[Any]) -> list[Any]:
    """The handlers by priority. A given one replaces the default of its class."""
    handlers = list_of(events.EventHandler, given)
    for handler in handlers:
        for key, value in vars(handler).items():
            for x in value if isinstance(value, list) else [value]:
                if "metric" in key and isinstance(x, metric.EvalMetric) and x not in metrics:
                    raise MXValueError(
                        f"the metric {x.name} of {type(handler).__name__} would never be updated; "
                        f"take it from the estimator's train_metrics or val_metrics"
                    )
    handlers += [x for x in defaults if not any(isinstance(y, type(x)) for y in handlers)]
    return sorted(handlers, key=lambda handler: getattr(handler, "priority", 0))


class Estimator:
    """Trains `net` to minimise `loss`.

    The metrics default to the loss, with the accuracy if that is a softmax cross-entropy. Those for
    validation default to copies of those for training.
    """

    def __init__(
        self,
        net: Any,
        loss: Loss,
        train_metrics: Any = None,
        val_metrics: Any = None,
        initializer: Initializer | None = None,
        trainer: Trainer | None = None,
        context: Context | Sequence[Context] | None = None,
        val_net: Any = None,
        val_loss: Loss | None = None,
        batch_processor: Any = None,
    ) -> None:
        self.net, self.val_net = net, net if val_net is None else val_net
        self.loss = _checked("loss", loss, Loss)
        self.val_loss = _checked("val_loss", loss if val_loss is None else val_loss, Loss)
        self.batch_processor = batch_processor or BatchProcessor()
        if not all(hasattr(self.batch_processor, f"{x}_batch") for x in ("fit", "evaluate")):
            raise MXValueError("a batch_processor needs the methods fit_batch and evaluate_batch")
        self.context = list_of(Context, context) or [cpu()]
        if any(ctx.device_type == "gpu" for ctx in self.context):
            raise MXAssertionError(f"there is no GPU for {context}: mxlite computes on the CPU")

        for_training = metric_list(train_metrics) or self._default_metrics()
        for_validation = metric_list(val_metrics) or copy.deepcopy(for_training)
        self.train_metrics = _labelled(for_training, "training")
        self.val_metrics = _labelled(for_validation, "validation")
        self.max_epoch: int | None = None
        self.max_batch: int | None = None
        self.batch_axis = 0
        self.logger = logging.Logger("Estimator", logging.INFO)
        self.logger.addHandler(logging.StreamHandler(sys.stdout))

        self._initialize(initializer)
        if trainer is None:
            warnings.warn("No trainer specified, so SGD runs at a rate of 0.001", stacklevel=2)
            trainer = Trainer(net.collect_params(), "sgd", {"learning_rate": 0.001})
        self.trainer = _checked("trainer", trainer, Trainer)

    def _default_metrics(self) -> list[metric.EvalMetric]:
        mean_loss = metric.Loss(self.loss.name.rstrip("0123456789"))
        is_classifier = isinstance(self.loss, SoftmaxCrossEntropyLoss)
        return [metric.Accuracy(), mean_loss] if is_classifier else [mean_loss]

    def _initialize(self, initializer: Initializer | None) -> None:
        """Parameters that have values keep them."""
        params = self.net.collect_params().values()
        fresh = [param for param in params if param._data is None and not param._deferred_init]
        chosen = {}
        if initializer is not None:
            chosen["default_init"] = _checked("initializer", initializer, Initializer)
            if not fresh:
                warnings.warn(
                    "Network already fully initialized: no initializer runs", stacklevel=3
                )
        for param in fresh:
            param.initialize(ctx=self.context, **chosen)

    def _prepare_default_handlers(self, val_data: Any, event_handlers: Any) -> list[Any]:
        defaults = [
            events.StoppingHandler(),
            events.GradientUpdateHandler(),
            events.MetricHandler(self.train_metrics),
            events.LoggingHandler(metrics=self.train_metrics),
        ]
        if val_data is not None:
            defaults.append(events.ValidationHandler(val_data, self.evaluate))
        return _with_defaults(event_handlers, defaults, self.train_metrics + self.val_metrics)

    def _categorize_handlers(self, event_handlers: Sequence[Any]) -> tuple[list[Any], ...]:
        return tuple([x for x in event_handlers if isinstance(x, event)] for event in _EVENTS)

    def _run_epoch(self, data: Any, process: Any, axis: int, handlers: Sequence[Any]) -> bool:
        """Whether a handler wants this epoch to be the last."""
        _, epoch_begin, batch_begin, batch_end, epoch_end, _ = self._categorize_handlers(handlers)
        for handler in epoch_begin:
            handler.epoch_begin(self)
        batch = None
        for batch in data:
            for handler in batch_begin:
                handler.batch_begin(self, batch=batch)
            _, label, pred, loss = process(self, batch, axis)
            results = {"batch": batch, "pred": pred, "label": label, "loss": loss}
            wishes = [handler.batch_end(self, **results) for handler in batch_end]
            if any(wishes):
                break
        if batch is None:  # a training by batches would never end
            raise MXValueError("the DataLoader gave no batch")
        wishes = [handler.epoch_end(self) for handler in epoch_end]
        return any(wishes)

    def fit(
        self,
        train_data: DataLoader,
        val_data: DataLoader | None = None,
        epochs: int | None = None,
        event_handlers: Any = None,
        batches: int | None = None,
        batch_axis: int = 0,
    ) -> None:
        """Train for a number of epochs or of batches, and validate after each epoch.

        Handlers for stopping, updating, metrics, validation and logging are added unless given.
        """
        _checked("train_data", train_data, DataLoader)
        if val_data is not None:
            _checked("val_data", val_data, DataLoader)
        length = epochs or batches or 0
        if (epochs and batches) or length < 1 or length % 1:
            raise MXValueError(f"give one whole number above 0, not {epochs=} and {batches=}")
        self.max_epoch, self.max_batch, self.batch_axis = epochs, batches, batch_axis
        handlers = self._prepare_default_handlers(val_data, event_handlers)
        train_begin, *_, train_end = self._categorize_handlers(handlers)
        for handler in train_begin:
            handler.train_begin(self)
        while not self._run_epoch(train_data, self.batch_processor.fit_batch, batch_axis, handlers):
            pass
        for handler in train_end:
            handler.train_end(self)

    def evaluate(
        self, val_data: DataLoader, batch_axis: int = 0, event_handlers: Any = None
    ) -> None:
        """Compute `val_metrics` anew."""
        _checked("val_data", val_data, DataLoader)
        metrics = self.val_metrics
        for x in metrics:
            x.reset()
        defaults = events.MetricHandler(metrics), events.LoggingHandler(metrics=metrics)
        handlers = _with_defaults(event_handlers, defaults, metrics)
        self._run_epoch(val_data, self.batch_processor.evaluate_batch, batch_axis, handlers)
