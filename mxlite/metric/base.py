"""The base class of metrics, their registry, and metrics made of other metrics or of functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .. import registry
from .._arguments import DTYPES
from .._frontend import ndarray as frontend
from ..base import MXIndexError, MXValueError, UnsupportedError
from ..ndarray import NDArray

Names = Sequence[str] | None


def check_label_shapes(
    labels: Any, preds: Any, wrap: bool = False, shape: bool = False
) -> tuple[Any, Any]:
    """Raise unless the two have one length, or one `shape`. With `wrap`, arrays become lists."""
    what, sizes = (
        ("shapes", (labels.shape, preds.shape)) if shape else ("lengths", (len(labels), len(preds)))
    )
    if sizes[0] != sizes[1]:
        raise MXValueError(f"labels and predictions have the {what} {sizes[0]} and {sizes[1]}")
    return (as_list(labels), as_list(preds)) if wrap else (labels, preds)


def as_list(arrays: Any) -> Any:
    return [arrays] if isinstance(arrays, (NDArray, np.ndarray)) else arrays


def as_numpy(x: Any) -> np.ndarray:
    return x.asnumpy() if isinstance(x, NDArray) else np.asarray(x)


def as_ndarray(x: Any) -> NDArray:
    if isinstance(x, NDArray):
        return x
    values = np.asarray(x)
    return frontend.from_numpy(values if values.dtype in DTYPES else values.astype(np.float64))


def pairs(labels: Any, preds: Any) -> Iterator[tuple[Any, Any]]:
    labels, preds = as_list(labels), as_list(preds)
    if len(labels) != len(preds):
        check_label_shapes(labels, preds)
    return zip(labels, preds)  # noqa: B905  (the keyword costs as much as a small operator)


def _chosen(arrays: Mapping[str, Any], names: Names) -> dict[str, Any]:
    if names is None:
        return dict(arrays)
    if missing := [name for name in names if name not in arrays]:
        raise MXValueError(f"the metric needs {missing[0]}, but there are only {list(arrays)}")
    return {name: arrays[name] for name in names}


class EvalMetric:
    """The base of metrics. A subclass defines `update`, which adds to `sum_metric` and `num_inst`.

    One that passes `has_global_stats=True` also adds to `global_sum_metric` and `global_num_inst`,
    which `reset_local` keeps. Other keywords are kept for `get_config`. `output_names` and
    `label_names` pick the arrays that a Module gives it.
    """

    _has_global_stats = False

    def __init__(
        self, name: Any, output_names: Names = None, label_names: Names = None, **kwargs: Any
    ) -> None:
        self.name: Any = str(name)
        self.output_names, self.label_names = output_names, label_names
        self._has_global_stats = kwargs.pop("has_global_stats", False)
        self._kwargs = kwargs
        self.reset()

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def get_config(self) -> dict[str, Any]:
        """The keywords from which `create` makes such a metric."""
        names = {"output_names": self.output_names, "label_names": self.label_names}
        return {**self._kwargs, "metric": type(self).__name__, "name": self.name, **names}

    def update(self, labels: Any, preds: Any) -> None:
        """Take a batch: an array or a list of arrays of labels, and the same of predictions."""
        raise NotImplementedError(f"{type(self).__name__} must define update")

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        """As `update`, for arrays by name."""
        label, pred = _chosen(label, self.label_names), _chosen(pred, self.output_names)
        self.update(list(label.values()), list(pred.values()))

    def _add(self, total: Any, count: int) -> None:
        self.sum_metric += total
        self.num_inst += count
        self.global_sum_metric += total
        self.global_num_inst += count

    def reset(self) -> None:
        self.sum_metric: Any = 0.0
        self.num_inst: Any = 0
        self.global_sum_metric: Any = 0.0
        self.global_num_inst: Any = 0

    def reset_local(self) -> None:
        """Reset what `get` reports, but not what `get_global` does."""
        if self._has_global_stats:
            self.sum_metric, self.num_inst = 0.0, 0
        else:
            self.reset()  # a subclass may keep other sums, and only know of this method

    def _value(self, total: Any, count: Any) -> Any:
        return total / count if count else math.nan

    def get(self) -> tuple[Any, Any]:
        """The name and the value, or lists of them."""
        return self.name, self._value(self.sum_metric, self.num_inst)

    def get_global(self) -> tuple[Any, Any]:
        """As `get`, but over everything since `reset`."""
        if not self._has_global_stats:
            return self.get()
        return self.name, self._value(self.global_sum_metric, self.global_num_inst)

    def get_name_value(self) -> list[tuple[str, Any]]:
        return _zipped(*self.get())

    def get_global_name_value(self) -> list[tuple[str, Any]]:
        return _zipped(*self.get_global()) if self._has_global_stats else self.get_name_value()


def _zipped(names: Any, values: Any) -> list[tuple[str, Any]]:
    if not isinstance(names, (list, tuple)):
        return [(names, values[0] if isinstance(values, list) else values)]
    return list(zip(names, values if np.iterable(values) else [values], strict=False))


register = registry.get_register_func(EvalMetric, "metric")
alias = registry.get_alias_func(EvalMetric, "metric")
_create = registry.get_create_func(EvalMetric, "metric")


def create(metric: Any, *args: Any, **kwargs: Any) -> Any:
    """A metric from a name and its arguments, a function as CustomMetric takes, or a list."""
    if isinstance(metric, (list, tuple)):
        return CompositeEvalMetric([create(each, *args, **kwargs) for each in metric])
    if callable(metric) and not isinstance(metric, EvalMetric):
        return CustomMetric(metric, *args, **kwargs)
    return _create(metric, *args, **kwargs)


@register
@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics that are updated together."""

    def __init__(
        self,
        metrics: Sequence[Any] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.metrics: list[EvalMetric] = []
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self.metrics += map(create, metrics or ())

    def add(self, metric: Any) -> None:
        self.metrics.append(create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        if not -len(self.metrics) <= index < len(self.metrics):
            raise MXIndexError(f"there is no metric {index} among {len(self.metrics)}")
        return self.metrics[index]

    def update(self, labels: Any, preds: Any) -> None:
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, labels: Mapping[str, Any], preds: Mapping[str, Any]) -> None:
        labels, preds = _chosen(labels, self.label_names), _chosen(preds, self.output_names)
        for metric in self.metrics:
            metric.update_dict(labels, preds)

    def reset(self) -> None:
        super().reset()
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> tuple[Any, Any]:
        return _unzipped([pair for m in self.metrics for pair in m.get_name_value()])

    def get_global(self) -> tuple[Any, Any]:
        return _unzipped([pair for m in self.metrics for pair in m.get_global_name_value()])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "metrics": [metric.get_config() for metric in self.metrics]}


