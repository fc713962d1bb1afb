"""The module that chains others."""

from __future__ import annotations

import logging
from typing import Any

from ..base import MXAssertionError
from ..io import DataBatch, DataDesc
from ..model import Params
from .base_module import DEFAULT_INITIALIZER, DEFAULT_OPTIMIZER_PARAMS, BaseModule


class SequentialModule(BaseModule):
    """Modules in a row: the outputs of each are the data of the next."""

    META_TAKE_LABELS, META_AUTO_WIRING = "take_labels", "auto_wiring"

    def __init__(self, logger: Any = logging) -> None:
        super().__init__(logger)
        self._modules: list[Any] = []
        self._labelled: list[Any] = []
        self._auto_wired: list[Any] = []

    def add(
        self, module: Any, take_labels: bool = False, auto_wiring: bool = False
    ) -> SequentialModule:
        """Append a module. With `auto_wiring` the previous outputs take its data's names."""
        self._modules.append(module)
        self._labelled += [module] if take_labels else []
        self._auto_wired += [module] if auto_wiring else []
        self.binded = self.params_initialized = self.optimizer_initialized = False
        return self

    @property
    def data_names(self) -> Any:
        return self._modules[0].data_names if self._modules else []

    @property
    def output_names(self) -> Any:
        return self._modules[-1].output_names if self._modules else []

    @property
    def data_shapes(self) -> Any:
        self._require()
        return self._modules[0].data_shapes

    @property
    def label_shapes(self) -> Any:
        self._require()
        return self._labelled[0].label_shapes if self._labelled else None

    @property
    def output_shapes(self) -> Any:
        self._require()
        return self._modules[-1].output_shapes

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
        if shared_module is not None or not self._modules:
            raise MXAssertionError("a SequentialModule needs modules, and takes no shared_module")
        for i, module in enumerate(self._modules):
            if module in self._auto_wired:
                if len(module.data_names) != len(data_shapes):
                    raise MXAssertionError(f"{data_shapes} cannot be wired to {module.data_names}")
                data_shapes = [
                    (n, d[1]) for n, d in zip(module.data_names, data_shapes, strict=True)
                ]
            module.bind(
                data_shapes=data_shapes,
                label_shapes=label_shapes if module in self._labelled else None,
                for_training=for_training,
                inputs_need_grad=inputs_need_grad or (for_training and i > 0),
                force_rebind=force_rebind,
                grad_req=grad_req,
            )
            data_shapes = module.output_shapes
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad

    def get_params(self) -> tuple[Params, Params]:
        merged: tuple[Params, Params] = {}, {}
        for module in self._modules:
            for total, own in zip(merged, module.get_params(), strict=True):
                if repeated := total.keys() & own.keys():
                    raise MXAssertionError(
                        f"several modules have the parameters {sorted(repeated)}"
                    )
                total.update(own)
        return merged

    def init_params(
        self,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        if self.params_initialized and not force_init:
            return
        self._require()
        for module in self._modules:
            module.init_params(
                initializer, arg_params, aux_params, allow_missing, force_init, allow_extra
            )
        self.get_params()  # refuses repeated names
        self.params_initialized = True

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        if self._keeps_optimizer(force_init):
            return
        for module in self._modules:
            module.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
        self.optimizer_initialized = True

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._require(params=True)
        for previous, module in zip([None, *self._modules], self._modules, strict=False):
            if previous is not None:
                data_batch = _with_data(data_batch, module.data_names, previous.get_outputs())
            module.forward(data_batch, is_train=is_train)

    def backward(self, out_grads: Any = None) -> None:
        self._require(params=True)
        for module in self._modules[:0:-1]:
            module.backward(out_grads=out_grads)
            out_grads = module.get_input_grads()
        self._modules[0].backward(out_grads=out_grads)

    def update(self) -> None:
        self._require(params=True, optimizer=True)
        for module in self._modules:
            module.update()

    def _follow_other_ranks(self) -> bool:
        return sum(module._follow_other_ranks() for module in self._modules) > 0

    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        self._require(params=True)
        return self._modules[-1].get_outputs(merge_multi_context=merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        self._require(params=True)
        return self._modules[0].get_input_grads(merge_multi_context=merge_multi_context)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        for module in self._labelled:
            module.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Any) -> None:
        for module in self._modules:
            module.install_monitor(mon)


def _with_data(batch: Any, names: Any, arrays: Any) -> Any:
    descs = [DataDesc(name, x.shape, x.dtype) for name, x in zip(names, arrays, strict=True)]
    fields = "label", "pad", "index", "bucket_key", "provide_label"
    return DataBatch(arrays, provide_data=descs, **{f: getattr(batch, f, None) for f in fields})
