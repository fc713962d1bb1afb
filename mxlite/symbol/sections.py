"""split_v2, whose arguments are not those of its operator."""

from __future__ import annotations

from typing import Any

from .._fluent import split_attributes
from . import _internal
from .symbol import Symbol


def split_v2(
    ary: Symbol, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False
) -> Symbol:
    """Split an axis into a number of parts, or before each of a tuple of positions."""
    return _internal._split_v2(ary, **split_attributes(indices_or_sections, axis, squeeze_axis))


Symbol.split_v2 = split_v2  # type: ignore[attr-defined]
