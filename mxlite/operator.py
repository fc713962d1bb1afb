"""Operators written in Python.

Describe one with a CustomOpProp, `register` that under a name, and apply it with
`nd.Custom(x, op_type=name)` or `sym.Custom`. It runs on the calling thread, and its exceptions
reach the caller.
"""

from __future__ import annotations

import ctypes
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_char_p, c_void_p
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from . import _callbacks, _frontend, _records, autograd
from ._arguments import c_text, dtype_code, extents, refuse
from ._cached_op import CachedOp
from ._library import Type, check, lib, new_handle
from ._scope import Scope, Stack
from ._unsupported import stand_in
from .base import MXTypeError, MXValueError, UnsupportedError

if TYPE_CHECKING:
    from .ndarray import NDArray

_Prop = TypeVar("_Prop", bound=type)

PythonOp, NumpyOp, NDArrayOp = (
    stand_in(f"mx.operator.{name}", "this forerunner of CustomOp")
    for name in ("PythonOp", "NumpyOp", "NDArrayOp")
)


class CustomOp:
    """The computation. Backward is called on the instance that ran forward."""

    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        """Write the results into `out_data`, which holds zeros."""

    def backward(
        self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any
    ) -> None:
        """Write the gradients into `in_grad`, which holds zeros."""

    def assign(self, dst: Any, req: str, src: Any) -> None:
        """Put `src` into `dst` in the way that `req` asks for."""
        if req in ("write", "inplace"):
            dst[:] = src
        elif req == "add":
            dst[:] += src
        elif req != "null":
            raise MXValueError(f"req must be write, inplace, add or null, not {req!r}")


class CustomOpProp:
    """The description. It is made from the keywords of the call, which all arrive as strings.

    A loss passes `need_top_grad=False`.
    """

    need_top_grad_ = True

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> Sequence[str]:
        return ["data"]

    def list_outputs(self) -> Sequence[str]:
        return ["output"]

    def list_auxiliary_states(self) -> Sequence[str]:
        return []

    def infer_shape(self, in_shape: Any) -> Any:
        """The shapes of the arguments, the outputs and, optionally, the auxiliary states.

        In a graph, an argument's shape may be [] or have extents of -1 where it is not known yet.
        """
        return in_shape, (in_shape[0],) * len(self.list_outputs()), ()

    def infer_type(self, in_type: Any) -> Any:
        """The same for dtypes, with None where one is not known. They default to the first's."""
        first = in_type[0] if in_type else np.float32
        arguments = [first if dtype is None else dtype for dtype in in_type]
        outputs, states = self.list_outputs(), self.list_auxiliary_states()
        return arguments, [first] * len(outputs), [first] * len(states)

    def infer_storage_type(self, in_stype: Any) -> Any:
        """All arrays are dense."""
        counts = len(self.list_outputs()), len(self.list_auxiliary_states())
        return in_stype, *(["default"] * count for count in counts)

    def declare_backward_dependency(self, out_grad: Any, in_data: Any, out_data: Any) -> Any:
        """Which of these numbers stand for arrays that backward reads. It gets None for the other
        inputs and outputs, whose memory is freed earlier."""
        return [*(out_grad if self.need_top_grad_ else ()), *in_data, *out_data]

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> CustomOp:
        """An Executor calls this once; anything else, for each call."""
        return CustomOp()


_registered: dict[str, type] = {}
# The library knows them all as "Custom", so a running profiler is told each one's own name.
_announce: Callable[[str], None] | None = None


def register(reg_name: str) -> Callable[[_Prop], _Prop]:
    """A decorator that makes a subclass of CustomOpProp available as this `op_type`."""

    def add(prop_class: _Prop) -> _Prop:
        _registered[reg_name] = prop_class
        return prop_class

    return add


def _describe(attrs: Mapping[str, str]) -> CustomOpProp:
    keywords = {key: value for key, value in attrs.items() if not key.startswith("__")}
    op_type = keywords.pop("op_type", None)
    if op_type not in _registered:
        raise MXValueError(
            f"Custom: op_type must be a name given to mx.operator.register "
            f"({', '.join(_registered) or 'there is none yet'}), not {op_type!r}"
        )
    return _registered[op_type](**keywords)


