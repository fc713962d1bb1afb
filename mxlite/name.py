"""Names for symbols that are not given one."""

from __future__ import annotations

from collections import Counter

from ._scope import Scope, Stack


class NameManager(Scope):
    """Numbers the symbols of each operator, as in convolution0, convolution1."""

    _stack = _current = Stack(lambda: NameManager())

    def __init__(self) -> None:
        self._counter: Counter[str] = Counter()

    def get(self, name: str | None, hint: str) -> str:
        """`name` if there is one, else the hint and its next number."""
        if name:
            return name
        self._counter[hint] += 1
        return f"{hint}{self._counter[hint] - 1}"


class Prefix(NameManager):
    """Puts a prefix before every name."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        return self._prefix + super().get(name, hint)


def current() -> NameManager:
    """The manager in force in this thread."""
    return NameManager._stack.value
