"""What an Estimator does with one batch."""

from __future__ import annotations

from typing import Any

from .... import autograd
from ...utils import split_and_load

Results = tuple[list[Any], list[Any], list[Any], list[Any]]


class BatchProcessor:
    """Subclass it for batches or networks that are not of the form `loss(net(data), label)`.

    Both methods return the data, labels, predictions and losses, each as a list by context.
    """

    def _get_data_and_label(self, batch: Any, ctx: Any, batch_axis: int = 0) -> tuple[Any, Any]:
        return split_and_load(batch[0], ctx, batch_axis), split_and_load(batch[1], ctx, batch_axis)

    def evaluate_batch(self, estimator: Any, val_batch: Any, batch_axis: int = 0) -> Results:
        data, labels = self._get_data_and_label(val_batch, estimator.context, batch_axis)
        predictions = list(map(estimator.val_net, data))
        return data, labels, predictions, list(map(estimator.val_loss, predictions, labels))

    def fit_batch(self, estimator: Any, train_batch: Any, batch_axis: int = 0) -> Results:
        """Computes the gradients. The GradientUpdateHandler applies them."""
        data, labels = self._get_data_and_label(train_batch, estimator.context, batch_axis)
        with autograd.record():
            predictions = list(map(estimator.net, data))
            losses = list(map(estimator.loss, predictions, labels))
        autograd.backward(losses)
        return data, labels, predictions, losses