def _unzipped(results: list[tuple[str, Any]]) -> tuple[list[str], list[Any]]:
    return [name for name, _ in results], [value for _, value in results]


@register
class CustomMetric(EvalMetric):
    """The mean of `feval(label, pred)`, which takes NumPy arrays and gives a value or (sum, count).

    With `allow_extra_outputs`, predictions beyond the number of labels are left out.
    """

    def __init__(
        self,
        feval: Callable[[np.ndarray, np.ndarray], Any],
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if name is None:
            name = str(getattr(feval, "__name__", "<callable>"))
            name = f"custom({name})" if "<" in name else name
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self._feval, self._allow_extra_outputs = feval, allow_extra_outputs

    def update(self, labels: Any, preds: Any) -> None:
        if self._allow_extra_outputs:
            preds = as_list(preds)[: len(as_list(labels))]
        for label, pred in pairs(labels, preds):
            result = self._feval(as_numpy(label), as_numpy(pred))
            self._add(*(result if isinstance(result, tuple) else (result, 1)))

    def get_config(self) -> dict[str, Any]:
        raise UnsupportedError("a CustomMetric has no configuration, as it holds a function")


def from_numpy(
    numpy_feval: Callable[[np.ndarray, np.ndarray], Any],
    name: str | None = None,
    allow_extra_outputs: bool = False,
) -> CustomMetric:
    """The CustomMetric of a function of NumPy arrays."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)
