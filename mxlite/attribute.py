"""Attributes for all the symbols made in a block."""

from __future__ import annotations

from collections.abc import Mapping

from ._scope import Scope, Stack
from .base import MXValueError


class AttrScope(Scope):
    """Gives its keywords, and those of the scopes around it, to each symbol made inside."""

    _stack = Stack()

    def __init__(self, **attrs: str) -> None:
        for key, value in attrs.items():
            if not isinstance(value, str):
                raise MXValueError(f"the attribute {key} must be a string, not {value!r}")
        self._attrs = attrs

    def get(self, attr: Mapping[str, str] | None) -> dict[str, str]:
        """The attributes of this scope, overridden by `attr`."""
        return {**self._attrs, **(attr or {})}


def scoped(attr: Mapping[str, str] | None) -> dict[str, str]:
    """The attributes of all open scopes, overridden by `attr`."""
    result = dict(attr or {})
    for scope in reversed(AttrScope._stack.scopes):
        result = scope.get(result)
    return result
