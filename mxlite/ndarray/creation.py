"""Functions that make arrays. The context defaults to the current one, the dtype to float32."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _frontend
from ..base import MXValueError, integer_types, numeric_types
from ..context import Context, current_context
from . import _internal
from .ndarray import NDArray, check_dense

__all__ = ["arange", "array", "empty", "eye", "full", "histogram", "linspace", "ones", "zeros"]

_from_numpy = _frontend.ndarray.from_numpy
_FLOAT32, _NumpyArray = np.dtype(np.float32), np.ndarray


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """A copy of anything that NumPy can make an array of. Only an NDArray keeps its own dtype."""
    if ctx is None:
        ctx = current_context()
    if type(source_array) is _NumpyArray and dtype is None and source_array.dtype is _FLOAT32:
        return _from_numpy(source_array, ctx.device_typeid, ctx.device_id)
    if isinstance(source_array, NDArray):
        return _internal._copyto(source_array, ctx=ctx, dtype=dtype)
    values = np.asarray(source_array, _FLOAT32 if dtype is None else dtype)
    return _from_numpy(values, ctx.device_typeid, ctx.device_id)


def zeros(
    shape: Any, ctx: Context | None = None, dtype: Any = None, stype: Any = None, **kwargs: Any
) -> NDArray:
    check_dense(stype)
    return _internal._zeros(shape=shape, **_placement(ctx, dtype), **kwargs)


empty = zeros


def ones(shape: Any, ctx: Context | None = None, dtype: Any = None, **kwargs: Any) -> NDArray:
    return _internal._ones(shape=shape, **_placement(ctx, dtype), **kwargs)


def full(
    shape: Any, val: Any, ctx: Context | None = None, dtype: Any = None, out: NDArray | None = None
) -> NDArray:
    """An array with `val` throughout. An array is broadcast."""
    dtype = out.dtype if dtype is None and out is not None else dtype
    if isinstance(val, numeric_types):
        return _internal._full(shape=shape, value=val, out=out, **_placement(ctx, dtype))
    result = zeros(shape, ctx, dtype) if out is None else out
    result[:] = val
    return result


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool | None = None,
    ctx: Context | None = None,
    dtype: Any = None,
) -> NDArray:
    """Values from `start` up to `stop`, or from 0 up to `start`, each `repeat` times."""
    return _internal._arange(
        start=start,
        stop=stop,
        step=step,
        repeat=repeat,
        infer_range=infer_range,
        **_placement(ctx, dtype),
    )


def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Context | None = None,
    dtype: Any = None,
) -> NDArray:
    """`num` evenly spaced values."""
    return _internal._linspace(
        start=start, stop=stop, num=num, endpoint=endpoint, **_placement(ctx, dtype)
    )


def eye(
    N: int, M: int = 0, k: int = 0, ctx: Context | None = None, dtype: Any = None, **kwargs: Any
) -> NDArray:
    """An N by M matrix, square by default, with ones on the k-th diagonal above the main one."""
    return _internal._eye(N=N, M=M, k=k, **_placement(ctx, dtype), **kwargs)


def histogram(a: NDArray, bins: Any = 10, range: Any = None) -> Any:
    """The counts and the edges, for a number of equal bins or an array of edges.

    Without a range, equal bins span the data, and the counts are float32 instead of int64.
    """
    if isinstance(bins, NDArray):
        return _internal._histogram(a, bins)
    if not isinstance(bins, integer_types):
        raise MXValueError(f"bins must be an integer or an NDArray, not {type(bins).__name__}")
    if range is not None:
        return _internal._histogram(a, bin_cnt=bins, range=range)
    counts, edges = np.histogram(a.asnumpy(), bins)
    return array(counts, a.context), array(edges, a.context)


def _placement(ctx: Context | None, dtype: Any) -> dict[str, Any]:
    return {
        "ctx": str(current_context() if ctx is None else ctx),
        "dtype": "float32" if dtype is None else dtype if type(dtype) is str else np.dtype(dtype),
    }
