"""Shape and type inference. As in MXNet, 0 is an unknown extent, () an unknown rank."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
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


_TYPE = struct.Struct(f"2i{MAX_RANK}q")  # an mxl_type; reading them all at once is quicker
_UNKNOWN = _TYPE.pack(-1, -1, *[0] * MAX_RANK)
_DTYPES_OR_NONE = (*DTYPES, None)


def infer_by_position(
    symbol: Symbol, given: Sequence[tuple[Any, Any]]
) -> tuple[list[Inferred], list[Inferred]]:
    """What follows for the inputs and the outputs from each input's shape and dtype, or None."""
    inputs = (Type * len(given)).from_buffer_copy(_UNKNOWN * len(given))
    outputs = (Type * symbol._num_outputs)()
    for i, (shape, dtype) in enumerate(given):
        if dtype is not None:
            inputs[i].dtype = dtype_code(dtype)
        if shape is not None:
            inputs[i].extents = [extent or -1 for extent in extents(shape)]
    check(lib.mxl_symbol_infer(symbol.handle, inputs, len(inputs), outputs, len(outputs)))
    return [*map(_read, _TYPE.iter_unpack(inputs))], [*map(_read, _TYPE.iter_unpack(outputs))]


def infer(
    symbol: Symbol, shapes: Mapping[str, Any], dtypes: Mapping[str, Any]
) -> tuple[list[tuple[str, Inferred]], list[Inferred]]:
    """What follows for each of `symbol.list_inputs()`, and for each output."""
    names = symbol.list_inputs()
    check_names({*shapes, *dtypes}, names)
    inputs, outputs = infer_by_position(symbol, [(shapes.get(x), dtypes.get(x)) for x in names])
    return list(zip(names, inputs, strict=True)), outputs


def check_names(given: Iterable[str], inputs: Sequence[str]) -> None:
    if unknown := set(given).difference(inputs):
        raise MXValueError(
            f"the symbol has no input called {', '.join(sorted(unknown))}; "
            f"its inputs are {', '.join(inputs)}"
        )


@lru_cache(maxsize=1024)  # most values of a graph share a few types
def _read(fields: tuple[int, ...]) -> Inferred:
    shape = fields[2 : 2 + fields[1]]
    is_known = bool(shape) and -1 not in shape
    return Inferred(tuple(max(extent, 0) for extent in shape), _DTYPES_OR_NONE[fields[0]], is_known)


def complete_inputs(
    symbol: Symbol,
    shapes: Mapping[str, Any],
    dtypes: Mapping[str, Any],
    bound: Mapping[str, Any] | None = None,
) -> dict[str, Inferred]:
    """The type of every input.

    A shape that does not follow from the others is that of the array in `bound`, and such a dtype
    is float32.
    """

    def solve() -> dict[str, Inferred]:
        found = infer(symbol, shapes, dtypes)[0]
        # Of variables with the same name, one whose shape follows speaks for all.
        return dict(found) | {name: x for name, x in found if x.has_shape}

    inputs = solve()
    if kept := {name: x.shape for name, x in (bound or {}).items() if not inputs[name].has_shape}:
        shapes = {**kept, **shapes}
        inputs = solve()
    if missing := [name for name, found in inputs.items() if not found.has_shape]:
        raise MXValueError(f"cannot infer the shapes of {', '.join(missing)}; give them too")
    # Inputs with a given shape are the data, whose default goes first; the weights follow from it.
    for names in shapes, inputs:
        if defaults := {name: DTYPES[0] for name in names if inputs[name].dtype is None}:
            dtypes = {**dtypes, **defaults}
            inputs = solve()
    return inputs
