"""Losses. Unless it says otherwise, each gives one number for each sample along `batch_axis`.

`weight` scales a whole loss, and the input `sample_weight` is broadcast against its elements.
"""

from __future__ import annotations

import math
from typing import Any

from ..base import MXAssertionError, MXValueError, numeric_types
from .block import HybridBlock

__all__ = [
    "CTCLoss",
    "CosineEmbeddingLoss",
    "HingeLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "L2Loss",
    "LogisticLoss",
    "Loss",
    "PoissonNLLLoss",
    "SDMLLoss",
    "SigmoidBCELoss",
    "SigmoidBinaryCrossEntropyLoss",
    "SoftmaxCELoss",
    "SoftmaxCrossEntropyLoss",
    "SquaredHingeLoss",
    "TripletLoss",
]

_TINY = 1e-12  # keeps logarithms and quotients finite


def _apply_weighting(F: Any, loss: Any, weight: Any = None, sample_weight: Any = None) -> Any:
    if weight is not None and not isinstance(weight, numeric_types):
        raise MXAssertionError(f"weight must be a number, not {type(weight).__name__}")
    weighted = loss if sample_weight is None else F.broadcast_mul(loss, sample_weight)
    return weighted if weight is None else weighted * weight


def _reshape_like(F: Any, x: Any, y: Any) -> Any:
    return F.reshape_like(x, y)


def _binary_cross_entropy(
    F: Any, label: Any, cost_if_true: Any, cost_if_false: Any, pos_weight: Any = None
) -> Any:
    return _apply_weighting(F, label * cost_if_true, None, pos_weight) + (1 - label) * cost_if_false


def _logit_costs(F: Any, logits: Any) -> tuple[Any, Any]:
    """-log(p) and -log(1 - p). Unlike a form with abs, this has the right gradient at 0."""
    return F.Activation(-logits, act_type="softrelu"), F.Activation(logits, act_type="softrelu")


