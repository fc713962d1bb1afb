"""MXNet's sparse arrays are not supported. Their names can be imported, and raise when called."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from ..base import UnsupportedError
from . import op
from .ndarray import NDArray

_FUNCTIONS = (
    *("add", "subtract", "multiply", "divide", "array", "empty", "zeros"),
    *("csr_matrix", "row_sparse_array", "adagrad_update", "cast_storage", "retain"),
)


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise UnsupportedError("sparse arrays are not supported; use dense ones, from mx.nd")


class BaseSparseNDArray(NDArray):
    """No array is an instance of this."""

    __slots__ = ()
    __init__ = _refuse


class CSRNDArray(BaseSparseNDArray):
    __slots__ = ()


class RowSparseNDArray(BaseSparseNDArray):
    __slots__ = ()


def __getattr__(name: str) -> Callable[..., NoReturn]:
    if name in _FUNCTIONS or (not name.startswith("_") and hasattr(op, name)):
        return _refuse
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
