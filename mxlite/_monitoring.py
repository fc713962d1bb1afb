"""Runs a graph so that every value inside it can be shown to a callback."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ._cached_op import CachedOp
from ._records import find_record

if TYPE_CHECKING:
    from .ndarray import NDArray
    from .symbol import Symbol

# Patterns in users' monitors match MXNet's names, which number the inputs of these operators.
_NUMBERED_INPUTS = ("Activation", "SoftmaxActivation")


class _Event(NamedTuple):
    name: bytes
    operator: bytes | None  # None for a variable under its own name
    position: int  # of its value among the internals


class MonitoredGraph:
    """`op` gives the symbol's outputs and then its internals, which `report` passes on."""

    def __init__(self, symbol: Symbol, callback: Callable[..., Any], with_inputs: bool) -> None:
        from .symbol import Group

        internals = symbol.get_internals()
        self.op = CachedOp(Group([symbol, internals]))
        self._callback, self._num_outputs = callback, symbol._num_outputs
        self._events = list(_events(internals, with_inputs))

    def report(self, results: Sequence[NDArray]) -> list[NDArray]:
        """Show the internals to the callback, and return the outputs."""
        for event in self._events:
            self._show(event, results[self._num_outputs + event.position].detach())
        return list(results[: self._num_outputs])

    def _show(self, event: _Event, value: NDArray) -> None:
        self._callback(event.name, value)


class HookedGraph(MonitoredGraph):
    """Its callback only hears of operators, and is told which."""

    def _show(self, event: _Event, value: NDArray) -> None:
        if event.operator:
            self._callback(event.name, event.operator, value)


def _input_name(node: dict[str, Any], index: int) -> str:
    if node["op"] in _NUMBERED_INPUTS:
        return f"input{index}"
    names = () if node["subgraphs"] else find_record(node["op"]).inputs
    return names[index] if index < len(names) else f"arg{index}"


def _events(internals: Symbol, with_inputs: bool) -> Iterator[_Event]:
    graph = internals._graph()
    positions = {(node, output): i for i, (node, output, _) in enumerate(graph["heads"])}
    for name, (index, output, _) in zip(internals.list_outputs(), graph["heads"], strict=True):
        node = graph["nodes"][index]
        if node["op"] == "null":
            continue
        operator = node["op"].encode()
        if with_inputs and output == 0:
            for i, edge in enumerate(node["inputs"]):
                if (position := positions.get((edge[0], edge[1]))) is None:  # a hidden output
                    continue
                if graph["nodes"][edge[0]]["op"] == "null":
                    yield _Event(graph["nodes"][edge[0]]["name"].encode(), None, position)
                yield _Event(f"{node['name']}_{_input_name(node, i)}".encode(), operator, position)
        yield _Event(name.encode(), operator, positions[index, output])
