"""CachedOp, which serves arrays and symbols alike."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

from . import _frontend
from ._arguments import attribute_text, refuse
from ._library import c_attrs, lib, new_handle
from ._records import find_record
from .base import MXTypeError, MXValueError

# MXNet's graph flags only tuned its speed; a plan needs none of them.
_TUNING_FLAGS = (
    *("static_alloc", "static_shape", "inline_limit", "forward_bulk_size", "backward_bulk_size"),
    *("data_indices", "param_indices", "is_dynamic"),
)


class CachedOp(_frontend.ndarray.CachedOpBase):
    """An operator with its attributes parsed once, or a whole graph.

    `CachedOp("Convolution", 3, kernel=(3, 3), num_filter=10)` takes an operator's name, its number
    of inputs and its attributes. `CachedOp(symbol, flags=())` takes a graph, whose inputs are then
    given in the order of `symbol.list_inputs()`. Run either with `nd.invoke`, or by calling it.

    `op` is the operator's name, or None for a graph.
    """

    __slots__ = ("_definition", "op")

    def __init__(self, source: Any, /, *args: Any, **attrs: Any) -> None:
        if isinstance(source, _frontend.symbol.SymbolBase):
            _check_flags(*args, **attrs)
            self._adopt(new_handle(lib.mxl_op_from_symbol, source.handle))
            self.op: str | None = None
            self._definition: tuple[Any, ...] = (source, 0, {})
            return
        if not isinstance(source, str):
            refuse("the first argument of CachedOp", "an operator's name or a Symbol", source)
        if len(args) != 1 or not hasattr(args[0], "__index__"):
            raise MXTypeError("CachedOp needs the number of inputs after the operator's name")
        count = max(-1, min(operator.index(args[0]), 2**31 - 1))
        attrs = {key: attribute_text(value) for key, value in attrs.items()}
        record = find_record(source).handle
        self._adopt(new_handle(lib.mxl_op_create, record, count, c_attrs(attrs), len(attrs)))
        self.op = source
        self._definition = (source, count, attrs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, self._definition


def _rebuild(source: Any, num_inputs: int, attrs: dict[str, str]) -> CachedOp:
    return CachedOp(source, num_inputs, **attrs) if isinstance(source, str) else CachedOp(source)


def _check_flags(flags: Iterable[tuple[str, Any]] = (), thread_safe: bool = False) -> None:
    """Every CachedOp is thread-safe."""
    for key in dict(flags):
        if key not in _TUNING_FLAGS:
            raise MXValueError(
                f"there is no flag {key!r}; the flags are {', '.join(_TUNING_FLAGS)}"
            )
