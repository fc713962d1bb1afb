"""The metrics that are a mean over samples or over batches."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np

from .. import ndarray as nd
from ..base import MXIndexError, MXValueError
from ..ndarray import NDArray
from .base import EvalMetric, Names, alias, as_list, as_ndarray, as_numpy, pairs, register

_FEW_VALUES = 2048  # which NumPy handles faster than a few calls through ctypes do


def predicted_classes(label: Any, pred: Any, axis: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Both as flat integers. Predictions that have the labels' shape are classes already."""
    if pred.shape != label.shape:
        is_native = isinstance(pred, NDArray) and pred.dtype == np.float32
        pred = (pred if is_native else as_numpy(pred)).argmax(axis=axis)
    if label.size != pred.size:
        raise MXValueError(f"there are {label.size} labels for {pred.size} predictions")
    return as_numpy(label).ravel().astype(np.int64), as_numpy(pred).ravel().astype(np.int64)


@lru_cache(16)
def _picker(axis: int, mode: str) -> Any:
    return nd.CachedOp("pick", 2, axis=axis, keepdims=True, mode=mode)


def _picked(label: Any, pred: Any, axis: int, mode: str) -> NDArray:
    """The prediction for each label's class, along an axis of length 1."""
    label = as_ndarray(label)
    given, shape = label.shape, list(pred.shape)
    shape[axis] = 1
    if math.prod(given) != math.prod(shape):
        raise MXValueError(f"{label.size} labels do not fit predictions of shape {pred.shape}")
    index = label if len(shape) == 2 and len(given) == 1 else label.reshape(shape)
    return _picker(axis, mode)(as_ndarray(pred), index)


def _extremes(values: np.ndarray) -> tuple[Any, Any]:
    """Several times faster than min and max on a batch of labels. NaN wins both."""
    return (values.item(values.argmin()), values.item(values.argmax())) if values.size else (0, 0)


class _Mean(EvalMetric):
    def __init__(self, name: str, output_names: Names, label_names: Names, **kwargs: Any) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True, **kwargs)

    def _measure(self, label: Any, pred: Any) -> tuple[Any, int]:
        """A sum, and how many terms it has."""
        raise NotImplementedError

    def update(self, labels: Any, preds: Any) -> None:
        for result in [self._measure(label, pred) for label, pred in pairs(labels, preds)]:
            self._add(*result)


