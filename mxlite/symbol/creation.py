"""Symbols that make arrays. An extent of 0 is inferred from how the result is used."""

from __future__ import annotations

from typing import Any

from . import _internal
from .symbol import Symbol

__all__ = ["full", "ones", "zeros"]


def zeros(shape: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    return _internal._zeros(shape=shape, dtype=dtype or "float32", **kwargs)


def ones(shape: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    return _internal._ones(shape=shape, dtype=dtype or "float32", **kwargs)


def full(shape: Any, val: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    return _internal._full(shape=shape, value=val, dtype=dtype or "float32", **kwargs)
