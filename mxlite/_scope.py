"""Objects that are in force, for one thread, inside a `with` block."""

from __future__ import annotations

import threading
from typing import Any, TypeVar

_Scope = TypeVar("_Scope", bound="Scope")


class Stack(threading.local):
    """A thread's open scopes of one kind, the innermost last."""

    def __init__(self) -> None:
        self.scopes: list[Any] = []


class Scope:
    """Each direct subclass sets its own `_stack`."""

    _stack: Stack

    def __enter__(self: _Scope) -> _Scope:
        self._stack.scopes.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.scopes.pop()
