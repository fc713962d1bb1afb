"""Values in lists and tuples that are nested to any depth."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

SEQUENCES = (list, tuple)


def leaves(nested: Any) -> list[Any]:
    if not isinstance(nested, SEQUENCES):
        return [nested]
    found = []
    for item in nested:
        if isinstance(item, SEQUENCES):
            found += leaves(item)
        else:
            found.append(item)
    return found


def map_leaves(function: Callable[[Any], Any], nested: Any) -> Any:
    """The same nesting, in lists, with what `function` gives for each leaf in turn."""
    if isinstance(nested, SEQUENCES):
        return [map_leaves(function, item) for item in nested]
    return function(nested)


def shaped_like(pattern: Any, items: Iterable[Any]) -> Any:
    """The items in lists that are nested as `pattern` is."""
    remaining = iter(items)
    return map_leaves(lambda _: next(remaining), pattern)
