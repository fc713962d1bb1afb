"""A graph as people see it: inputs, parameters and layers, with what is known of their types."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from .._arguments import refuse
from .._records import find_record
from ..base import MXNetError, MXValueError
from ..symbol import Symbol, inference
from ..symbol.inference import Inferred

Role = Literal["layer", "input", "label", "parameter", "state"]

# What operators call these inputs, and so also how the names of such variables end.
_ROLES: dict[str, Role] = {
    "label": "label",
    **dict.fromkeys(("weight", "bias", "gamma", "beta", "parameters"), "parameter"),
    **dict.fromkeys(("moving_mean", "moving_var", "running_mean", "running_var"), "state"),
}
_GLUON_MARKS = {"__lr_mult__", "__wd_mult__", "__shape__"}  # on the variable of every Parameter


@dataclass(eq=False, slots=True)
class Node:
    name: str
    op: str
    attrs: Mapping[str, str]
    role: Role
    inputs: list[tuple[Node, int]] = field(repr=False)  # each is a node, and one of its outputs
    types: dict[int, Inferred] = field(default_factory=dict)  # of the outputs

    @property
    def is_weight(self) -> bool:
        return self.role in ("parameter", "state")

    @property
    def size(self) -> int | None:
        found = self.types.get(0)
        return math.prod(found.shape) if found and found.has_shape else None

    def shape_text(self, output: int, first_axis: int) -> str:
        """Such as "3x28x28"; empty if that is not known."""
        shape = self.types[output].shape[first_axis:] if output in self.types else ()
        return "x".join(map(str, shape)) if all(shape) else ""


@lru_cache(maxsize=256)
def _slot_names(op: str) -> Sequence[str]:
    with suppress(MXNetError):  # a file may have an operator that mxlite lacks
        return find_record(op).inputs
    return ()


def _role_of_variable(name: str, attrs: Mapping[str, str]) -> Role:
    words = name.rsplit("_", 2)
    if role := _ROLES.get(words[-1]) or _ROLES.get("_".join(words[-2:])):
        return role
    return "parameter" if attrs.keys() >= _GLUON_MARKS else "input"


def read_nodes(graph: Mapping[str, Any]) -> list[Node]:
    """From the layout of a graph file."""
    nodes: list[Node] = []
    for entry in graph["nodes"]:
        name, op = str(entry["name"]), str(entry["op"])
        attrs = entry.get("attrs", {})
        role: Role = "layer" if op != "null" else _role_of_variable(name, attrs)
        sources = [(nodes[edge[0]], edge[1]) for edge in entry["inputs"]]
        for slot, (source, _) in zip(_slot_names(op) if sources else (), sources, strict=False):
            if source.role == "input":
                source.role = _ROLES.get(slot, "input")
        nodes.append(Node(name, op, attrs, role, sources))
    return nodes


def outline(symbol: Symbol, shapes: Mapping[str, Any], dtypes: Mapping[str, Any]) -> list[Node]:
    """The nodes in order, with as much as follows from the shapes and dtypes of some inputs."""
    if not isinstance(symbol, Symbol):
        refuse("the network", "a Symbol", symbol)
    internals = symbol.get_internals()
    graph = internals._graph()
    nodes = read_nodes(graph)
    for edge, found in zip(
        graph["heads"], inference.infer(internals, shapes, dtypes)[1], strict=True
    ):
        nodes[edge[0]].types[edge[1]] = found
    states = set(symbol.list_auxiliary_states())
    for node in nodes:
        if node.role != "layer" and node.name in states:
            node.role = "state"
    return nodes


def require_shapes(nodes: Sequence[Node]) -> None:
    missing = [x.name for x in nodes if x.role not in ("layer", "label") and x.size is None]
    if missing:
        raise MXValueError(f"the given shapes do not settle those of {', '.join(missing)}")


def count_parameters(nodes: Sequence[Node]) -> dict[Node, int | None]:
    """For each layer; None if it is not known. A shared parameter counts where it is first used."""
    counts: dict[Node, int | None] = {}
    counted: set[str] = set()
    for node in nodes:
        if node.role != "layer":
            counts[node] = 0
            continue
        own = {x.name: x.size for x, _ in node.inputs if x.role == "parameter"}
        sizes = [size for name, size in own.items() if name not in counted]
        counted.update(own)
        counts[node] = None if None in sizes else sum(filter(None, sizes))
    return counts


def printable(text: str) -> str:
    """A name from a file must not break a line, or steer the terminal."""
    if text.isprintable():
        return text
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)
