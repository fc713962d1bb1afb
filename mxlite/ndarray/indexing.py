"""Advanced indexing: keys that hold lists or arrays.

The rules are NumPy's. As in MXNet, positions may also be floats, which are truncated, and a Python
bool is the position 0 or 1. This module takes the key apart; the library does the rest.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _frontend
from .._arguments import assigned_values, basic_index
from .._cached_op import CachedOp
from ..base import MXIndexError, MXValueError

if TYPE_CHECKING:
    from .ndarray import NDArray

_Array = _frontend.ndarray.NDArrayBase
_from_numpy = _frontend.ndarray.from_numpy
_WHOLE = slice(None)
_LARGEST = 2**63 - 1


def get_item(x: NDArray, key: Any) -> NDArray:
    if isinstance(key, _Array) and key.dtype is not np.bool_:
        return _GET_ROWS(x, key)
    basic, arrays, axes, place = _take_apart(key, x.shape)
    if not arrays:
        return x[basic]
    return _operator("_getitem", 1, _fields(basic), axes, place)(x, *arrays)


def set_item(x: NDArray, key: Any, value: Any) -> None:
    basic, arrays, axes, place = _take_apart(key, x.shape)
    if not arrays:
        x[basic] = value
        return
    if not isinstance(value, _Array):
        value = _from_numpy(assigned_values(value, x.dtype))
    # Positions have no gradient, so they must not put x on the tape.
    arrays = [positions.detach() for positions in arrays]
    write = _operator("_setitem", 2, _fields(basic), axes, place)
    write(x, value.astype(x.dtype, copy=False), *arrays, out=x)


@lru_cache(maxsize=256)
def _operator(
    name: str, operands: int, basic: tuple[int, ...], axes: tuple[int, ...], place: int
) -> CachedOp:
    return CachedOp(name, operands + len(axes), basic=basic, axes=axes, place=place)


_GET_ROWS = _operator("_getitem", 1, (), (0,), 0)


def _fields(basic: tuple[Any, ...]) -> tuple[int, ...]:
    return tuple(memoryview(basic_index(basic) or b"").cast("q"))


def _plain(item: Any) -> Any:
    """An item of a basic index, an NDArray of positions, or a NumPy mask."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, _Array):
        return item.asnumpy() if item.dtype is np.bool_ else item
    if isinstance(item, (int, np.integer)):
        return int(item)
    if not isinstance(item, (list, tuple, range, np.ndarray, np.bool_)):
        raise MXValueError(f"an array cannot be indexed by {item!r}, a {type(item).__name__}")
    try:
        values = np.asarray(item)
    except ValueError:
        raise MXValueError("the nested lists of an index differ in length") from None
    if values.dtype.kind == "b":
        return values
    if values.dtype.kind not in "iuf":
        raise MXIndexError(f"positions must be numbers of at most 64 bits, not {values.dtype}")
    if values.dtype.kind == "f" and not (np.abs(values) < np.float64(_LARGEST)).all():
        raise MXIndexError("a position is NaN, or too large for any array")
    if values.dtype == np.uint64:
        values = values.clip(max=np.uint64(_LARGEST))
    return _from_numpy(values.astype(np.int64, copy=False)) if values.ndim else int(values)


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if isinstance(item, np.ndarray) else 1


def _take_apart(
    key: Any, shape: tuple[int, ...]
) -> tuple[tuple[Any, ...], list[Any], tuple[int, ...], int]:
    """The key with whole slices for its arrays; those arrays; and `_getitem`'s axes and place."""
    items = [_plain(item) for item in (key if isinstance(key, tuple) else (key,))]
    skipped = len(shape) - sum(map(_axes_used, items))
    if skipped < 0:
        raise MXIndexError(f"an array of shape {shape} cannot take {len(shape) - skipped} indices")
    basic: list[Any] = []
    arrays: list[Any] = []
    axes: list[int] = []
    kept = 0  # axes of the result so far, other than those of the arrays
    used = 0  # axes of the source so far
    runs: list[int] = []  # for each run of arrays and integers, how many kept axes precede it
    in_run = False
    for item in items:
        selects = isinstance(item, (int, np.ndarray, _Array))
        if selects and not in_run:
            runs.append(kept)
        in_run = selects
        if isinstance(item, (np.ndarray, _Array)):
            for positions in _positions(item, shape[used:]):
                basic.append(_WHOLE if item.ndim or isinstance(item, _Array) else None)
                axes.append(kept + len(arrays))
                arrays.append(positions)
        else:
            basic.append(item)
            kept += skipped if item is Ellipsis else not selects
        used += skipped if item is Ellipsis else _axes_used(item)
    return tuple(basic), arrays, tuple(axes), runs[0] if len(runs) == 1 else 0


def _positions(item: Any, remaining_shape: tuple[int, ...]) -> list[Any]:
    """An array of positions for each axis that an array or a mask indexes."""
    if isinstance(item, _Array):
        return [item]
    extents = remaining_shape[: item.ndim]
    if item.shape != extents:
        raise MXIndexError(f"a mask of shape {item.shape} cannot index axes of shape {extents}")
    return [_from_numpy(positions) for positions in np.atleast_1d(item).nonzero()]