@register
@alias("acc")
class Accuracy(_Mean):
    """The share of labels that are the class with the highest score along `axis`."""

    def __init__(
        self,
        axis: int = 1,
        name: str = "accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis)
        self.axis = axis

    def _measure(self, label: Any, pred: Any) -> tuple[Any, int]:
        label, pred = predicted_classes(label, pred, self.axis)
        return int(np.count_nonzero(label == pred)), label.size


@register
@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(_Mean):
    """The share of labels among the `top_k` highest scores. Of equal scores the first is higher."""

    def __init__(
        self,
        top_k: int = 1,
        name: str = "top_k_accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if top_k < 1:
            raise MXValueError(f"top_k must be at least 1, not {top_k}")
        super().__init__(f"{name}_{top_k}", output_names, label_names, top_k=top_k)
        self.top_k = top_k

    def _measure(self, label: Any, pred: Any) -> tuple[Any, int]:
        label, pred = as_ndarray(label), as_ndarray(pred)
        if pred.ndim != 2:
            raise MXValueError(f"there must be a row of scores for each label, not {pred.shape}")
        if pred.dtype not in (np.float32, np.float64):  # in which the counts might not fit
            pred = pred.astype(np.float64)
        own = _picked(label, pred, 1, "clip")
        worst_places = (pred >= own).sum(axis=1).asnumpy()  # 0 for NaN
        classes = label.asnumpy().ravel()
        is_valid = (worst_places > 0) & (classes > -1) & (classes < pred.shape[1])
        is_within = worst_places <= self.top_k
        # Where only some of the equal scores fit in top_k, their order decides.
        is_tied = ((pred > own).sum(axis=1).asnumpy() < self.top_k) & ~is_within
        if np.count_nonzero(is_tied):
            scores, own_scores = pred.asnumpy()[is_tied], own.asnumpy()[is_tied]
            is_earlier = np.arange(pred.shape[1]) + 1 <= classes[is_tied, None]
            is_ahead = np.where(is_earlier, scores >= own_scores, scores > own_scores)
            is_within[is_tied] = is_ahead.sum(axis=1) < self.top_k
        return int(np.count_nonzero(is_valid & is_within)), classes.size


@register
class Perplexity(_Mean):
    """exp of the mean negative log-probability of the labels other than `ignore_label`."""

    def __init__(
        self,
        ignore_label: int | None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, ignore_label=ignore_label)
        self.ignore_label, self.axis = ignore_label, axis

    def _measure(self, label: Any, pred: Any) -> tuple[Any, int]:
        chances = _picked(label, pred, self.axis, "clip").asnumpy().ravel().astype(np.float64)
        if self.ignore_label is not None:
            chances = chances[as_numpy(label).ravel() != self.ignore_label]
        return -float(np.log(np.maximum(chances, 1e-10)).sum()), chances.size

    def _value(self, total: Any, count: Any) -> Any:
        return math.exp(super()._value(total, count))


@register
@alias("ce")
class CrossEntropy(_Mean):
    """The mean of -log(p + eps), where p is the probability predicted for a label."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps)
        self.eps = eps

    def _measure(self, label: Any, pred: Any) -> tuple[Any, int]:
        (low, high), count = _extremes(as_numpy(label)), pred.shape[1]
        if not -count <= low <= high < count:
            raise MXIndexError(f"there are {count} classes, but the labels go from {low} to {high}")
        chances = _picked(label, pred, 1, "wrap").asnumpy().astype(np.float64)
        chances += self.eps
        return -float(np.add.reduce(np.log(chances, chances), None)), chances.size


@register
@alias("nll_loss")
class NegativeLogLikelihood(CrossEntropy):
    """CrossEntropy under another name."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "nll-loss",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


def _errors(label: Any, pred: Any) -> Any:
    """A vector counts as a column."""
    is_large = isinstance(pred, NDArray) and pred.size > _FEW_VALUES
    convert: Any = as_ndarray if is_large else as_numpy
    label, pred = convert(label), convert(pred)
    if label.ndim != pred.ndim:
        label, pred = (x.reshape(-1, 1) if x.ndim == 1 else x for x in (label, pred))
    if not label.dtype == pred.dtype == np.float32:
        dtype = np.result_type(label.dtype, pred.dtype, np.float32)
        label, pred = label.astype(dtype, copy=False), pred.astype(dtype, copy=False)
    return label - pred


def _mean(values: Any) -> float:
    if isinstance(values, NDArray):
        return values.mean().asnumpy().item()
    return float(np.add.reduce(values, None)) / values.size if values.size else math.nan


@register
class MAE(_Mean):
    """The mean over batches of the mean absolute error."""

    def __init__(
        self, name: str = "mae", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _measure(self, label: Any, pred: Any) -> tuple[Any, int]:
        return _mean(abs(_errors(label, pred))), 1


@register
class MSE(_Mean):
    """The mean over batches of the mean squared error."""

    def __init__(
        self, name: str = "mse", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _measure(self, label: Any, pred: Any) -> tuple[Any, int]:
        errors = _errors(label, pred)
        return _mean(errors * errors), 1


@register
class RMSE(MSE):
    """The mean over batches of the root mean squared error."""

    def __init__(
        self, name: str = "rmse", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _measure(self, label: Any, pred: Any) -> tuple[Any, int]:
        return math.sqrt(super()._measure(label, pred)[0]), 1


@register
class Loss(_Mean):
    """The mean of the predictions, which are losses. The labels are not used."""

    def __init__(
        self, name: str = "loss", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def update(self, labels: Any, preds: Any) -> None:
        for pred in as_list(preds):
            is_native = isinstance(pred, NDArray) and pred.dtype == np.float32
            total = pred.sum().asscalar() if is_native else as_numpy(pred).sum(dtype=np.float64)
            self._add(float(total), pred.size)


@register
class Torch(Loss):
    """Loss under another name."""

    def __init__(
        self, name: str = "torch", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)


@register
class Caffe(Loss):
    """Loss under another name."""

    def __init__(
        self, name: str = "caffe", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)
