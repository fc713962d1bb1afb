"""Helpers that programs import from MXNet to write iterators of their own."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import ndarray as nd
from ..base import MXAssertionError
from .io import _is_hdf5, _named_arrays

Named = list[tuple[str, Any]]


def _init_data(data: Any, allow_empty: bool, default_name: str) -> Named:
    """An array, or a list or dict of arrays, as pairs of a name and an array."""
    named = _named_arrays(data, default_name)
    if not named and not allow_empty:
        raise MXAssertionError(f"{default_name} needs at least one array")
    return named


def _has_instance(data: Named, dtype: type) -> bool:
    return any(isinstance(x, dtype) for _, x in data)


def _getdata_by_idx(data: Named, idx: Any) -> Named:
    """These rows of each array. HDF5 datasets stay as they are."""
    rows = nd.array(idx, dtype=np.int64)
    return [(name, x if _is_hdf5(x) else x.take(rows)) for name, x in data]
