"""The tree of blocks that `Block.save` writes beside the parameters, in MXNet's format."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING, Any

from ..base import MXValueError

if TYPE_CHECKING:
    from .block import Block


def _label(block: Block, numbers: Iterator[int]) -> str:
    return f"{type(block).__name__.lower()}{next(numbers)}"


def describe(block: Block, numbers: Iterator[int] | None = None) -> dict[str, Any]:
    numbers = numbers or count()
    label = _label(block, numbers)
    entry: dict[str, Any] = {"orig_name": block.name, "hybridized": False}
    if graph := getattr(block, "_cached_graph", None):
        entry |= {"hybridized": True, "symbol": graph[1].tojson()}
        entry["inputs"] = [x.tojson() for x in graph[0]]
        entry |= {key: getattr(block, f"_{key}") for key in ("in_format", "out_format")}
    entry["children"] = {child.name: key for key, child in block._children.items()}
    for child in block._children.values():
        entry |= describe(child, numbers)
    return {label: entry}


def match(
    block: Block, tree: dict[str, Any], numbers: Iterator[int], path: str = ""
) -> Iterator[tuple[Block, str, bool]]:
    """Each block, the path that it was saved under, and whether it was hybridized.

    Blocks are matched by position, since the keys of children can differ from run to run.
    """
    label = _label(block, numbers)
    if label not in tree:
        raise MXValueError(f"the saved model has another structure: it lacks {label}")
    entry = tree[label]
    if "children" in tree:
        path += tree["children"][entry["orig_name"]] + "."
    yield block, path, entry.get("hybridized", False)
    for child in block._children.values():
        yield from match(child, entry, numbers, path)
