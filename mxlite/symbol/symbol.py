"""The Symbol class: some outputs of a graph."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from .. import _fluent, _frontend, attribute, executor
from .._arguments import dtype_code, extents, is_scalar, refuse
from .._files import Path, atomic_write
from .._library import c_attrs, check, handles, lib, new_handle, read_json
from .._unsupported import NUMPY, refusal
from ..base import (
    MXIndexError,
    MXTypeError,
    MXValueError,
    NotImplementedForSymbol,
    UnsupportedError,
)
from ..context import Context, current_context
from ..ndarray.ndarray import check_dense
from . import _internal, inference, nodes, op, serialization, tracing
from .function import ANNOTATIONS, stored_attrs

_INPUTS, _ARGUMENTS, _AUXILIARY, _OUTPUTS = range(4)
_NODE_FIELDS = {"name": "name", "op_name": "op"}
_wrap = _frontend.symbol.wrap


def _slot(of_symbols: str | None, with_scalar: str) -> Callable[[Any, Any], Any]:
    def method(self: Symbol, other: Any) -> Any:
        if of_symbols and isinstance(other, Symbol):
            return getattr(_internal, of_symbols)(self, other)
        if is_scalar(other):
            return getattr(_internal, with_scalar)(self, scalar=other)
        return NotImplemented

    return method


def _needs_values(name: str) -> Callable[..., Any]:
    def method(self: Symbol, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedForSymbol(name)

    return method


class Symbol(_frontend.symbol.SymbolBase):
    """Outputs of a graph. Make one with `sym.var`, `sym.load` or any operator."""

    __slots__ = ()
    __array_priority__ = 1000.0  # a NumPy scalar on the left leaves the arithmetic to us

    def __init__(self, handle: Any) -> None:
        # MXNet's pickles call Symbol(None), and then __setstate__.
        if handle is not None:
            raise MXTypeError("make a Symbol with sym.var, sym.load or an operator")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    # ---- Arithmetic, which does not broadcast ----

    __add__ = __radd__ = _slot("_Plus", "_PlusScalar")
    __mul__ = __rmul__ = _slot("_Mul", "_MulScalar")
    __sub__, __rsub__ = _slot("_Minus", "_MinusScalar"), _slot(None, "_RMinusScalar")
    __truediv__, __rtruediv__ = _slot("_Div", "_DivScalar"), _slot(None, "_RDivScalar")
    __mod__, __rmod__ = _slot("_Mod", "_ModScalar"), _slot(None, "_RModScalar")
    __pow__, __rpow__ = _slot("_Power", "_PowerScalar"), _slot(None, "_RPowerScalar")
    __lt__ = _slot("_lesser", "_lesser_scalar")
    __le__ = _slot("_lesser_equal", "_lesser_equal_scalar")
    __gt__ = _slot("_greater", "_greater_scalar")
    __ge__ = _slot("_greater_equal", "_greater_equal_scalar")
    __eq__ = _slot("_equal", "_equal_scalar")
    __ne__ = _slot("_not_equal", "_not_equal_scalar")
    __hash__ = object.__hash__

    def __neg__(self) -> Symbol:
        return self * -1.0

    def __abs__(self) -> Symbol:
        return op.abs(self)

    # ---- What only an array can do ----

    __bool__ = _needs_values("bool()")
    __iadd__, __isub__, __imul__, __itruediv__ = map(_needs_values, ("+=", "-=", "*=", "/="))
    asnumpy, asscalar, copy = map(_needs_values, ("asnumpy", "asscalar", "copy"))
    backward, detach = map(_needs_values, ("backward", "detach"))
    as_in_context, wait_to_read = map(_needs_values, ("as_in_context", "wait_to_read"))

    def as_nd_ndarray(self) -> Symbol:
        return self

    def as_np_ndarray(self) -> Symbol:
        refusal("as_np_ndarray", NUMPY)()

    def gradient(self, wrt: Any) -> Symbol:
        raise UnsupportedError("a gradient cannot be had as a Symbol; bind it and call backward")

    # ---- Methods whose arguments differ from their operator's. `inplace` is a hint. ----

    def flatten(self, inplace: bool = False, **kwargs: Any) -> Symbol:
        return op.flatten(self, **kwargs)

    def expand_dims(self, axis: int, inplace: bool = False, **kwargs: Any) -> Symbol:
        return op.expand_dims(self, axis=axis, **kwargs)

    def squeeze(self, axis: Any = None, inplace: bool = False, **kwargs: Any) -> Symbol:
        return op.squeeze(self, axis=axis, **kwargs)

    def reshape(self, *shape: Any, **kwargs: Any) -> Symbol:
        """See sym.Reshape. The extents may be one tuple, or separate arguments."""
        if shape:
            kwargs["shape"] = extents(shape[0] if len(shape) == 1 else shape)
        return op.reshape(self, **kwargs)

    def astype(self, dtype: Any, **kwargs: Any) -> Symbol:
        return op.cast(self, dtype=dtype, **kwargs)

    # ---- Outputs ----

    @property
    def _num_outputs(self) -> int:
        return lib.mxl_symbol_num_outputs(self.handle)

    def _outputs(self) -> list[Symbol]:
        return [self._output(i) for i in range(self._num_outputs)]

    def __len__(self) -> int:
        """The number of outputs. But see `tracing`."""
        count = self._num_outputs
        if count == 1 and tracing.state.hides_lengths:
            tracing.refuse_length(self)
        return count

    def __iter__(self) -> Iterator[Symbol]:
        return map(self._output, range(len(self)))

    def _output(self, index: int) -> Symbol:
        return _wrap(new_handle(lib.mxl_symbol_output, self.handle, index))

    def __getitem__(self, index: int | str | slice) -> Symbol:
        """One output, by position or name, or a slice of the outputs. But see `tracing`."""
        count = self._num_outputs
        if count == 1 and tracing.state.is_tracing and not isinstance(index, str):
            return tracing.index_as_array(self, index)
        if isinstance(index, str):
            names = self.list_outputs()
            if names.count(index) != 1:
                raise MXValueError(f"the symbol has {names.count(index)} outputs called {index!r}")
            index = names.index(index)
        if isinstance(index, slice):
            return Group([self._output(i) for i in range(count)[index]])
        if not hasattr(index, "__index__"):
            refuse("the index of a Symbol", "an integer, a name or a slice", index)
        if not -count <= index < count:
            raise MXIndexError(f"a symbol with {count} outputs has no output {index}")
        return self._output(int(index) % count)

    def get_internals(self) -> Symbol:
        """A group of every variable and every output inside the graph."""
        return _wrap(new_handle(lib.mxl_symbol_internals, self.handle))

    def get_children(self) -> Symbol | None:
        """A group of the inputs of the last nodes; None if there are none."""
        handle = new_handle(lib.mxl_symbol_children, self.handle)
        return _wrap(handle) if handle else None

    # ---- Composition ----

    def _substitute(self, inputs: Sequence[Symbol | None]) -> Symbol:
        """A copy of the graph with these, unless None, in the place of `list_inputs()`."""
        if len(inputs) != (count := len(self.list_inputs())):
            raise MXValueError(f"the graph takes {count} inputs, not {len(inputs)}")
        result = nodes.group([self])
        result._replace_inputs(inputs)
        return result

    def _replace_inputs(self, inputs: Sequence[Symbol | None]) -> None:
        for x in inputs:
            if x is not None and not isinstance(x, Symbol):
                refuse("an input", "a Symbol", x)
        check(lib.mxl_symbol_substitute(self.handle, handles(inputs), len(inputs)))

    def _compose(self, /, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> None:
        """As calling the symbol, but makes this object the result."""
        if args and kwargs:
            raise MXTypeError("give the inputs either by position or by name")
        names = self.list_inputs()
        inference.check_names(kwargs, names)
        if len(args) > len(names):
            raise MXValueError(f"the graph takes {len(names)} inputs, not {len(args)}")
        is_operator = self.attr("op_name") not in (None, "null")
        self._replace_inputs([*args, *map(kwargs.get, names[len(args) :])])
        if name and is_operator:
            self._set_attr(name=name)

    def __call__(self, /, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> Symbol:
        """A copy of the graph with these symbols in the place of variables, as in `net(data=x)`."""
        result = nodes.group([self])
        result._compose(*args, name=name, **kwargs)
        return result

    def __copy__(self) -> Symbol:
        return self()

    def __deepcopy__(self, memo: Any) -> Symbol:
        return self()

    def optimize_for(self, backend: str, *args: Any, **kwargs: Any) -> Symbol:
        """A copy. MXNet's back ends only tuned speed, and every graph is optimized when it runs."""
        return self()

    def get_backend_symbol(self, backend: str) -> Symbol:
        """See `optimize_for`."""
        return self()

    # ---- Structure ----

    def _graph(self) -> dict[str, Any]:
        return read_json(lib.mxl_symbol_describe, self.handle)

    def _head(self) -> dict[str, Any] | None:
        """The node that makes all the outputs, if one does."""
        return read_json(lib.mxl_symbol_head, self.handle)

    def debug_str(self) -> str:
        """A listing of the nodes."""
        return serialization.listing(self._graph())

    @property
    def name(self) -> Any:
        """The name of the last node; None for a group."""
        name = lib.mxl_symbol_name(self.handle)
        return None if name is None else name.decode()

    def __repr__(self) -> str:
        if self.name is None:
            return f"<Symbol group [{', '.join(x.name for x in self._outputs())}]>"
        return f"<Symbol {self.name}>"

    def list_inputs(self) -> list[str]:
        """The arguments and auxiliary states together, in the order that a CachedOp takes them."""
        return read_json(lib.mxl_symbol_list, self.handle, _INPUTS)

    def list_arguments(self) -> list[str]:
        return read_json(lib.mxl_symbol_list, self.handle, _ARGUMENTS)

    def list_auxiliary_states(self) -> list[str]:
        """The inputs that operators write, such as BatchNorm's moving statistics."""
        return read_json(lib.mxl_symbol_list, self.handle, _AUXILIARY)

    def list_outputs(self) -> list[str]:
        return read_json(lib.mxl_symbol_list, self.handle, _OUTPUTS)

    def list_attr(self, recursive: bool = False) -> dict[str, str]:
        """The attributes of the last node."""
        if recursive:
            raise UnsupportedError("list_attr is not recursive; use attr_dict")
        head = self._head()
        return _visible_attrs(head) if head else {}

    def attr(self, key: str) -> str | None:
        """One of `list_attr()`, or the node's "name" or "op_name"."""
        head = self._head()
        if head is None:
            return None
        attrs = _visible_attrs(head) if key in ANNOTATIONS else head["attrs"]
        if key in _NODE_FIELDS and key not in attrs:
            return head[_NODE_FIELDS[key]]
        return attrs.get(key)

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """The attributes of each node that has any, by its name."""
        result: dict[str, dict[str, str]] = {}
        for node in self._graph()["nodes"]:
            if node["attrs"]:
                result.setdefault(node["name"], {}).update(_visible_attrs(node))
        return result

    def _set_attr(self, /, **attrs: str) -> None:
        """Set attributes of the last node, in every graph that has it."""
        attribute.check_texts(attrs)
        check(lib.mxl_symbol_set_attrs(self.handle, c_attrs(stored_attrs(attrs)), len(attrs)))

    # ---- Inference ----

    def _infer(self, field: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[list[Any]]:
        """What is known of the arguments, the outputs and the auxiliary states."""
        if args and kwargs:
            raise MXValueError("give the known values either by position or by name")
        if args:
            names = self.list_arguments()
            if len(args) > len(names):
                raise MXValueError(f"the symbol has {len(names)} arguments, not {len(args)}")
            kwargs = dict(zip(names, args, strict=False))
        shapes, dtypes = (kwargs, {}) if field == "shape" else ({}, kwargs)
        inputs, outputs = inference.infer(self, shapes, dtypes)
        state_names = set(self.list_auxiliary_states())
        arguments: list[inference.Inferred] = []
        states: list[inference.Inferred] = []
        for name, found in inputs:
            (states if name in state_names else arguments).append(found)
        return [arguments, outputs, states]

    def _infer_outputs(self, inputs: Sequence[Any]) -> list[inference.Inferred]:
        return inference.infer_by_position(self, [(x.shape, x.dtype) for x in inputs])[1]

    _complete_inputs = inference.complete_inputs

    def _all_or_nothing(self, field: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        arguments, outputs, states = self._infer(field, args, kwargs)
        value, is_known = attrgetter(field), attrgetter("has_shape" if field == "shape" else field)
        if all(map(is_known, arguments + outputs + states)):
            return [*map(value, arguments)], [*map(value, outputs)], [*map(value, states)]
        named = zip(self.list_arguments(), arguments, strict=True)
        missing = ", ".join(name for name, x in named if not is_known(x)) or "the outputs"
        warnings.warn(f"cannot infer the {field}s of {missing}", stacklevel=3)
        return None, None, None

    def infer_shape_partial(self, /, *args: Any, **kwargs: Any) -> Any:
        """As `infer_shape`, with 0 for each unknown extent and () for an unknown rank."""
        return tuple([x.shape for x in part] for part in self._infer("shape", args, kwargs))

    def infer_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        """The shapes of the arguments, outputs and auxiliary states, from those of some inputs.

        If they do not all follow, it warns and returns three times None.
        """
        return self._all_or_nothing("shape", args, kwargs)

    def infer_type_partial(self, /, *args: Any, **kwargs: Any) -> Any:
        """As `infer_type`, with None for each unknown dtype."""
        return tuple([x.dtype for x in part] for part in self._infer("dtype", args, kwargs))

    def infer_type(self, /, *args: Any, **kwargs: Any) -> Any:
        """As `infer_shape`, for dtypes."""
        return self._all_or_nothing("dtype", args, kwargs)

    # ---- Running ----

    def bind(
        self,
        ctx: Context,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        group2ctx: Any = None,
        shared_exec: Any = None,
    ) -> executor.Executor:
        """An Executor on these arrays, each set given as a list or as a dict by name.

        `group2ctx` and `shared_exec` only placed MXNet's working memory, and have no effect.
        """
        return executor.Executor(self, ctx, args, args_grad, grad_req, aux_states)

    def simple_bind(
        self,
        ctx: Context,
        grad_req: Any = "write",
        type_dict: Any = None,
        stype_dict: Any = None,
        group2ctx: Any = None,
        shared_arg_names: Any = None,
        shared_exec: Any = None,
        shared_buffer: Any = None,
        **kwargs: Any,
    ) -> executor.Executor:
        """An Executor on new arrays of zeros, whose shapes follow from those given by name.

        The arguments in `shared_arg_names`, and the auxiliary states, are those of `shared_exec`.
        Other arrays use the memory in the dict `shared_buffer` if it is large enough, and else are
        put there. A variable with a `ctx_group` goes to that entry of `group2ctx`.
        """
        for stype in (stype_dict or {}).values():
            check_dense(stype)
        # Programs bind a part of a net with the inputs of the whole, which MXNet lets pass.
        names = set(self.list_inputs())
        if unused := (kwargs.keys() | (type_dict or {}).keys()) - names:
            warnings.warn(f"the symbol has no input {', '.join(sorted(unused))}", stacklevel=2)
        shapes, dtypes = ({k: x[k] for k in x if k in names} for x in (kwargs, type_dict or {}))
        types = inference.complete_inputs(self, shapes, dtypes)
        contexts = group2ctx and {
            name: group2ctx.get(attrs.get("ctx_group"), ctx)
            for name, attrs in self.attr_dict().items()
        }
        sharing = shared_arg_names or (), shared_exec, shared_buffer
        return executor.allocate(self, ctx, types, grad_req, *sharing, contexts)

    def eval(self, ctx: Context | None = None, **kwargs: Any) -> list[Any]:
        """The outputs for the arguments given by name."""
        return self.bind(ctx or current_context(), kwargs).forward()

    # ---- Saving ----

    def tojson(self, remove_amp_cast: bool = True) -> str:
        """The text of a graph file, by default without the casts of mixed precision."""
        return serialization.to_json(self._graph(), remove_amp_cast)

    def save(self, fname: Path, remove_amp_cast: bool = True) -> None:
        with atomic_write(fname) as file:
            file.write(self.tojson(remove_amp_cast).encode())

    def __reduce__(self) -> tuple[Any, ...]:
        return serialization.load_json, (self.tojson(remove_amp_cast=False),)

    def __setstate__(self, state: Mapping[str, str]) -> None:
        self._swap(serialization.load_json(state["handle"]))


def _visible_attrs(node: Mapping[str, Any]) -> dict[str, str]:
    attrs = node["attrs"]
    return attrs | {key: attrs[f"__{key}__"] for key in ANNOTATIONS if f"__{key}__" in attrs}


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: Any = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: Any = None,
    init: Any = None,
    stype: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """An input of a graph. Other keywords must be called __x__, and are stored as attributes."""
    if not isinstance(name, str):
        refuse("the name of a variable", "a string", name)
    check_dense(stype)
    if attr:
        attribute.check_texts(attr)
    for key in kwargs:
        if not (key.startswith("__") and key.endswith("__")):
            raise MXValueError(f"an extra attribute must be called __{key}__, not {key}")
    declared = {
        "__shape__": None if shape is None else extents(shape),
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": None if dtype is None else dtype_code(dtype),
        "__storage_type__": None if stype is None else 0,
        "__init__": init if init is None or isinstance(init, str) else init.dumps(),
    }
    given = {key: value for key, value in declared.items() if value is not None}
    return nodes.variable(name, stored_attrs(attribute.scoped(attr)) | given | kwargs)


Variable = var


def Group(symbols: Sequence[Symbol]) -> Symbol:
    """One symbol with the outputs of all these."""
    symbols = list(symbols)
    if not symbols:
        raise MXTypeError("a group needs at least one symbol")
    for x in symbols:
        if not isinstance(x, Symbol):
            refuse("each member of a group", "a Symbol", x)
    return nodes.group(symbols)


for _name in _fluent.METHODS:
    if _name not in vars(Symbol):
        setattr(Symbol, _name, getattr(op, _name))
_frontend.symbol.set_symbol_class(Symbol)
