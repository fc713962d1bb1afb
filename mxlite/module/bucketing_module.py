"""The module for a family of graphs with the same parameters."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import Any

from .. import model
from .. import ndarray as nd
from .. import symbol as sym
from ..base import MXAssertionError
from ..model import Params
from ..name import NameManager
from .base_module import DEFAULT_INITIALIZER, DEFAULT_OPTIMIZER_PARAMS, BaseModule
from .module import DEFAULT_CONTEXT, Module


class BucketingModule(BaseModule):
    """Runs each batch on the graph for its `bucket_key`, such as the length of its sequences.

    `sym_gen(key)` gives (symbol, data_names, label_names). The graph of `default_bucket_key` must
    have all the parameters. The other arguments are as for Module.
    """

    def __init__(
        self,
        sym_gen: Callable[[Any], tuple[Any, Any, Any]],
        default_bucket_key: Any = None,
        logger: Any = logging,
        context: Any = DEFAULT_CONTEXT,
        work_load_list: Any = None,
        fixed_param_names: Any = None,
        state_names: Any = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
    ) -> None:
        super().__init__(logger)
        if default_bucket_key is None:
            raise MXAssertionError("a BucketingModule needs a default_bucket_key")
        self._sym_gen, self._default_bucket_key = sym_gen, default_bucket_key
        self._options = logger, context, work_load_list
        self._more_options = state_names, group2ctxs, compression_params
        self._fixed_param_names = fixed_param_names or ()
        self._default = self._curr_module = self._make_module(default_bucket_key)
        self._curr_bucket_key = default_bucket_key
        self._buckets = {default_bucket_key: self._default}
        self._monitor: Any = None

    def _call_sym_gen(self, key: Any) -> tuple[Any, Any, Any]:
        with NameManager():  # unnamed layers get the same names in every bucket
            return self._sym_gen(key)

    def _make_module(self, key: Any) -> Module:
        symbol, data_names, label_names = self._call_sym_gen(key)
        fixed = self._fixed_param_names
        if key != self._default_bucket_key:  # a smaller graph may lack some
            fixed = set(fixed).intersection(symbol.list_arguments())
        return Module(symbol, data_names, label_names, *self._options, fixed, *self._more_options)

    # ---- Checkpoints ----

    def save_checkpoint(self, prefix: Any, epoch: int, remove_amp_cast: bool = False) -> None:
        """Save the parameters, each bucket's graph, and the keys, which must be integers."""
        keys = nd.array(list(self._buckets), dtype="int32")
        model.save_checkpoint(prefix, epoch, None, *self.get_params())
        for key, module in self._buckets.items():
            module.symbol.save(f"{prefix}-{key}-symbol.json", remove_amp_cast=remove_amp_cast)
        nd.save(f"{prefix}.buckets", keys)

    @staticmethod
    def load(
        prefix: Any, epoch: int, sym_gen: Any = None, default_bucket_key: Any = None, **kwargs: Any
    ) -> BucketingModule:
        """The module of a checkpoint, which has yet to be bound."""
        keys = nd.load(f"{prefix}.buckets")[0].asnumpy().tolist()
        graphs = {key: sym.load(f"{prefix}-{key}-symbol.json") for key in keys}
        params = model.load_params(prefix, epoch)
        return BucketingModule.load_dict(graphs, sym_gen, default_bucket_key, *params, **kwargs)

    @staticmethod
    def load_dict(
        sym_dict: Mapping[Any, Any] | None = None,
        sym_gen: Any = None,
        default_bucket_key: Any = None,
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        **kwargs: Any,
    ) -> BucketingModule:
        """A module with these graphs by key and these parameters. `sym_gen` gives the rest."""
        if sym_gen is None or arg_params is None:
            raise MXAssertionError("a BucketingModule is loaded with sym_gen and arg_params")

        def generate(key: Any) -> tuple[Any, Any, Any]:
            symbol, data_names, label_names = sym_gen(key)
            return (sym_dict or {}).get(key, symbol), data_names, label_names

        result = BucketingModule(generate, default_bucket_key, **kwargs)
        result._default._hold_params(arg_params, aux_params or {})
        result.params_initialized = True
        for key in sym_dict or ():
            result._buckets[key] = result._buckets.get(key) or result._make_module(key)
        return result

    # ---- What all buckets share belongs to the default one ----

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
        shared = (
            shared_module._default if isinstance(shared_module, BucketingModule) else shared_module
        )
        self._default.bind(
            data_shapes, label_shapes, for_training, inputs_need_grad, True, shared, grad_req
        )
        for module in self._buckets.values():
            module.binded = module is self._default
        self._curr_module, self._curr_bucket_key = self._default, self._default_bucket_key
        self.binded, self.params_initialized = True, self._default.params_initialized
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self._grad_req = grad_req

    def get_params(self) -> tuple[Params, Params]:
        return self._default.get_params()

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
        self._default.init_params(
            initializer, arg_params, aux_params, allow_missing, True, allow_extra
        )
        self.params_initialized = True

    def set_params(
        self,
        arg_params: Any,
        aux_params: Any,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        self._default.set_params(arg_params, aux_params, allow_missing, force_init, allow_extra)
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
        self._default.init_optimizer(kvstore, optimizer, optimizer_params, force_init=True)
        for module in self._buckets.values():
            module.borrow_optimizer(self._default)
        self.optimizer_initialized = True

    def install_monitor(self, mon: Any) -> None:
        self._require()
        self._monitor = mon
        self._curr_module.install_monitor(mon)

    # ---- The current bucket ----

    def switch_bucket(self, bucket_key: Any, data_shapes: Any, label_shapes: Any = None) -> None:
        """Make a bucket the current one, and bind it for these shapes if it is new."""
        self._require(params=True)
        module = self._buckets.get(bucket_key) or self._make_module(bucket_key)
        if not module.binded:
            if data_shapes is None:
                raise MXAssertionError(f"the first batch of bucket {bucket_key} needs provide_data")
            module.bind(
                *(data_shapes, label_shapes, self.for_training, self.inputs_need_grad),
                shared_module=self._default,
                grad_req=self._grad_req,
            )
        if self._monitor is not None:
            module.install_monitor(self._monitor)
        self._buckets[bucket_key] = self._curr_module = module
        self._curr_bucket_key = bucket_key

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        key, previous = data_batch.bucket_key, self._curr_module
        key = self._default_bucket_key if key is None else key
        self.switch_bucket(key, data_batch.provide_data, data_batch.provide_label)
        if previous is not self._curr_module:
            previous._exec_group.release()
        self._curr_module.forward(data_batch, is_train)

    @property
    def symbol(self) -> Any:
        return self._curr_module.symbol

    @property
    def data_names(self) -> Any:
        return self._curr_module.data_names

    @property
    def output_names(self) -> Any:
        return self._curr_module.output_names

    @property
    def data_shapes(self) -> Any:
        return self._curr_module.data_shapes

    @property
    def label_shapes(self) -> Any:
        return self._curr_module.label_shapes

    @property
    def output_shapes(self) -> Any:
        return self._curr_module.output_shapes

    def backward(self, out_grads: Any = None) -> None:
        self._curr_module.backward(out_grads)

    def update(self) -> None:
        self._curr_module.update()

    def _follow_other_ranks(self) -> bool:
        return self._curr_module._follow_other_ranks()

    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        return self._curr_module.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        return self._curr_module.get_input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> Any:
        return self._curr_module.get_states(merge_multi_context)

    def set_states(self, states: Any = None, value: Any = None) -> None:
        self._curr_module.set_states(states, value)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        self._curr_module.update_metric(eval_metric, labels, pre_sliced)
