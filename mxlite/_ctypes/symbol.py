"""Symbol handles, through ctypes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from ctypes import c_char_p
from types import MethodType
from typing import TYPE_CHECKING, Any

from .._arguments import c_text, refuse
from .._library import HandleOwner, c_attrs, handles, lib, new_handle

if TYPE_CHECKING:
    from ..symbol import Symbol

_symbol_class: Any = None


class SymbolBase(HandleOwner):
    """Owns an mxl_symbol."""

    __slots__ = ("_handle",)
    _handle: int

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        symbol = super().__new__(cls)
        symbol._handle, symbol._free = 0, MethodType(lib.mxl_symbol_free, 0)
        return symbol

    @property
    def handle(self) -> int:
        return self._handle

    def _swap(self, other: SymbolBase) -> None:
        self._handle, other._handle = other._handle, self._handle
        self._free, other._free = other._free, self._free


def set_symbol_class(cls: type) -> None:
    """Name the subclass of SymbolBase that results are made of."""
    global _symbol_class
    _symbol_class = cls


def wrap(handle: int) -> Symbol:
    """A symbol that owns this handle."""
    symbol = object.__new__(_symbol_class)
    symbol._handle, symbol._free = handle, MethodType(lib.mxl_symbol_free, handle)
    return symbol


def compose(
    record: int, name: str, attrs: Mapping[str, Any], inputs: Sequence[tuple[str | None, Any]]
) -> Symbol:
    """Apply an operator to symbols, each with its input's name or with None to go by position."""
    for key, x in inputs:
        if not isinstance(x, SymbolBase):
            refuse(key or "an input", "a Symbol", x)
    keys = (c_char_p * len(inputs))(*[None if key is None else c_text(key) for key, _ in inputs])
    symbols = handles([x for _, x in inputs])
    given = record, c_text(name), c_attrs(attrs), len(attrs), symbols, keys, len(inputs)
    return wrap(new_handle(lib.mxl_symbol_compose, *given))