class Loss(HybridBlock):
    """The base of the losses."""

    def __init__(self, weight: Any, batch_axis: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _weighted_mean(self, F: Any, loss: Any, sample_weight: Any) -> Any:
        weighted = _apply_weighting(F, loss, self._weight, sample_weight)
        return F.mean(weighted, axis=self._batch_axis, exclude=True)


class L2Loss(Loss):
    """Half the mean squared difference."""

    def __init__(self, weight: Any = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        squares = F.square(pred - _reshape_like(F, label, pred))
        half = 0.5 if self._weight is None else self._weight / 2
        weighted = _apply_weighting(F, squares, half, sample_weight)
        return F.mean(weighted, axis=self._batch_axis, exclude=True)


class L1Loss(Loss):
    """The mean absolute difference."""

    def __init__(self, weight: Any = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._weighted_mean(F, F.abs(pred - _reshape_like(F, label, pred)), sample_weight)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """Cross entropy for labels from 0 to 1, of logits or, with `from_sigmoid`, of probabilities.

    The input `pos_weight` scales the part that positive labels contribute.
    """

    def __init__(
        self, from_sigmoid: bool = False, weight: Any = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    def hybrid_forward(
        self, F: Any, pred: Any, label: Any, sample_weight: Any = None, pos_weight: Any = None
    ) -> Any:
        if self._from_sigmoid:
            costs = -F.log(pred + _TINY), -F.log(1 - pred + _TINY)
        else:
            costs = _logit_costs(F, pred)
        loss = _binary_cross_entropy(F, _reshape_like(F, label, pred), *costs, pos_weight)
        return self._weighted_mean(F, loss, sample_weight)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss


class SoftmaxCrossEntropyLoss(Loss):
    """Cross entropy of the softmax along `axis`.

    Labels are class numbers, or without `sparse_label` distributions. With `from_logits`, the
    predictions are logarithms of probabilities already.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: Any = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        logs = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        if self._sparse_label:
            score = F.pick(logs, label, axis=self._axis, keepdims=True)
        else:
            score = F.sum(logs * _reshape_like(F, label, logs), axis=self._axis, keepdims=True)
        return self._weighted_mean(F, -score, sample_weight)


SoftmaxCELoss = SoftmaxCrossEntropyLoss


class KLDivLoss(Loss):
    """The Kullback-Leibler divergence, summed over each sample.

    With `from_logits` the predictions are logarithms of probabilities; otherwise they go through
    a softmax along `axis`.
    """

    def __init__(
        self,
        from_logits: bool = True,
        axis: int = -1,
        weight: Any = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        logs = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        terms = label * (F.log(label + _TINY) - logs)
        weighted = _apply_weighting(F, terms, self._weight, sample_weight)
        return F.sum(weighted, axis=self._batch_axis, exclude=True)


class CTCLoss(Loss):
    """Connectionist temporal classification. The last class is the blank, and -1 pads labels."""

    def __init__(
        self, layout: str = "NTC", label_layout: str = "NT", weight: Any = None, **kwargs: Any
    ) -> None:
        if layout not in ("NTC", "TNC") or label_layout not in ("NT", "TN"):
            raise MXAssertionError(
                f"the layouts must be NTC or TNC, and NT or TN, not {layout} and {label_layout}"
            )
        super().__init__(weight, label_layout.index("N"), **kwargs)
        self._layout, self._label_layout = layout, label_layout

    def hybrid_forward(
        self,
        F: Any,
        pred: Any,
        label: Any,
        pred_lengths: Any = None,
        label_lengths: Any = None,
        sample_weight: Any = None,
    ) -> Any:
        loss = F.CTCLoss(
            F.swapaxes(pred, dim1=0, dim2=1) if self._layout == "NTC" else pred,
            F.swapaxes(label, dim1=0, dim2=1) if self._label_layout == "TN" else label,
            *[lengths for lengths in (pred_lengths, label_lengths) if lengths is not None],
            use_data_lengths=pred_lengths is not None,
            use_label_lengths=label_lengths is not None,
            blank_label="last",
        )
        return _apply_weighting(F, loss, self._weight, sample_weight)


class HuberLoss(Loss):
    """Like L1Loss, but quadratic for differences below `rho`."""

    def __init__(
        self, rho: float = 1, weight: Any = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._rho = rho

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        gap = F.abs(pred - _reshape_like(F, label, pred))
        loss = F.where(gap > self._rho, gap - self._rho / 2, F.square(gap) / (2 * self._rho))
        return self._weighted_mean(F, loss, sample_weight)


class _MarginLoss(Loss):
    def __init__(
        self, margin: float = 1, weight: Any = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def _hinge(self, F: Any, pred: Any, label: Any) -> Any:
        return F.relu(self._margin - pred * _reshape_like(F, label, pred))


class HingeLoss(_MarginLoss):
    """max(0, margin - pred * label), for labels of -1 and 1."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._weighted_mean(F, self._hinge(F, pred, label), sample_weight)


class SquaredHingeLoss(_MarginLoss):
    """The square of max(0, margin - pred * label), for labels of -1 and 1."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._weighted_mean(F, F.square(self._hinge(F, pred, label)), sample_weight)


class TripletLoss(_MarginLoss):
    """Wants `positive` nearer to `pred` than `negative` is, by `margin` in squared distance."""

    def hybrid_forward(self, F: Any, pred: Any, positive: Any, negative: Any) -> Any:
        near, far = (F.square(pred - _reshape_like(F, x, pred)) for x in (positive, negative))
        excess = F.sum(near - far, axis=self._batch_axis, exclude=True)
        return _apply_weighting(F, F.relu(excess + self._margin), self._weight)


class LogisticLoss(Loss):
    """log(1 + exp(-pred * label)), for "signed" labels of -1 and 1, or "binary" ones of 0 and 1."""

    def __init__(
        self, weight: Any = None, batch_axis: int = 0, label_format: str = "signed", **kwargs: Any
    ) -> None:
        if label_format not in ("signed", "binary"):
            raise MXValueError(f"label_format must be signed or binary, not {label_format!r}")
        super().__init__(weight, batch_axis, **kwargs)
        self._label_format = label_format

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        truth = _reshape_like(F, (label + 1) / 2 if self._label_format == "signed" else label, pred)
        loss = _binary_cross_entropy(F, truth, *_logit_costs(F, pred))
        return self._weighted_mean(F, loss, sample_weight)


class PoissonNLLLoss(Loss):
    """The negative log-likelihood of counts, as one mean over the whole batch.

    With `from_logits` the predictions are logarithms of the rates. `compute_full` adds Stirling's
    approximation of log(target!).
    """

    def __init__(
        self,
        weight: Any = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    def hybrid_forward(
        self, F: Any, pred: Any, target: Any, sample_weight: Any = None, epsilon: float = 1e-8
    ) -> Any:
        counts = _reshape_like(F, target, pred)
        rate, log_rate = (F.exp(pred), pred) if self._from_logits else (pred, F.log(pred + epsilon))
        loss = rate - counts * log_rate
        if self._compute_full:
            n = F.relu(counts - 1) + 1  # a count of 0 must not give a NaN
            stirling = (n + 0.5) * F.log(n) - n + math.log(2 * math.pi) / 2
            loss = loss + stirling * (counts > 1)
        return F.mean(_apply_weighting(F, loss, self._weight, sample_weight))


class CosineEmbeddingLoss(Loss):
    """1 - cos where the label is 1, and max(0, cos - margin) where it is -1, as a column."""

    def __init__(
        self, weight: Any = None, batch_axis: int = 0, margin: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def hybrid_forward(
        self, F: Any, input1: Any, input2: Any, label: Any, sample_weight: Any = None
    ) -> Any:
        cosine = self._cosine_similarity(F, _reshape_like(F, input1, input2), input2)
        sign = label.reshape((-1, 1))
        loss = (sign == 1) * (1 - cosine) + (sign == -1) * F.relu(cosine - self._margin)
        return _apply_weighting(F, loss, self._weight, sample_weight)

    def _cosine_similarity(self, F: Any, x: Any, y: Any, axis: int = -1) -> Any:
        lengths = F.maximum(F.norm(x, axis=axis) * F.norm(y, axis=axis), _TINY)
        return (F.sum(x * y, axis=axis) / lengths).reshape((-1, 1))


class SDMLLoss(Loss):
    """Smoothed deep metric learning: row i of `x1` should be nearest to row i of `x2`.

    The other rows of the batch together get the probability `smoothing_parameter`.
    """

    def __init__(
        self,
        smoothing_parameter: float = 0.3,
        weight: Any = 1.0,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self.kl_loss = KLDivLoss(from_logits=False)
        self.smoothing_parameter = smoothing_parameter

    def hybrid_forward(self, F: Any, x1: Any, x2: Any) -> Any:
        if self._batch_axis != 0:
            x1, x2 = F.transpose(x1), F.transpose(x2)
        gaps = F.broadcast_sub(F.expand_dims(x1, axis=1), F.expand_dims(x2, axis=0))
        distances = F.sum(F.square(gaps), axis=2)
        # Built from the distances, since a graph does not know the size of the batch.
        ones = F.ones_like(distances)
        same = F.diag(F.diag(ones))
        others = ones - same
        shares = F.broadcast_div(others, F.sum(others, axis=1, keepdims=True))
        labels = same + self.smoothing_parameter * (shares - same)
        return _apply_weighting(F, self.kl_loss(-distances, labels), self._weight)
