"""Finds a checkpoint's two files from any of the ways to name it, and reads them."""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from .. import ndarray as nd
from .. import symbol as sym
from .._records import find_record
from ..base import MXNetError, MXValueError, UnsupportedError
from ..ndarray import NDArray
from ..visualization._outline import Node, outline, read_nodes

_GRAPH_SUFFIX = "-symbol.json"
_Value = TypeVar("_Value")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "checkpoint",
        metavar="CHECKPOINT",
        help="a PREFIX, PREFIX-symbol.json, PREFIX-0007.params, or a folder with one checkpoint",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--epoch", type=int, help="which parameters to use (default: the latest)")
    choice.add_argument("--params", metavar="FILE", help="a parameter file of any name")


def _prefix_in(folder: str) -> str:
    graphs = sorted(name for name in os.listdir(folder) if name.endswith(_GRAPH_SUFFIX))
    if len(graphs) != 1:
        found = ", ".join(graphs) or "none"
        raise MXValueError(f"{folder} must have one file called *{_GRAPH_SUFFIX}, but has {found}")
    return os.path.join(folder, graphs[0].removesuffix(_GRAPH_SUFFIX))


def _latest_params(prefix: str) -> str | None:
    folder, stem = os.path.split(prefix)
    pattern = re.compile(re.escape(stem) + r"-([0-9]+)\.params")
    found = [(int(x[1]), x[0]) for x in map(pattern.fullmatch, os.listdir(folder or ".")) if x]
    return os.path.join(folder, max(found)[1]) if found else None


def locate(options: argparse.Namespace) -> tuple[str | None, str | None]:
    """The graph file and the parameter file. One of them may be absent."""
    given = prefix = options.checkpoint
    graph = params = None
    if os.path.isfile(given + _GRAPH_SUFFIX):
        graph = given + _GRAPH_SUFFIX
    elif os.path.isdir(given):
        prefix = _prefix_in(given)
        graph = prefix + _GRAPH_SUFFIX
    elif not os.path.exists(given):
        raise MXValueError(f"there is neither {given} nor {given}{_GRAPH_SUFFIX}")
    elif given.endswith(".json"):
        prefix, graph = re.sub(r"(-symbol)?\.json$", "", given), given
    else:
        prefix, params = re.sub(r"(-[0-9]+)?\.params$", "", given), given
        graph = prefix + _GRAPH_SUFFIX if os.path.isfile(prefix + _GRAPH_SUFFIX) else None
    chosen = options.params if options.epoch is None else f"{prefix}-{options.epoch:04d}.params"
    if params and chosen:
        raise MXValueError(f"{given} is a parameter file already, so {chosen} cannot be used too")
    return graph, params or chosen or _latest_params(prefix)


def read_arrays(path: str) -> dict[str, NDArray]:
    saved = nd.load(path)
    return saved if isinstance(saved, dict) else {str(i): x for i, x in enumerate(saved)}


def _lacking_operators(graph: Mapping[str, Any]) -> Iterator[str]:
    for node in graph["nodes"]:
        if node["op"] == "Custom":  # whose Python code is not in the file
            attrs = node.get("param", node.get("attrs", node.get("attr", {})))
            yield f"Custom({attrs.get('op_type')})"
        elif "subgraphs" in node and node["op"] in ("_foreach", "_while_loop", "_cond"):
            for subgraph in node["subgraphs"]:
                yield from _lacking_operators(subgraph)
        elif node["op"] != "null":
            try:
                find_record(node["op"])
            except MXNetError:
                yield node["op"]


@dataclass
class Model:
    arrays: dict[str, NDArray]
    nodes: list[Node]
    symbol: sym.Symbol | None = None  # None if mxlite lacks some of its operators
    lacking: Sequence[str] = ()

    @classmethod
    def load(cls, graph_path: str, params_path: str | None) -> Model:
        saved = read_arrays(params_path) if params_path else {}
        arrays = {re.sub("^(arg|aux):", "", name): x for name, x in saved.items()}
        try:
            symbol = sym.load(graph_path)
        except MXNetError:
            # If this fails as well, the first error tells more.
            with suppress(
                MXNetError, ValueError, LookupError, TypeError, AttributeError, RecursionError
            ):
                with open(graph_path, "rb") as file:
                    graph = json.load(file)
                if lacking := sorted(set(_lacking_operators(graph))):
                    return cls(arrays, read_nodes(graph), None, lacking)._with_roles()
            raise
        # Some programs saved their last batch along with the weights.
        for node in read_nodes(symbol._graph()):
            if node.role == "label" or (node.role == "input" and node.name == "data"):
                arrays.pop(node.name, None)
        return cls(arrays, [], symbol).with_shapes({})

    def with_shapes(self, shapes: Mapping[str, Sequence[int]]) -> Model:
        """With all the types that follow from the saved arrays, and from these inputs."""
        if self.symbol is None:
            return self
        used = {x: self.arrays[x] for x in self.symbol.list_inputs() if x in self.arrays}
        shapes = {**{name: x.shape for name, x in used.items()}, **shapes}
        nodes = outline(self.symbol, shapes, {name: x.dtype for name, x in used.items()})
        return Model(self.arrays, nodes, self.symbol)._with_roles()

    def _with_roles(self) -> Model:
        for node in self.nodes:
            if node.role != "layer" and (x := self.arrays.get(node.name)) is not None:
                node.role = "state" if node.role == "state" else "parameter"
                node.types[0] = sym.inference.Inferred(x.shape, x.dtype, True)
        return self

    def names(self, *roles: str) -> list[str]:
        names = list(dict.fromkeys(node.name for node in self.nodes if node.role in roles))
        # Gluon numbers a block's arguments, and the graph may use them in any order.
        numbered = [name for name in names if re.fullmatch("data[0-9]+", name)]
        in_order = iter(sorted(numbered, key=lambda name: (len(name), name)))
        return [next(in_order) if name in numbered else name for name in names]

    def treat_as_inputs(self, names: Collection[str | None]) -> None:
        """An input such as sample_weight is named like a parameter, but is not in the file."""
        for node in self.nodes:
            if node.role == "parameter" and node.name in names and node.name not in self.arrays:
                node.role = "input"

    def require_support(self) -> sym.Symbol:
        if self.symbol is None:
            raise UnsupportedError(f"these operators are not supported: {', '.join(self.lacking)}")
        return self.symbol

    def assign(self, given: Sequence[tuple[str | None, _Value]]) -> dict[str, _Value]:
        """By the name of an input. What has no name goes to the remaining inputs, in order."""
        names = [name for name, _ in given if name is not None]
        free = [name for name in self.names("input") if name not in names]
        unnamed = [value for name, value in given if name is None]
        known = self.names("input", "label")
        if len(set(names)) < len(names) or not set(names) <= set(known) or len(unnamed) > len(free):
            raise MXValueError(f"give each input at most once; the model's are {', '.join(known)}")
        named = {name: value for name, value in given if name is not None}
        return named | dict(zip(free, unnamed, strict=False))
