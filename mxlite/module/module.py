"""The module for one Symbol."""

from __future__ import annotations

import logging
import math
import warnings
from collections.abc import Sequence
from typing import Any

from .. import model
from .. import ndarray as nd
from .. import optimizer as optimizers
from .._files import Path
from ..base import MXAssertionError, MXValueError
from ..context import Context, cpu
from ..initializer import InitDesc
from ..io import DataDesc
from ..kvstore._copies import CopiesOnRanks, Weight, copies_for, is_builtin
from ..kvstore.base import refuse_compression
from ..model import Params
from .base_module import (
    DEFAULT_INITIALIZER,
    DEFAULT_OPTIMIZER_PARAMS,
    BaseModule,
    _check_input_names,
    _parse_data_desc,
)
from .executor_group import DataParallelExecutorGroup

DEFAULT_CONTEXT = cpu()


class _Copies:
    """What `get_params` gave last, until the bound arrays change. Sharing modules have one."""

    params: tuple[Params, Params] | None = None


class Module(BaseModule):
    """A Symbol whose arguments are data, labels, states or, for all the rest, parameters.

    A batch may have other shapes than the last; `data_shapes` and `label_shapes` then follow it.
    With a list of contexts, each takes a share of the batch in proportion to `work_load_list`, and
    their gradients are summed.
    """

    def __init__(
        self,
        symbol: Any,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Any = logging,
        context: Context | Sequence[Context] = DEFAULT_CONTEXT,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
    ) -> None:
        super().__init__(logger)
        refuse_compression(compression_params)
        self._symbol, self._group2ctxs = symbol, group2ctxs
        self._context = [context] if isinstance(context, Context) else list(context)
        self._work_load_list = work_load_list or [1] * len(self._context)
        if len(self._work_load_list) != len(self._context) or not self._context:
            raise MXAssertionError("there must be a context, and one load for each")
        self._data_names, self._label_names = list(data_names or ()), list(label_names or ())
        self._state_names = list(state_names or ())
        self._fixed_param_names = list(fixed_param_names or ())
        _check_input_names(symbol, self._data_names, "data", True)
        _check_input_names(symbol, self._label_names, "label", False)
        _check_input_names(symbol, self._state_names, "state", True)
        _check_input_names(symbol, self._fixed_param_names, "fixed_param", True)
        inputs = {*self._data_names, *self._label_names, *self._state_names}
        self._param_names = [name for name in symbol.list_arguments() if name not in inputs]
        self._aux_names, self._output_names = symbol.list_auxiliary_states(), symbol.list_outputs()
        self._copies = _Copies()
        self._exec_group: Any = None
        self._optimizer: Any = None
        self._updater: Any = None
        self._kvstore: Any = None
        self._update_on_kvstore = False
        self._elsewhere: Any = None  # the copies of the weights that the store reaches
        self._preload_opt_states: str | None = None

    @staticmethod
    def load(prefix: Any, epoch: int, load_optimizer_states: bool = False, **kwargs: Any) -> Module:
        """The module of a checkpoint. It has yet to be bound; `init_optimizer` loads the states."""
        symbol, args, states = model.load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._hold_params(args, states)
        if load_optimizer_states:
            module._preload_opt_states = model._params_file(prefix, epoch, "states")
        return module

    def _hold_params(self, arg_params: Params, aux_params: Params) -> None:
        """Keep values until `bind`."""
        self._copies.params, self.params_initialized = (arg_params, aux_params), True

    def save_checkpoint(
        self,
        prefix: Any,
        epoch: int,
        save_optimizer_states: bool = False,
        remove_amp_cast: bool = True,
    ) -> None:
        """As `model.save_checkpoint`, and if asked `prefix-0001.states` too."""
        self._require(params=True, optimizer=save_optimizer_states)
        model.save_checkpoint(prefix, epoch, self._symbol, *self.get_params(), remove_amp_cast)
        if save_optimizer_states:
            self.save_optimizer_states(model._params_file(prefix, epoch, "states"))

    # ---- Names and shapes ----

    @property
    def data_names(self) -> list[str]:
        return self._data_names

    @property
    def label_names(self) -> list[str]:
        return self._label_names

    @property
    def output_names(self) -> list[str]:
        return self._output_names

    @property
    def data_shapes(self) -> list[DataDesc]:
        self._require()
        return self._data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        self._require()
        return self._label_shapes

    @property
    def output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        self._require()
        return self._exec_group.get_output_shapes()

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
        if inputs_need_grad and not for_training:
            raise MXAssertionError("inputs_need_grad needs for_training=True")
        if shared_module is not None:
            shared_module._require(params=True)
        _parse_data_desc(self._data_names, self._label_names, data_shapes, label_shapes)
        group = DataParallelExecutorGroup(
            *(self._symbol, self._context, self._work_load_list, data_shapes, label_shapes),
            *(self._param_names, for_training, inputs_need_grad),
            shared_group=shared_module and shared_module._exec_group,
            fixed_param_names=self._fixed_param_names,
            grad_req=grad_req,
            state_names=self._state_names,
            group2ctxs=self._group2ctxs,
        )
        group.metric_label_names = self._label_names
        if shared_module is None and self.params_initialized:
            self._carry_params_into(group)
        self._exec_group, self.binded = group, True
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self._copies = _Copies() if shared_module is None else shared_module._copies
        self._label_templates = [DataDesc(name, ()) for name in self._label_names if for_training]
        self._note_shapes()
        if shared_module is not None:
            self.params_initialized = True
            if shared_module.optimizer_initialized:
                self.borrow_optimizer(shared_module)

    def _carry_params_into(self, group: DataParallelExecutorGroup) -> None:
        args, states = self._current_params()
        if missing := {*group._shared_names, *self._aux_names} - {*args, *states}:
            warnings.warn(f"the checkpoint lacks {sorted(missing)}, which are zeros", stacklevel=3)
        args = {name: args[name] for name in group._shared_names if name in args}
        group.set_params(args, states, allow_extra=True)

    def reshape(self, data_shapes: Any, label_shapes: Any = None) -> None:
        """Take other shapes, and keep the parameters."""
        self._require()
        _parse_data_desc(self._data_names, self._label_names, data_shapes, label_shapes)
        self._exec_group.reshape(data_shapes, label_shapes)
        self._note_shapes()

    def _note_shapes(self) -> None:
        group = self._exec_group
        self._data_shapes, self._label_shapes = group.data_shapes, group.label_shapes
        self._label_templates = self._label_shapes or self._label_templates
        self._bound_data = [tuple(desc.shape) for desc in self._data_shapes]
        self._bound_labels = [tuple(desc.shape) for desc in self._label_shapes or ()]
        # Each of these has the arrays of one parameter in all the contexts.
        arrays = zip(self._param_names, group.param_arrays, group.grad_arrays, strict=True)
        self._trained = [
            (name, weights, grads) for name, weights, grads in arrays if grads[0] is not None
        ]
        self._trained_weights = [weights[0] for _, weights, _ in self._trained]
        self._trained_grads = [grads[0] for _, _, grads in self._trained]

    def _follow(self, data: Sequence[Any], labels: Sequence[Any]) -> None:
        """Reshape for a batch."""
        if len(data) != len(self._data_shapes):
            raise MXValueError(f"the batch has {len(data)} data arrays for {self._data_names}")
        if labels and len(labels) != len(self._label_templates):
            raise MXValueError(f"the batch has {len(labels)} label arrays for {self._label_names}")
        bound = self._exec_group.execs[0].arg_dict

        def described(descs: Sequence[DataDesc], arrays: Sequence[Any]) -> list[DataDesc]:
            return [
                DataDesc(desc.name, x.shape, bound.get(desc.name, x).dtype, desc.layout)
                for desc, x in zip(descs, arrays, strict=False)
            ]

        self._exec_group.reshape(
            described(self._data_shapes, data), described(self._label_templates, labels)
        )
        self._note_shapes()

    # ---- Parameters ----

    def _current_params(self) -> tuple[Params, Params]:
        if self._copies.params is None:
            self._copies.params = {}, {}
            self._exec_group.get_params(*self._copies.params)
        return self._copies.params

    def get_params(self) -> tuple[Params, Params]:
        if not self.params_initialized:
            self._require(params=True)
        return self._current_params()

    @property
    def _arg_params(self) -> Params | None:
        return self._current_params()[0] if self.binded or self._copies.params else None

    @_arg_params.setter
    def _arg_params(self, params: Params) -> None:
        self._copies.params = params, self._aux_params or {}

    @property
    def _aux_params(self) -> Params | None:
        return self._current_params()[1] if self.binded or self._copies.params else None

    @_aux_params.setter
    def _aux_params(self, params: Params) -> None:
        self._copies.params = self._arg_params or {}, params

    def init_params(
        self,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        if self._keeps_params(force_init):
            return
        exe = self._exec_group.execs[0]
        attrs = self._symbol.attr_dict() if initializer is not None else {}

        def values(given: Any, names: Sequence[str], bound: Params) -> Params:
            found = {}
            for name in sorted(names):
                if given is not None and name in given:
                    found[name] = given[name]
                elif not allow_missing and (given is not None or initializer is None):
                    raise MXValueError(f"no value is given for {name}, and allow_missing is False")
                elif initializer is not None:
                    found[name] = nd.zeros_like(bound[name])
                    initializer(InitDesc(name, attrs.get(name)), found[name])
            return found

        args = values(arg_params, self._param_names, exe.arg_dict)
        self._set_params(args, values(aux_params, self._aux_names, exe.aux_dict), allow_extra)

    def set_params(
        self,
        arg_params: Any,
        aux_params: Any,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        # Only here can a misspelt name leave a parameter unset, so only here is it refused.
        if not allow_missing:
            super().set_params(arg_params, aux_params, False, force_init, allow_extra)
        elif not self._keeps_params(force_init):
            self._set_params(arg_params or {}, aux_params or {}, allow_extra)

    def _set_params(self, arg_params: Params, aux_params: Params, allow_extra: bool) -> None:
        self._exec_group.set_params(arg_params, aux_params, allow_extra)
        self._copies.params, self.params_initialized = None, True

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        self._require(params=True)
        return self._exec_group.get_states(merge_multi_context)

    def set_states(self, states: Any = None, value: Any = None) -> None:
        self._require(params=True)
        self._exec_group.set_states(states, value)

    # ---- The optimizer ----

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        if self._keeps_optimizer(force_init):
            return
        store, _ = model._create_kvstore(kvstore, len(self._context), None)
        self._elsewhere, batch_size = copies_for(store, 1), self._exec_group.batch_size
        if isinstance(self._elsewhere, CopiesOnRanks):
            batch_size = sum(self._elsewhere.world.meet("starting an optimizer", note=batch_size))
            self._elsewhere.share_values(self._all_weights())
            self._copies.params = None
        names, scale = dict(enumerate(self._param_names)), 1 / batch_size
        if not isinstance(optimizer, optimizers.Optimizer):
            settings = {"rescale_grad": scale, "sym": self._symbol, "param_idx2name": names}
            optimizer = optimizers.create(optimizer, **settings | dict(optimizer_params or ()))
        elif not math.isclose(optimizer.rescale_grad, scale):
            found = f"{optimizer.rescale_grad}, not 1 / batch_size = {scale}"
            warnings.warn(f"the optimizer's rescale_grad is {found}", stacklevel=2)
        optimizer.idx2name = optimizer.idx2name or names
        self._optimizer, self._updater = optimizer, optimizers.get_updater(optimizer)
        self._indices = {name: index for index, name in names.items()}
        self._kvstore, self._update_on_kvstore = store, is_builtin(store)
        if self._update_on_kvstore:
            store._set_updater(self._updater)
        self.optimizer_initialized = True
        if self._preload_opt_states is not None:
            self.load_optimizer_states(self._preload_opt_states)
            self._preload_opt_states = None

    def borrow_optimizer(self, shared_module: Module) -> None:
        """Use the optimizer and the states of a module with the same parameters."""
        shared_module._require(optimizer=True)
        for name in (
            "_optimizer",
            "_updater",
            "_indices",
            "_kvstore",
            "_update_on_kvstore",
            "_elsewhere",
        ):
            setattr(self, name, getattr(shared_module, name))
        self.optimizer_initialized = True

    def save_optimizer_states(self, fname: Path) -> None:
        self._require(optimizer=True)
        self._updater._save(fname, dump_optimizer=False)

    def load_optimizer_states(self, fname: Path) -> None:
        """Load what was saved here or in MXNet. No code in the file is run."""
        self._require(optimizer=True)
        self._updater._load(fname)
        self._optimizer = self._updater.optimizer
        # With several contexts, MXNet saves them by name, or else once for each context.
        states = {self._indices.get(key, key): x for key, x in self._updater.states.items()}
        if any(isinstance(key, int) and key >= len(self._indices) for key in states):
            copies = len(self._context)
            states = {key // copies: x for key, x in states.items() if key % copies == 0}
        self._updater.states = states

    # ---- Running ----

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._require(params=True)
        group = self._exec_group
        if isinstance(data_batch, list):
            data_batch = group.joined(data_batch)
        labels = getattr(data_batch, "label", None) if self._label_templates else None
        if [x.shape for x in data_batch.data] != self._bound_data or (
            labels and [x.shape for x in labels] != self._bound_labels
        ):
            self._follow(data_batch.data, labels or ())
        is_train = self.for_training if is_train is None else is_train
        if is_train:
            self._copies.params = None  # auxiliary states move
        group.forward(data_batch, is_train)

    def backward(self, out_grads: Any = None) -> None:
        self._require(params=True)
        self._exec_group.backward(out_grads)

    def update(self) -> None:
        self._require(params=True, optimizer=True)
        self._copies.params = None
        if self._elsewhere is not None:
            self._update_with_others(has_grads=True)
            return
        indices = [self._indices[name] for name, _, _ in self._trained]
        if len(self._context) == 1:
            self._updater(indices, self._trained_grads, self._trained_weights)
            return
        sums = [nd.add_n(*grads) for _, _, grads in self._trained]
        self._updater(indices, sums, self._trained_weights)
        for _, (first, *others), _ in self._trained:
            for weight in others:
                weight[:] = first

    def _all_weights(self) -> list[Weight]:
        group = self._exec_group
        names, arrays = self._param_names + self._aux_names, group.param_arrays + group.aux_arrays
        named = sorted(zip(names, arrays, strict=True))  # buckets may list them in other orders
        return [Weight(key, name, values) for key, (name, values) in enumerate(named)]

    def _update_with_others(self, has_grads: bool) -> bool:
        """False if there are no gradients anywhere."""
        trained = sorted(
            Weight(self._indices[name], name, *arrays) for name, *arrays in self._trained
        )
        keys = [weight.key for weight in trained]
        idle = set() if has_grads else set(keys)
        if len(self._elsewhere.idle_everywhere(trained, idle, self._optimizer)) == len(keys):
            return False
        for weight in () if has_grads else trained:
            for grad in weight.grads:
                grad[:] = 0
        self._elsewhere.sum_grads(trained)
        self._updater(keys, [w.grads[0] for w in trained], [w.values[0] for w in trained])
        self._elsewhere.follow_first(trained, self._all_weights)
        return True

    def _follow_other_ranks(self) -> bool:
        if not isinstance(self._elsewhere, CopiesOnRanks):
            return False
        self._copies.params = None
        return self._update_with_others(has_grads=False)

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        self._require(params=True)
        return self._exec_group.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        self._require(params=True)
        return self._exec_group.get_input_grads(merge_multi_context)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        self._require()
        self._exec_group.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Any) -> None:
        self._require()
        self._exec_group.install_monitor(mon)
