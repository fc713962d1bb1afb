"""`mxlite inspect`."""

from __future__ import annotations

import argparse
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ..ndarray import NDArray
from ..visualization._outline import Node, count_parameters
from . import checkpoint
from .report import print_table


def _named_shape(text: str) -> tuple[str | None, tuple[int, ...]]:
    name, _, shape = text.rpartition("=")
    if not re.fullmatch(r"[1-9][0-9]{0,17}([,x][1-9][0-9]{0,17})*", shape):
        raise argparse.ArgumentTypeError(f"{text!r} is not like data=1,3,224,224")
    return name or None, tuple(map(int, re.split("[,x]", shape)))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    checkpoint.add_arguments(parser)
    parser.add_argument(
        "--shape",
        type=_named_shape,
        action="append",
        default=[],
        metavar="[NAME=]N,C,H,W",
        help="the shape of an input, from which those of the layers follow; may be repeated",
    )


def _shape(node: Node, output: int = 0) -> str:
    shape = node.types[output].shape if output in node.types else ()
    return "x".join(str(extent or "?") for extent in shape) or "?"


def _count(count: int | None) -> str:
    return "?" if count is None else f"{count:,}"


def _total(nodes: Sequence[Node], role: str) -> str:
    sizes = {node.name: node.size for node in nodes if node.role == role}
    total = None if None in sizes.values() else sum(filter(None, sizes.values()))
    return f"{_count(total)} in {len(sizes)} arrays"


def _print_arrays(arrays: Mapping[str, NDArray]) -> None:
    rows = [
        (name, "x".join(map(str, x.shape)), np.dtype(x.dtype).name, _count(x.size))
        for name, x in arrays.items()
    ]
    total = "Total", "", "", _count(sum(x.size for x in arrays.values()))
    print_table([("Array", "Shape", "Dtype", "Elements"), *rows, total], right_aligned=[3])


def _print_layers(nodes: Sequence[Node]) -> None:
    counts = count_parameters(nodes)
    rows = [("Layer", "Operator", "Output shape", "Parameters", "Takes")]
    for node in nodes:
        if node.role == "layer":
            shapes = ", ".join(dict.fromkeys(_shape(node, i) for i in node.types or [0]))
            sources = ", ".join(dict.fromkeys(x.name for x, _ in node.inputs if not x.is_weight))
            count = "" if counts[node] == 0 else _count(counts[node])
            rows.append((node.name, node.op, shapes, count, sources))
    print_table(rows, right_aligned=[3])


def _overview(model: checkpoint.Model) -> list[tuple[str, str]]:
    def listed(role: str) -> str:
        shapes = {node.name: _shape(node) for node in model.nodes if node.role == role}
        return ", ".join(f"{name} ({shapes[name]})" for name in model.names(role))

    operators = Counter(node.op for node in model.nodes if node.role == "layer")
    weights = model.names("parameter", "state")
    rows = [
        ("Inputs", listed("input")),
        ("Labels", listed("label")),
        ("Outputs", "" if model.symbol is None else ", ".join(model.symbol.list_outputs())),
        ("Operators", ", ".join(f"{op} ({count})" for op, count in operators.most_common())),
        ("Parameters", _total(model.nodes, "parameter")),
        ("Auxiliary states", _total(model.nodes, "state") * bool(model.names("state"))),
        (
            "Not in the file",
            ", ".join(x for x in weights if model.arrays and x not in model.arrays),
        ),
        ("Not in the graph", ", ".join(sorted(model.arrays.keys() - weights))),
        ("Unsupported", ", ".join(model.lacking) or "none"),
    ]
    return [row for row in rows if row[1]]


def run(options: argparse.Namespace) -> None:
    graph_path, params_path = checkpoint.locate(options)
    if graph_path is None:
        return _print_arrays(checkpoint.read_arrays(str(params_path)))
    model = checkpoint.Model.load(graph_path, params_path)
    model.treat_as_inputs([name for name, _ in options.shape])
    shapes = model.assign(options.shape)
    model = model.with_shapes(shapes)
    model.treat_as_inputs(shapes)
    _print_layers(model.nodes)
    print()
    print_table([("Files", ", ".join(filter(None, (graph_path, params_path)))), *_overview(model)])
    model.require_support()
    if any(node.role == "input" and node.size is None for node in model.nodes):
        print("\nGive each input's shape with --shape NAME=N,C,H,W to see the other shapes.")
