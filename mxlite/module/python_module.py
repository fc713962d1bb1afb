"""Modules that compute in Python, and have no parameters."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import Any

from .. import ndarray as nd
from ..base import MXAssertionError
from ..model import Params
from .base_module import BaseModule, _parse_data_desc


class PythonModule(BaseModule):
    """A subclass defines `_compute_output_shapes`, `forward`, `backward` and the getters."""

    def __init__(
        self,
        data_names: Sequence[str],
        label_names: Sequence[str] | None,
        output_names: Sequence[str],
        logger: Any = logging,
    ) -> None:
        super().__init__(logger)
        self._data_names, self._label_names = list(data_names), list(label_names or ())
        self._output_names = output_names
        self._data_shapes: Any = None
        self._label_shapes: Any = None
        self._output_shapes: Any = None

    @property
    def data_names(self) -> Any:
        return self._data_names

    @property
    def output_names(self) -> Any:
        return self._output_names

    @property
    def data_shapes(self) -> Any:
        return self._data_shapes

    @property
    def label_shapes(self) -> Any:
        return self._label_shapes

    @property
    def output_shapes(self) -> Any:
        return self._output_shapes

    def _compute_output_shapes(self) -> Any:
        """A list of (name, shape), from `data_shapes` and `label_shapes`."""
        self._undefined("_compute_output_shapes")

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Any = None,
        grad_req: Any = "write",
    ) -> None:
        if self._keeps_binding(force_rebind):
            return
        if grad_req != "write":
            raise MXAssertionError(f"a PythonModule's grad_req must be write, not {grad_req!r}")
        names = self._data_names, self._label_names
        self._data_shapes, self._label_shapes = _parse_data_desc(*names, data_shapes, label_shapes)
        self._output_shapes = self._compute_output_shapes()
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad

    def get_params(self) -> tuple[Params, Params]:
        return {}, {}

    def init_params(self, *args: Any, **kwargs: Any) -> None:
        self.params_initialized = True

    def init_optimizer(self, *args: Any, **kwargs: Any) -> None:
        self.optimizer_initialized = True

    def update(self) -> None:
        """There is nothing to update."""

    def install_monitor(self, mon: Any) -> None:
        """There is no graph to watch."""

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        if pre_sliced:
            labels = [nd.concat(*parts, dim=0) for parts in zip(*labels, strict=True)]
        if self._label_shapes is not None:
            eval_metric.update(labels, self.get_outputs())


class PythonLossModule(PythonModule):
    """A loss whose output is its input, and whose gradient is `grad_func(scores, labels)`."""

    def __init__(
        self,
        name: str = "pyloss",
        data_names: Sequence[str] = ("data",),
        label_names: Sequence[str] = ("softmax_label",),
        logger: Any = logging,
        grad_func: Callable[[Any, Any], Any] | None = None,
    ) -> None:
        if len(data_names) != 1 or len(label_names) != 1:
            raise MXAssertionError("a PythonLossModule takes one data array and one label array")
        super().__init__(data_names, label_names, [f"{name}_output"], logger)
        self._name, self._grad_func = name, grad_func
        self._scores = self._labels = None
        self._scores_grad: Any = None

    def _compute_output_shapes(self) -> Any:
        return [(self._output_names[0], self._data_shapes[0].shape)]

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._scores = data_batch.data[0]
        if self.for_training if is_train is None else is_train:
            self._labels = data_batch.label[0]

    def backward(self, out_grads: Any = None) -> None:
        if out_grads is not None or not self.for_training:
            raise MXAssertionError("a loss must be bound for training, and takes no out_grads")
        self._backward_impl()

    def _backward_impl(self) -> None:
        """Sets `_scores_grad`. A subclass may define this in place of giving `grad_func`."""
        if self._grad_func is None:
            self._undefined("_backward_impl, and has no grad_func")
        self._scores_grad = nd.array(self._grad_func(self._scores, self._labels))

    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        return [self._scores if merge_multi_context else [self._scores]]

    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        return [self._scores_grad if merge_multi_context else [self._scores_grad]]
