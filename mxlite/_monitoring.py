"""Runs a graph so that every value inside it can be shown to a callback."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ._cached_op import CachedOp
from ._records import find_record

if TYPE_CHECKING:
    from .ndarray import NDArray
    from .symbol import Symbol


class MonitoredGraph:
    """`op` gives the symbol's outputs and then its internals, which `report` passes on."""

    def __init__(
        self, symbol: Symbol, callback: Callable[[bytes, NDArray], Any], with_inputs: bool
    ) -> None:
        from .symbol import Group

        internals = symbol.get_internals()
        self.op = CachedOp(Group([symbol, internals]))
        self._callback, self._num_outputs = callback, len(symbol)
        self._events = _events(internals, with_inputs)

    def report(self, results: Sequence[NDArray]) -> list[NDArray]:
        """Show the internals to the callback, and return the outputs."""
        for name, position in self._events:
            self._callback(name.encode(), results[self._num_outputs + position].detach())
        return list(results[: self._num_outputs])


def _events(internals: Symbol, with_inputs: bool) -> list[tuple[str, int]]:
    """In order, each name to report, and the position of its value among the internals."""
    graph = internals._graph()
    positions = {(node, output): i for i, (node, output, _) in enumerate(graph["heads"])}
    events = []
    for name, (index, output, _) in zip(internals.list_outputs(), graph["heads"], strict=True):
        node = graph["nodes"][index]
        if node["op"] == "null":
            continue
        if with_inputs and output == 0:
            names = () if node["subgraphs"] else find_record(node["op"]).inputs
            for i, edge in enumerate(node["inputs"]):
                if (position := positions.get((edge[0], edge[1]))) is None:  # a hidden output
                    continue
                if graph["nodes"][edge[0]]["op"] == "null":
                    events.append((graph["nodes"][edge[0]]["name"], position))
                role = names[i] if i < len(names) else f"arg{i}"
                events.append((f"{node['name']}_{role}", position))
        events.append((name, positions[index, output]))
    return events
