"""Attributes for all the symbols made in a block."""

from __future__ import annotations

from collections.abc import Mapping

from ._scope import Scope, Stack
from .base import MXValueError


class AttrScope(Scope):
    """Gives its keywords, and those of the scopes around it, to each symbol made inside."""

    _stack = _current = Stack(lambda: AttrScope())

    def __init__(self, /, **attrs: str) -> None:
        check_texts(attrs)
        self._attr = attrs

    def get(self, attr: Mapping[str, str] | None) -> dict[str, str]:
        """The attributes of this scope, overridden by `attr`."""
        return {**self._attr, **(attr or {})}

    def __enter__(self) -> AttrScope:
        merged = AttrScope(**scoped(self._attr))
        self._stack.scopes.append(merged)
        return merged


def check_texts(attrs: Mapping[str, str]) -> None:
    for key, value in attrs.items():
        if not isinstance(value, str):
            raise MXValueError(f"the attribute {key} must be a string, not {value!r}")


def scoped(attr: Mapping[str, str] | None) -> dict[str, str]:
    """The attributes of all open scopes, overridden by `attr`."""
    return AttrScope._stack.value.get(attr)
