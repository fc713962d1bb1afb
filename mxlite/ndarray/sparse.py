"""Sparse arrays are not supported. The operators that also take dense arrays do so here too."""

from __future__ import annotations

from typing import Any

from .._unsupported import SPARSE, stand_in
from . import op

_NAMES = (
    *("BaseSparseNDArray", "CSRNDArray", "RowSparseNDArray", "adagrad_update"),
    *("add", "subtract", "multiply", "divide", "array", "empty", "zeros"),
    *("csr_matrix", "row_sparse_array", "retain"),
)


def _find(operators: Any, name: str) -> Any:
    if name in _NAMES:
        return stand_in(f"sparse.{name}", SPARSE)
    if name.startswith("_") or not hasattr(operators, name):
        raise AttributeError(f"module 'sparse' has no attribute {name!r}")
    return getattr(operators, name)


def __getattr__(name: str) -> Any:
    return _find(op, name)
