"""Functions that make arrays. The context defaults to the current one, the dtype to float32."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _frontend
from ..context import Context, current_context
from . import _internal
from .ndarray import NDArray, check_dense

__all__ = ["array", "empty", "full", "ones", "zeros"]

_from_numpy = _frontend.ndarray.from_numpy
_FLOAT32 = np.dtype(np.float32)


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """A copy of anything that NumPy can make an array of. Only an NDArray keeps its own dtype."""
    if ctx is None:
        ctx = current_context()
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
    """An array with `val` throughout."""
    dtype = out.dtype if dtype is None and out is not None else dtype
    return _internal._full(shape=shape, value=val, out=out, **_placement(ctx, dtype))


def _placement(ctx: Context | None, dtype: Any) -> dict[str, Any]:
    return {
        "ctx": str(current_context() if ctx is None else ctx),
        "dtype": "float32" if dtype is None else dtype if type(dtype) is str else np.dtype(dtype),
    }
