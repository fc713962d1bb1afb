"""Tuning hints for MXNet's dependency engine. Calls in mxlite run at once, and need none."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

_bulk_size = 0


def set_bulk_size(size: int) -> int:
    """Returns the previous size. It has no other effect."""
    global _bulk_size
    previous, _bulk_size = _bulk_size, size
    return previous


@contextmanager
def bulk(size: int) -> Iterator[None]:
    """Sets the size inside a `with` block."""
    previous = set_bulk_size(size)
    try:
        yield
    finally:
        set_bulk_size(previous)
