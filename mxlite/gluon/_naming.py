"""The names of blocks and their parameters. Files depend on them, so they are exactly MXNet's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import name as names
from .._scope import Stack
from .parameter import ParameterDict

if TYPE_CHECKING:
    from .block import Block

_open = Stack()  # the blocks whose scopes this thread is in


class NameScope:
    """Blocks and symbols made inside it get the prefix of `block`, unless that was empty."""

    def __init__(self, block: Block) -> None:
        self._block = block

    def __enter__(self) -> NameScope:
        if not self._block._empty_prefix:
            _open.scopes.append(self._block)
            names.NameManager._stack.scopes.append(names.Prefix(self._block.prefix))
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._block._empty_prefix:
            names.NameManager._stack.scopes.pop()
            _open.scopes.pop()


def place(prefix: str | None, shared: ParameterDict | None, hint: str) -> tuple[str, ParameterDict]:
    """The full prefix and the parameter dictionary of a block that is being made."""
    parent = _open.scopes[-1] if _open.scopes else None
    if prefix is None:
        prefix = (parent._child_names if parent is not None else names.current()).get(None, hint)
        prefix += "_"
    if shared is not None:
        params = ParameterDict(shared.prefix, shared)
    elif parent is None:
        params = ParameterDict(prefix)
    else:
        params = ParameterDict(parent.params.prefix + prefix, parent.params._shared)
    return prefix if parent is None else parent.prefix + prefix, params
