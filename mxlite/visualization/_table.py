"""A row for each layer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from ..base import MXValueError
from ..symbol import Symbol
from ._outline import Node, count_parameters, outline, printable, require_shapes

_HEADINGS = "Layer (type)", "Output Shape", "Param #", "Previous Layer"


def _shortened(text: str, width: int) -> str:
    """The end of a name is what tells it from its neighbours."""
    if len(text) <= width:
        return text
    return "..." + text[len(text) - width + 3 :] if width > 3 else text[: max(width, 0)]


def _line(cells: Sequence[str], ends: Sequence[int]) -> str:
    line = ""
    for cell, end in zip(cells, ends, strict=True):
        if len(line) + len(cell) >= end or not cell.isprintable():
            cell = _shortened(printable(cell), end - len(line) - 1)
        line = (line + cell).ljust(end)
    return line


def _rows(node: Node, count: int | None) -> list[tuple[str, ...]]:
    shapes = dict.fromkeys(node.shape_text(i, first_axis=1) for i in node.types)
    sources = [x.name for x, _ in node.inputs if x.role in ("layer", "input")]
    columns = [f"{node.name}({node.op})"], shapes, ["?" if count is None else str(count)], sources
    return list(zip_longest(*columns, fillvalue=""))


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, Sequence[int]] | None = None,
    line_length: int = 120,
    positions: Sequence[Any] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each layer's output shape, without the batch axis, and its number of parameters.

    `shape` has the shapes of the inputs by name. `positions` are where the four columns end, in
    characters or as shares of `line_length`.
    """
    if len(positions) != len(_HEADINGS):
        raise MXValueError(f"positions must give the ends of 4 columns, not {positions}")
    nodes = outline(symbol, shape or {}, {})
    if shape is not None:
        require_shapes(nodes)
    ends = [int(end * (line_length if positions[-1] <= 1 else 1)) for end in positions]
    counts = count_parameters(nodes)
    thin, thick = "_" * line_length, "=" * line_length
    lines = [thin, _line(_HEADINGS, ends), thick]
    for node in nodes:
        if node.role in ("layer", "input"):
            lines += [*(_line(row, ends) for row in _rows(node, counts[node])), thin]
    lines[-1] = thick
    is_known = None not in counts.values()
    total = sum(filter(None, counts.values())) if is_known else "unknown without the input's shape"
    print("\n".join([*lines, f"Total params: {total}", thin]))
