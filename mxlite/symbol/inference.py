"""Shape and type inference. As in MXNet, 0 is an unknown extent, () an unknown rank."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from .._arguments import DTYPES, dtype_code, extents
from .._library import MAX_RANK, Type, check, lib
from ..base import MXValueError

if TYPE_CHECKING:
    from .symbol import Symbol


class Inferred(NamedTuple):
    shape: tuple[int, ...]
    dtype: Any  # None if unknown
    has_shape: bool


def infer(
    symbol: Symbol, shapes: Mapping[str, Any], dtypes: Mapping[str, Any]
) -> tuple[list[tuple[str, Inferred]], list[Inferred]]:
    """What follows for each of `symbol.list_inputs()`, and for each output."""
    names = symbol.list_inputs()
    if unknown := (shapes.keys() | dtypes.keys()) - set(names):
        raise MXValueError(
            f"the symbol has no input called {', '.join(sorted(unknown))}; "
            f"its inputs are {', '.join(names)}"
        )
    inputs, outputs = (Type * len(names))(), (Type * len(symbol))()
    for name, given in zip(names, inputs, strict=True):
        given.dtype = -1 if dtypes.get(name) is None else dtype_code(dtypes[name])
        shape = () if shapes.get(name) is None else extents(shapes[name])
        given.rank = len(shape) or -1
        for axis, extent in enumerate(shape[:MAX_RANK]):
            given.shape[axis] = extent or -1
    check(lib.mxl_symbol_infer(symbol.handle, inputs, len(inputs), outputs, len(outputs)))
    return list(zip(names, map(_read, inputs), strict=True)), list(map(_read, outputs))


def _read(found: Type) -> Inferred:
    shape = found.shape[: max(found.rank, 0)]
    return Inferred(
        tuple([max(extent, 0) for extent in shape]),
        DTYPES[found.dtype] if found.dtype >= 0 else None,
        found.rank >= 0 and -1 not in shape,
    )


def complete_inputs(
    symbol: Symbol, shapes: Mapping[str, Any], dtypes: Mapping[str, Any]
) -> dict[str, Inferred]:
    """The type of every input. A dtype that does not follow from the others is float32."""
    inputs = dict(infer(symbol, shapes, dtypes)[0])
    if missing := [name for name, found in inputs.items() if not found.has_shape]:
        raise MXValueError(f"cannot infer the shapes of {', '.join(missing)}; give them too")
    # Inputs with a given shape are the data, whose default goes first; the weights follow from it.
    for names in shapes, inputs:
        if defaults := {name: DTYPES[0] for name in names if inputs[name].dtype is None}:
            dtypes = {**dtypes, **defaults}
            inputs = dict(infer(symbol, shapes, dtypes)[0])
    return inputs
