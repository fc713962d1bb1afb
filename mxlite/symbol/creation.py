"""Symbols that make arrays. An extent of 0 is inferred from how the result is used."""

from __future__ import annotations

from typing import Any

from ..base import MXValueError, integer_types
from . import _internal
from .symbol import Symbol

__all__ = ["arange", "eye", "full", "histogram", "linspace", "ones", "zeros"]


def zeros(shape: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    return _internal._zeros(shape=shape, dtype=dtype or "float32", **kwargs)


def ones(shape: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    return _internal._ones(shape=shape, dtype=dtype or "float32", **kwargs)


def full(shape: Any, val: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    return _internal._full(shape=shape, value=val, dtype=dtype or "float32", **kwargs)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    name: str | None = None,
    dtype: Any = None,
) -> Symbol:
    """As nd.arange. With `infer_range` and no `stop`, the length is inferred."""
    return _internal._arange(
        start=start,
        stop=stop,
        step=step,
        repeat=repeat,
        infer_range=infer_range,
        name=name,
        dtype=dtype or "float32",
    )


def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    name: str | None = None,
    dtype: Any = None,
) -> Symbol:
    return _internal._linspace(
        start=start, stop=stop, num=num, endpoint=endpoint, name=name, dtype=dtype or "float32"
    )


def eye(N: int, M: int = 0, k: int = 0, dtype: Any = None, **kwargs: Any) -> Symbol:
    return _internal._eye(N=N, M=M, k=k, dtype=dtype or "float32", **kwargs)


def histogram(a: Symbol, bins: Any = 10, range: Any = None, **kwargs: Any) -> Symbol:
    """The counts and the edges, for a symbol of edges or a number of equal bins over a range."""
    if isinstance(bins, Symbol):
        return _internal._histogram(a, bins, **kwargs)
    if not isinstance(bins, integer_types) or range is None:
        raise MXValueError("bins must be a Symbol, or an integer together with a range")
    return _internal._histogram(a, bin_cnt=bins, range=range, **kwargs)
