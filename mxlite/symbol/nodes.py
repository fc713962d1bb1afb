"""Builds a graph from a list of nodes, laid out as in graph files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import _frontend
from .._arguments import c_text
from .._library import c_attrs, handles, lib, new_handle
from .._records import find_record

if TYPE_CHECKING:
    from .symbol import Symbol

_wrap = _frontend.symbol.wrap


def variable(name: str, attrs: Mapping[str, Any]) -> Symbol:
    return _wrap(new_handle(lib.mxl_symbol_variable, c_text(name), c_attrs(attrs), len(attrs)))


def group(symbols: Sequence[Symbol]) -> Symbol:
    return _wrap(new_handle(lib.mxl_symbol_group, handles(symbols), len(symbols)))


def build(graph: Mapping[str, Any], replacements: Mapping[int, Symbol] | None = None) -> Symbol:
    """`replacements` stand in for the nodes at their positions."""
    built: list[Symbol] = []

    def output(edge: Sequence[int]) -> Symbol:
        if edge[0] < 0 or edge[1] < 0:
            raise IndexError(f"there is no output {edge}")
        node = built[edge[0]]
        return node if edge[1] == 0 and len(node) == 1 else node[edge[1]]

    for position, node in enumerate(graph["nodes"]):
        if replacements and position in replacements:
            built.append(replacements[position])
        elif node["op"] == "null":
            built.append(variable(node["name"], node["attrs"]))
        else:
            inputs = [(None, output(edge)) for edge in node["inputs"]]
            record = find_record(node["op"]).handle
            built.append(_frontend.symbol.compose(record, node["name"], node["attrs"], inputs))
    return group([output(edge) for edge in graph["heads"]])