class KeptOperators(Scope):
    """Each block takes up the CustomOps that the one before it made."""

    _stack = Stack()

    def __init__(self) -> None:
        self._operators: dict[Any, CustomOp] = {}
        self._uses: Counter[Any] = Counter()

    def __exit__(self, *exception: object) -> None:
        self._uses.clear()
        self._stack.scopes.pop()

    def get(self, key: Any, create: Callable[[], CustomOp]) -> CustomOp:
        """In a loop, each step has its own, since it may hold what backward needs."""
        self._uses[key] += 1
        key = key, self._uses[key]
        if key not in self._operators:
            self._operators[key] = create()
        return self._operators[key]


class _Application:
    """A CustomOpProp behind the callbacks of one operator in the library."""

    def __init__(self, attrs: Mapping[str, str]) -> None:
        self.prop = prop = _describe(attrs)
        self.name = attrs["op_type"]
        self.arguments, self.outputs = list(prop.list_arguments()), list(prop.list_outputs())
        self.states = list(prop.list_auxiliary_states())

    def make_op(self) -> int:
        groups = self.arguments, self.states, self.outputs
        names = [c_text(name) for group in groups for name in group]
        signature = b"Custom", (c_char_p * len(names))(*names), *map(len, groups)
        callbacks = _callbacks.c_callback(self.infer, Type), _callbacks.c_callback(self.compute)
        return new_handle(lib.mxl_op_from_callbacks, *signature, *callbacks)

    def split(self, items: list[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        """Into the arguments, the states and the outputs."""
        first_state, first_output = len(self.arguments), len(self.arguments) + len(self.states)
        return items[:first_state], items[first_state:first_output], items[first_output:]

    # ---- Inference ----

    def infer(self, types: list[Type]) -> None:
        arguments = self.split(types)[0]
        shapes, dtypes = [x.extents for x in arguments], [x.numpy_dtype for x in arguments]
        has_shape = [bool(shape) and -1 not in shape for shape in shapes]
        has_dtype = [dtype is not None for dtype in dtypes]
        if any(shapes) or not arguments:
            is_empty = all(has_shape) and any(0 in shape for shape in shapes)
            for target, shape in self.ask("infer_shape", shapes, has_shape, types):
                target.extents = [n if n > 0 or is_empty else -1 for n in extents(shape)]
        if any(has_dtype) or not arguments:
            for target, dtype in self.ask("infer_type", dtypes, has_dtype, types):
                target.dtype = dtype_code(dtype)

    def ask(
        self, method: str, given: list[Any], is_known: list[bool], types: list[Type]
    ) -> list[tuple[Type, Any]]:
        """Each type for which the prop's method has an answer, with that answer."""
        try:
            answer = getattr(self.prop, method)(given)
        except Exception as error:
            # Few props are written for unknown data, and the library asks again when it knows more.
            if not all(is_known) and (not is_known[0] or isinstance(error, IndexError)):
                return []
            raise
        arguments, states, outputs = self.split(types)
        expected = len(arguments), len(outputs), len(states)
        counts = tuple(map(len, answer))
        if counts not in (expected, expected[:2], (*expected[:2], 0)):
            raise MXValueError(
                f"{method} of {self.name} must give lists for the arguments, outputs and auxiliary "
                f"states of the lengths {expected}, not {counts}"
            )
        found = [item for group in answer for item in group]
        pairs = zip(arguments + outputs + states, found, strict=False)
        return [(target, item) for target, item in pairs if item is not None]

    # ---- Running ----

    def instance(self, inputs: list[NDArray], ctx: Any) -> CustomOp:
        shapes, dtypes = [x.shape for x in inputs], [dtype_code(x.dtype) for x in inputs]

        def create() -> CustomOp:
            if any(x != "default" for x in self.storage_types()):
                raise UnsupportedError(f"{self.name} asks for sparse storage")
            return self.prop.create_operator(ctx, list(map(list, shapes)), dtypes)

        kept = KeptOperators.current
        return kept.get((self, *shapes, *dtypes), create) if kept else create()

    def storage_types(self) -> list[str]:
        groups = self.prop.infer_storage_type(["default"] * len(self.arguments))
        return [stype for group in groups for stype in group]

    def compute(self, lent: list[int]) -> None:
        in_data, aux, out_data = self.split(list(map(_callbacks.view, lent)))
        is_train = autograd.is_training()
        if _announce:
            _announce(self.name)
        # Custom operators that this one calls are no nodes of the Executor's graph.
        with autograd.pause(is_train):
            op = self.instance(in_data + aux, out_data[0].context)
            with KeptOperators():
                results = list(out_data)
                op.forward(
                    is_train=is_train,
                    req=["write"] * len(results),
                    in_data=list(in_data),
                    out_data=results,
                    aux=aux,
                )
        if autograd.is_recording():
            inputs, _, outputs = self.split(lent)
            self.record(op, inputs, outputs, in_data + out_data, aux)

    def record(
        self, op: CustomOp, inputs: list[int], outputs: list[int], values: list[NDArray], aux: Any
    ) -> None:
        numbers, count = list(range(len(values) + len(outputs))), len(inputs)
        needed = self.prop.declare_backward_dependency(
            numbers[len(values) :], numbers[:count], numbers[count : len(values)]
        )
        kept = sorted(set(needed) & set(range(len(values))))
        types = [(x.shape, x.context, x.dtype) for x in values[:count]]

        def backward(gradients: list[Any], heads: list[NDArray], restored: list[NDArray]) -> None:
            from .ndarray import zeros

            if _announce:
                _announce(self.name)
            saved = list(map(dict(zip(kept, restored, strict=True)).get, range(count + len(heads))))
            op.backward(
                req=["null" if x is None else "write" for x in gradients],
                out_grad=heads,
                in_data=saved[:count],
                out_data=saved[count:],
                in_grad=[zeros(*types[i]) if x is None else x for i, x in enumerate(gradients)],
                aux=aux,
            )

        _callbacks.record("Custom", inputs, outputs, [values[i] for i in kept], backward)


class _OpRequest(ctypes.Structure):
    _fields_ = (("attrs", c_char_p), ("result", c_void_p))


def _create(requests: list[_OpRequest]) -> None:
    requests[0].result = _Application(json.loads(requests[0].attrs)).make_op()


def Custom(*data: Any, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Run the operator registered as `op_type`. Other keywords are inputs, or become strings."""
    named = {key: x for key, x in kwargs.items() if isinstance(x, _frontend.ndarray.NDArrayBase)}
    attrs = {key: str(value) for key, value in kwargs.items() if key not in named}
    if named:
        prop = _describe(attrs)
        rest = [*prop.list_arguments(), *prop.list_auxiliary_states()][len(data) :]
        if set(rest) != set(named):
            raise MXTypeError(f"Custom needs the inputs {', '.join(rest)}, not {', '.join(named)}")
        data += tuple(named[key] for key in rest)
    return CachedOp("Custom", len(data), **attrs)(*data, out=out)


class OperatorArguments(NamedTuple):
    narg: int
    names: list[str]
    types: list[str]


def get_all_registered_operators() -> list[str]:
    """The names of the library's operators."""
    return sorted({*_records._all_names(), "Custom"})


def get_operator_arguments(op_name: str) -> OperatorArguments:
    """The names and types of an operator's inputs and attributes."""
    if not isinstance(op_name, str):
        refuse("op_name", "a string", op_name)
    record = _records.find_record(op_name)
    inputs = record.inputs or ("data",) * record.is_variadic
    types = ["NDArray-or-Symbol" + "[]" * record.is_variadic] * len(inputs)
    types += [attribute["type"] for attribute in record._description["attributes"]]
    return OperatorArguments(len(types), [*inputs, *record.attributes], types)


_records._all_names()  # fixes the generated functions first: those of Custom are written by hand
_DOC = b"Applies the operator that mx.operator.register was given as `op_type`."
check(lib.mxl_record_define(b"Custom", _DOC, _callbacks.c_callback(_create, _OpRequest)))
