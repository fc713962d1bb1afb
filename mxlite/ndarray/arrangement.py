"""Functions that rearrange arrays by calling an operator with other arguments than its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._arguments import extents
from .._fluent import split_attributes
from ..base import MXValueError
from . import _internal, op

if TYPE_CHECKING:
    from .ndarray import NDArray

__all__ = ["concatenate", "moveaxis", "onehot_encode", "split_v2"]


def checked_axes(axes: Any, rank: int) -> list[int]:
    """One axis or several different ones, counted from the start."""
    given = extents(axes)
    if not all(-rank <= axis < rank for axis in given):
        raise MXValueError(f"axis {axes} is out of range for {rank} axes")
    result = [axis % rank for axis in given]
    if len(set(result)) < len(result):
        raise MXValueError(f"an axis is repeated in {axes}")
    return result


def moveaxis(tensor: NDArray, source: Any, destination: Any) -> NDArray:
    """Move one axis or several to new places. The others keep their order."""
    sources, places = checked_axes(source, tensor.ndim), checked_axes(destination, tensor.ndim)
    if len(sources) != len(places):
        raise MXValueError(f"source {source} and destination {destination} differ in length")
    moved = dict(zip(places, sources, strict=True))
    others = (axis for axis in range(tensor.ndim) if axis not in sources)
    order = tuple(moved[i] if i in moved else next(others) for i in range(tensor.ndim))
    return op.transpose(tensor, axes=order)


def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """Join a list of arrays along an axis. Without `always_copy`, a single one is not copied."""
    return arrays[0] if len(arrays) == 1 and not always_copy else op.concat(*arrays, dim=axis)


def split_v2(
    ary: NDArray, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False
) -> Any:
    """Split an axis into a number of equal parts, or before each of a tuple of positions."""
    attributes = split_attributes(indices_or_sections, axis, squeeze_axis)
    if attributes["sections"]:
        return op.split(
            ary, num_outputs=attributes["sections"], axis=axis, squeeze_axis=squeeze_axis
        )
    return _internal._split_v2(ary, **attributes)


def onehot_encode(indices: NDArray, out: NDArray) -> NDArray:
    """Overwrite each row of `out` with zeros, and a one at that row's index."""
    return _internal._onehot_encode(indices, out, out=out)
