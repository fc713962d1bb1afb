"""A block's computation as a graph: inferring its parameters, and running it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from .. import ndarray as nd
from .._monitoring import HookedGraph
from .._nesting import leaves
from ..base import MXValueError
from ..context import Context
from ..symbol import Symbol, inference
from ._formats import regroup_outputs
from .parameter import Parameter

_invoke = nd.invoke


class Trace:
    """The graph from the variables `inputs` and some of `params` to `output`."""

    def __init__(
        self, inputs: list[Symbol], output: Symbol, out_format: Any, params: Mapping[str, Parameter]
    ) -> None:
        self.inputs, self.output, self.out_format = inputs, output, out_format
        self.input_names = [x.name for x in inputs]
        self.argument_names = output.list_inputs()
        self.params: dict[str, Parameter] = {}
        for name in self.argument_names:
            if (name in params) == (name in self.input_names):
                raise MXValueError(
                    f"the variable {name!r} must be either an input of the block or one of its "
                    f"parameters; a child block has to be an attribute, or registered with "
                    f"register_child"
                )
            if name in params:
                self.params[name] = params[name]

    @cached_property
    def op(self) -> nd.CachedOp:
        return nd.CachedOp(self.output)

    def _used(self, values: Sequence[Any]) -> dict[str, Any]:
        named = zip(self.input_names, values, strict=True)
        return {name: value for name, value in named if name in self.argument_names}

    def infer_shapes(self, arrays: Sequence[nd.NDArray]) -> None:
        known = {name: param.shape for name, param in self.params.items()}
        known |= self._used([x.shape for x in arrays])
        for name, found in inference.infer(self.output, known, {})[0]:
            if name in self.params and found.has_shape:
                self.params[name].shape = found.shape

    def infer_dtypes(self, arrays: Sequence[nd.NDArray]) -> None:
        known = self._used([x.dtype for x in arrays])
        for name, found in inference.infer(self.output, {}, known)[0]:
            if name in self.params and found.dtype is not None:
                self.params[name].dtype = found.dtype


class Call:
    """A trace with the arrays of its parameters in place, so that only the inputs are left."""

    __slots__ = ("_arguments", "_hooked", "_is_nested", "_op", "_out_format", "_slots", "_tail")

    def __init__(
        self, trace: Trace, args: Sequence[Any], ctx: Context, hooked: HookedGraph | None
    ) -> None:
        self._op, self._hooked = hooked.op if hooked else trace.op, hooked
        self._out_format = trace.out_format
        self._is_nested = any(isinstance(x, (list, tuple)) for x in args)
        positions = [i for i, x in enumerate(leaves(args)) if x is not None]
        sources = dict(zip(trace.input_names, positions, strict=True))
        names = trace.argument_names
        self._slots = [(slot, sources[name]) for slot, name in enumerate(names) if name in sources]
        self._arguments = [None if n in sources else trace.params[n].data(ctx) for n in names]
        # Most graphs take their inputs first, and in order.
        inputs_lead = not self._is_nested and self._slots == [(i, i) for i in range(len(args))]
        self._tail = tuple(self._arguments[len(args) :]) if inputs_lead else None

    def run(self, args: tuple[Any, ...]) -> Any:
        if self._tail is not None:
            outputs = _invoke(self._op, args + self._tail)
        else:
            inputs = leaves(args) if self._is_nested else args
            arguments = self._arguments.copy()  # other threads may be using it too
            for slot, source in self._slots:
                arguments[slot] = inputs[source]
            outputs = _invoke(self._op, arguments)
        if self._out_format == 0 and self._hooked is None:
            return outputs
        if type(outputs) is not list:
            outputs = [outputs]
        if self._hooked:
            outputs = self._hooked.report(outputs)
        return regroup_outputs(outputs, self._out_format)
