"""Builds a graph from a list of nodes, laid out as in graph files."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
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


def control_flow(
    kind: str,
    name: str,
    attrs: Mapping[str, Any],
    subgraphs: Sequence[Symbol],
    inputs: Sequence[Symbol],
) -> Symbol:
    settings = c_text(kind), c_text(name), c_attrs(attrs), len(attrs)
    operands = handles(subgraphs), len(subgraphs), handles(inputs), len(inputs)
    return _wrap(new_handle(lib.mxl_symbol_control_flow, *settings, *operands))


def build(graph: Mapping[str, Any], vet: Callable[[Symbol], None] = lambda node: None) -> Symbol:
    """`vet` gets each node as it is made, those of subgraphs too."""
    built: list[Symbol] = []

    def output(edge: Sequence[int]) -> Symbol:
        if edge[0] < 0 or not 0 <= edge[1] < 2**31:
            raise IndexError(f"there is no output {edge}")
        return _wrap(new_handle(lib.mxl_symbol_node_output, built[edge[0]].handle, int(edge[1])))

    for node in graph["nodes"]:
        op, name, attrs = node["op"], node["name"], node["attrs"]
        inputs = [output(edge) for edge in node.get("inputs", ())]
        if op == "null":
            built.append(variable(name, attrs))
        elif subgraphs := node.get("subgraphs"):
            bodies = [build(subgraph, vet) for subgraph in subgraphs]
            built.append(control_flow(op, name, attrs, bodies, inputs))
        else:
            positional = [(None, x) for x in inputs]
            built.append(_frontend.symbol.compose(find_record(op).handle, name, attrs, positional))
        vet(built[-1])
    return group([output(edge) for edge in graph["heads"]])
