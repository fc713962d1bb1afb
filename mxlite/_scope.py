"""Objects that are in force, for one thread, inside a `with` block."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

_Scope = TypeVar("_Scope", bound="Scope")


class Stack(threading.local):
    """A thread's open scopes of one kind, the innermost last."""

    def __init__(self, make_default: Callable[[], Any] = lambda: None) -> None:
        self.scopes: list[Any] = []
        self._make_default = make_default
        self._default: Any = None

    @property
    def value(self) -> Any:
        """The scope in force. Setting it lasts until the innermost block ends."""
        if self.scopes:
            return self.scopes[-1]
        if self._default is None:
            self._default = self._make_default()
        return self._default

    @value.setter
    def value(self, scope: Any) -> None:
        self.scopes[-1:] = [scope]


class ScopeType(type):
    """Gives a class the assignable property `current`, which contexts call `default_ctx`."""

    _stack: Stack

    @property
    def current(cls) -> Any:
        return cls._stack.value

    @current.setter
    def current(cls, scope: Any) -> None:
        cls._stack.value = scope

    default_ctx = current


class Scope(metaclass=ScopeType):
    """Each direct subclass sets its own `_stack`."""

    _stack: Stack

    def __enter__(self: _Scope) -> _Scope:
        self._stack.scopes.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.scopes.pop()
