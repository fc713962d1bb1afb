"""One Executor for each context, each on its slice of the batch."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from .. import ndarray as nd
from ..base import MXAssertionError, MXValueError
from ..context import Context, cpu
from ..executor import Executor
from ..executor_manager import _split_input_slice
from ..io import DataBatch, DataDesc
from ..ndarray import NDArray
from .base_module import _as_list, as_descs

_MOST_KEPT_SHAPES = 8


def _batch_axis(desc: DataDesc) -> int:
    return DataDesc.get_batch_axis(desc.layout)


class DataParallelExecutorGroup:
    """Binds a graph in several contexts, and can bind it again for other shapes.

    `param_arrays`, `grad_arrays` and `aux_arrays` have a list for each name, of the arrays in all
    contexts. They stay the same through `reshape`, and are those of any `shared_group`.
    """

    def __init__(
        self,
        symbol: Any,
        contexts: Sequence[Context],
        workload: Sequence[float],
        data_shapes: Any,
        label_shapes: Any,
        param_names: Sequence[str],
        for_training: bool,
        inputs_need_grad: bool,
        shared_group: DataParallelExecutorGroup | None = None,
        logger: Any = logging,
        fixed_param_names: Sequence[str] | None = None,
        grad_req: Any = "write",
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
    ) -> None:
        self.symbol, self.contexts, self.workload = symbol, contexts, workload
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self.arg_names, self.aux_names = symbol.list_arguments(), symbol.list_auxiliary_states()
        self.param_names, self.output_names = list(param_names), symbol.list_outputs()
        self.fixed_param_names, self.state_names = fixed_param_names or [], state_names or []
        self.group2ctxs = _for_each_context(group2ctxs, len(contexts))
        self.grad_req = self._requests(grad_req, [desc[0] for desc in data_shapes])
        self.output_layouts = [0] * len(self.output_names)
        if len(contexts) > 1:
            self.output_layouts = [DataDesc.get_batch_axis(y.attr("__layout__")) for y in symbol]
        # A label that was not declared as one counts as a parameter, but follows the batch's shape.
        self._shared_names = [name for name in param_names if not name.endswith("label")]
        self.shared_data_arrays: list[dict[str, NDArray]] = [{} for _ in contexts]
        self.execs: list[Executor] = []
        if shared_group is not None:
            self._share(shared_group)
        self._kept: dict[Any, list[Executor]] = {}  # by shapes, the least recently used first
        self._monitors: list[Any] = []
        self.metric_label_names: Sequence[str] = ()  # for when no labels are bound
        self._bind(data_shapes, label_shapes)

    def _requests(self, grad_req: Any, data_names: Sequence[str]) -> dict[str, str]:
        if isinstance(grad_req, (list, tuple)):
            if len(grad_req) != len(self.arg_names):
                raise MXValueError(f"grad_req needs an item for each of {self.arg_names}")
            grad_req = dict(zip(self.arg_names, grad_req, strict=True))
        wanted = set(self.param_names).difference(self.fixed_param_names)
        wanted.update(data_names if self.inputs_need_grad else ())
        common, own = ("write", grad_req) if isinstance(grad_req, Mapping) else (grad_req, {})
        return {
            name: own.get(name, common if name in wanted else "null")
            if self.for_training
            else "null"
            for name in self.arg_names
        }

    def _share(self, other: DataParallelExecutorGroup) -> None:
        if len(other.contexts) != len(self.contexts):
            raise MXValueError("modules that share parameters need the same number of contexts")
        if missing := {*self._shared_names, *self.aux_names} - {*other.arg_names, *other.aux_names}:
            raise MXValueError(f"the shared module, or default bucket, lacks {sorted(missing)}")
        self.execs, self.shared_data_arrays = other.execs, other.shared_data_arrays

    # ---- Binding ----

    def reshape(self, data_shapes: Any, label_shapes: Any) -> None:
        """Bind for other shapes, on the same parameters."""
        previous = self.execs
        self._bind(data_shapes, label_shapes)
        if self.execs is previous:
            return
        _release(previous)
        for monitor in self._monitors:
            monitor.exes = [exe for exe in monitor.exes if exe not in previous]
            for exe in self.execs:
                monitor.install(exe)

    def _bind(self, data_shapes: Any, label_shapes: Any) -> None:
        data, labels = as_descs(data_shapes), as_descs(label_shapes or ())
        descs = [desc for desc in data + labels if desc.name in self.grad_req]
        batch_size, slices = self._decide_slices(descs)
        # A plain (name, shape) leaves the dtype to the graph.
        given = (*data_shapes, *(label_shapes or ()))
        dtypes = {d.name: d.dtype for d in given if isinstance(d, DataDesc) and d in descs}
        key = tuple((d.name, tuple(d.shape), d.dtype, d.layout) for d in descs)
        execs = self._kept.pop(key, None) or [
            self.symbol.simple_bind(
                ctx,
                self.grad_req,
                dtypes,
                group2ctx=self.group2ctxs[k],
                shared_arg_names=self._shared_names,
                shared_exec=self.execs[k] if self.execs else None,
                shared_buffer=self.shared_data_arrays[k],
                **{desc.name: self._part_shape(desc, slices[k]) for desc in descs},
            )
            for k, ctx in enumerate(self.contexts)
        ]
        self._kept[key] = self.execs = execs
        if len(self._kept) > _MOST_KEPT_SHAPES:
            del self._kept[next(iter(self._kept))]
        self.batch_size, self.slices = batch_size, slices
        self.data_shapes, self.label_shapes = data, labels or None
        self.data_names, self.label_names = [d.name for d in data], [d.name for d in labels]
        self.data_layouts, self.label_layouts = (
            [*map(_batch_axis, data)],
            [*map(_batch_axis, labels)],
        )
        self._data_inputs = self._collect("arg_dict", self.data_names)
        self._label_inputs = self._collect("arg_dict", self.label_names)
        self.param_arrays = self._collect("arg_dict", self.param_names)
        self.grad_arrays = self._collect("grad_dict", self.param_names)
        self.aux_arrays = self._collect("aux_dict", self.aux_names)
        self.state_arrays = self._collect("arg_dict", self.state_names)
        self.input_grad_arrays = self._collect("grad_dict", self.data_names)

    def _decide_slices(self, descs: Sequence[DataDesc]) -> tuple[int, list[slice]]:
        sizes = [
            desc.shape[axis] for desc in descs if 0 <= (axis := _batch_axis(desc)) < len(desc.shape)
        ]
        batch_size = sizes[0] if sizes else 1
        if len(self.contexts) == 1:
            return batch_size, [slice(0, batch_size)]
        if len(set(sizes)) != 1:
            raise MXAssertionError(f"several contexts need one batch size, but there are {sizes}")
        return batch_size, _split_input_slice(batch_size, self.workload)

    def _part_shape(self, desc: DataDesc, part: slice) -> tuple[int, ...]:
        shape = list(desc.shape)
        if len(self.contexts) > 1 and _batch_axis(desc) >= 0:
            shape[_batch_axis(desc)] = part.stop - part.start
        return tuple(shape)

    def _collect(self, table: str, names: Sequence[str]) -> list[list[Any]]:
        tables = [getattr(exe, table) for exe in self.execs]
        return [[arrays.get(name) for arrays in tables] for name in names]

    def install_monitor(self, mon: Any) -> None:
        if mon not in self._monitors:
            self._monitors.append(mon)
            for exe in self.execs:
                mon.install(exe)

    # ---- Between whole batches and their slices ----

    def _part(self, x: NDArray, axis: int, k: int) -> NDArray:
        """Context k's share. An array may have several rows for each sample, as sequences do."""
        if len(self.contexts) == 1 or axis < 0:
            return x
        rows, part = x.shape[axis] // self.batch_size, self.slices[k]
        return x[(slice(None),) * axis + (slice(part.start * rows, part.stop * rows),)]

    def _load(self, values: Sequence[Any], targets: list[list[Any]], axes: Sequence[int]) -> None:
        for x, parts, axis in zip(values, targets, axes, strict=False):
            for k, target in enumerate(parts):
                if target is not None:  # a label may be for the metric alone
                    target[:] = self._part(x, axis, k)

    def _merged(self, arrays: list[list[Any]], axes: Sequence[int]) -> list[Any]:
        return [
            parts[0] if len(parts) == 1 or axis < 0 else nd.concat(*parts, dim=axis)
            for parts, axis in zip(arrays, axes, strict=True)
        ]

    def joined(self, batches: Sequence[Any]) -> Any:
        """One batch from a list with one for each context."""
        data = [list(parts) for parts in zip(*(b.data for b in batches), strict=True)]
        labels = [list(parts) for parts in zip(*(b.label or () for b in batches), strict=True)]
        label_axes = self.label_layouts or [0] * len(labels)
        return DataBatch(
            self._merged(data, self.data_layouts), labels and self._merged(labels, label_axes)
        )

    # ---- Running ----

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """The batch must have the bound shapes."""
        self._load(data_batch.data, self._data_inputs, self.data_layouts)
        if self._label_inputs and getattr(data_batch, "label", None):
            self._load(data_batch.label, self._label_inputs, self.label_layouts)
        for exe in self.execs:
            exe.forward(self.for_training if is_train is None else is_train)

    def backward(self, out_grads: Any = None) -> None:
        if not self.for_training:
            raise MXAssertionError("backward needs a module that is bound with for_training=True")
        out_grads = [out_grads] if isinstance(out_grads, NDArray) else out_grads
        for k, exe in enumerate(self.execs):
            if out_grads is None or len(self.execs) == 1:
                exe.backward(out_grads)
            else:
                pairs = zip(out_grads, self.output_layouts, strict=False)
                exe.backward([self._part(grad, axis, k) for grad, axis in pairs])

    def release(self) -> None:
        """Free what the last forward pass kept for backward."""
        _release(self.execs)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        for k, exe in enumerate(self.execs):
            own = _as_list(labels[k] if pre_sliced else labels)
            if len(self.execs) > 1 and not pre_sliced:
                axes = self.label_layouts or [0] * len(own)
                own = [self._part(x, axis, k) for x, axis in zip(own, axes, strict=False)]
            names: Any = self.label_names or self.metric_label_names or range(len(own))
            outputs = dict(zip(self.output_names, exe.outputs, strict=False))
            eval_metric.update_dict(dict(zip(names, own, strict=False)), outputs)

    # ---- Reading and writing arrays ----

    def get_outputs(
        self, merge_multi_context: bool = True, begin: int = 0, end: int | None = None
    ) -> list[Any]:
        if merge_multi_context and len(self.execs) == 1:
            return self.execs[0].outputs[begin:end]
        outputs = [list(parts) for parts in zip(*(exe.outputs for exe in self.execs), strict=True)]
        return (self._merged(outputs, self.output_layouts) if merge_multi_context else outputs)[
            begin:end
        ]

    def get_output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        return [
            (name, y.shape) for name, y in zip(self.output_names, self.get_outputs(), strict=False)
        ]

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        if not self.inputs_need_grad:
            raise MXAssertionError("the module must be bound with inputs_need_grad=True")
        grads = self.input_grad_arrays
        return self._merged(grads, self.data_layouts) if merge_multi_context else grads

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        states = self.state_arrays
        return self._merged(states, [0] * len(states)) if merge_multi_context else states

    def set_states(self, states: Any = None, value: Any = None) -> None:
        """From a number, or for each state an array or a list with one for each context."""
        if (states is None) == (value is None):
            raise MXAssertionError("set_states takes either states or value")
        sources = [value] * len(self.state_arrays) if states is None else states
        for source, targets in zip(sources, self.state_arrays, strict=False):
            for k, target in enumerate(targets):
                if isinstance(source, NDArray) and source.shape != target.shape:
                    target[:] = self._part(source, 0, k)
                else:
                    target[:] = source[k] if isinstance(source, (list, tuple)) else source

    def set_params(self, arg_params: Any, aux_params: Any, allow_extra: bool = False) -> None:
        for exe in self.execs:
            exe.copy_params_from(arg_params, aux_params, allow_extra)

    def get_params(self, arg_params: dict[str, NDArray], aux_params: dict[str, NDArray]) -> None:
        """Put copies in these dicts. Auxiliary states are averaged over the contexts."""
        for name, arrays in zip(self.param_names, self.param_arrays, strict=True):
            arg_params[name] = arrays[0].copyto(cpu())
        for name, arrays in zip(self.aux_names, self.aux_arrays, strict=True):
            mean = arrays[0] if len(arrays) == 1 else nd.add_n(*arrays) / len(arrays)
            aux_params[name] = mean.copyto(cpu())


def _release(execs: Sequence[Executor]) -> None:
    for exe in execs:
        exe._recorded = None


def _for_each_context(group2ctxs: Any, count: int) -> list[Any]:
    """From None, a list of dicts, or a dict whose values are contexts or lists of them."""
    if isinstance(group2ctxs, Mapping):
        lists = {key: ctx if isinstance(ctx, list) else [ctx] for key, ctx in group2ctxs.items()}
        if any(len(contexts) not in (1, count) for contexts in lists.values()):
            raise MXAssertionError(f"each group in group2ctxs needs 1 or {count} contexts")
        return [{key: ctxs[k % len(ctxs)] for key, ctxs in lists.items()} for k in range(count)]
    if group2ctxs is not None and len(group2ctxs) != count:
        raise MXAssertionError(f"group2ctxs needs a dict for each of the {count} contexts")
    return group2ctxs or [None] * count
