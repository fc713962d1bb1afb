"""Symbols that stand for arrays, as they do while a block is traced.

`x[0]` is normally the first output of a symbol. Code that is traced was written for arrays, where
it is the first row, and hybridizing must not change a result. For the same reason `len(x)` and
iteration raise: they would count outputs, and the number of rows is not known.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from .._arguments import refuse
from ..base import MXValueError
from . import op


class _State(threading.local):
    is_tracing = hides_lengths = False


state = _State()


@contextmanager
def standing_for_arrays(will_run: bool) -> Iterator[None]:
    """A trace that only serves to infer parameters cannot change a result, so it may count."""
    outer = state.is_tracing, state.hides_lengths
    state.is_tracing, state.hides_lengths = True, will_run
    try:
        yield
    finally:
        state.is_tracing, state.hides_lengths = outer


def refuse_length(x: Any) -> NoReturn:
    # Not a TypeError, which `list` and others take to mean that there is no length to know.
    raise MXValueError(
        f"a hybridized block cannot take the length of {x.name} or iterate over it, since its "
        f"graph serves every shape; use F.split, F.contrib.foreach or F.shape_array"
    )


def index_as_array(x: Any, key: Any) -> Any:
    """`x[key]` for integers and slices, as an array gives it."""
    ranges, dropped = [], []
    for axis, item in enumerate(key if isinstance(key, tuple) else (key,)):
        if isinstance(item, slice):
            ranges.append((item.start, item.stop, item.step))
        elif hasattr(item, "__index__"):
            ranges.append((item, item + 1 or None, None))
            dropped.append(axis)
        else:
            refuse("an index in a hybridized block", "an integer or a slice", item)
    begin, end, step = zip(*ranges, strict=True)
    part = op.slice(x, begin=begin, end=end, step=step)
    return op.squeeze(part, axis=tuple(dropped)) if dropped else part
