"""Graph files: JSON as every version of MXNet wrote it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from .._files import Path, open_saved
from .._records import find_record
from ..base import MXNetError, MXValueError
from . import nodes
from .function import ANNOTATIONS, stored_attrs

if TYPE_CHECKING:
    from .symbol import Symbol

_MXNET_VERSION = 10901  # whose format this writes
_UNSTATED_VERSION = 800  # files have had a version since 0.9
_MAX_SPARE_OUTPUTS = 1 << 20  # each takes memory, and a few bytes of text can claim a million
_AMP_CASTS = ("amp_cast", "amp_multicast")


def to_json(graph: dict[str, Any], remove_amp_cast: bool) -> str:
    """The text of a file, from what the library says of a symbol."""
    if remove_amp_cast and any(node["op"] in _AMP_CASTS for node in graph["nodes"]):
        graph = _without_amp_casts(graph)
    members = _file_form(graph) | {"attrs": {"mxnet_version": ["int", _MXNET_VERSION]}}
    # MXNet cannot read \u escapes, and a node on each line is easy to read and to compare.
    spell = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
    listed = spell(members.pop("nodes"))[1:-1].replace('}, {"op": ', '},\n    {"op": ')
    lines = [f'  "nodes": [\n    {listed}\n  ]']
    lines += [f'  "{key}": {spell(value)}' for key, value in members.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _file_form(graph: Mapping[str, Any]) -> dict[str, Any]:
    counts = [node.pop("num_outputs") for node in graph["nodes"]]
    for node in graph["nodes"]:
        node["subgraphs"] = list(map(_file_form, node["subgraphs"]))
        for key in "attrs", "subgraphs":
            if not node[key]:
                del node[key]
    return {
        "nodes": graph["nodes"],
        "arg_nodes": [i for i, node in enumerate(graph["nodes"]) if node["op"] == "null"],
        "node_row_ptr": list(accumulate(counts, initial=0)),
        "heads": graph["heads"],
    }


def _without_amp_casts(graph: dict[str, Any]) -> dict[str, Any]:
    """A cast that gives one of the graph's outputs stays."""

    def bypassed(edge: list[int]) -> list[int]:
        source = graph["nodes"][edge[0]]
        return source["inputs"][edge[1]] if source["op"] in _AMP_CASTS else edge

    for node in graph["nodes"]:
        node["inputs"] = list(map(bypassed, node["inputs"]))
    return nodes.build(graph)._graph()


def load(fname: Path) -> Symbol:
    """Read a graph from a file."""
    with open_saved(fname) as file:
        return _parse(file.read(), str(fname))


def load_json(json_str: str) -> Symbol:
    """Read a graph from the text of a file."""
    return _parse(json_str.encode() if isinstance(json_str, str) else json_str, "the text")


def _parse(text: bytes, source: str) -> Symbol:
    outputs_left = _MAX_SPARE_OUTPUTS + len(text)

    def count_outputs(node: Symbol) -> None:
        nonlocal outputs_left
        outputs_left -= node._num_outputs
        if outputs_left < 0:
            raise MXValueError("the graph's nodes have far more outputs than it can use")

    try:
        graph = json.loads(text)
        version = graph.get("attrs", {}).get("mxnet_version", [None, _UNSTATED_VERSION])[1]
        _modernize(graph, version)
        return nodes.build(graph, count_outputs)
    except MXNetError as error:
        error.args = (f"{error} (in {source})",)
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise MXValueError(f"{source} is not a valid graph: {error!r}") from error


def _modernize(graph: Mapping[str, Any], version: int) -> None:
    """Gather the settings under "attrs". Before 0.9, "attr" held annotations of any name."""
    for node in graph["nodes"]:
        attrs = stored_attrs(node.get("attrs", node.get("attr", {})))
        if node["op"] != "null":
            _move_annotations_to_inputs(attrs, node, graph)
            if "param" in node:
                attrs = {_as_annotation(key): value for key, value in attrs.items()}
        node["attrs"] = attrs = attrs | node.get("param", {})
        if version < 905 and node["op"] in ("argmax", "argmin") and attrs.get("axis") == "-1":
            del attrs["axis"]  # which then meant all the axes
        for subgraph in node.get("subgraphs", ()):
            _modernize(subgraph, version)


def _as_annotation(key: str) -> str:
    return key if key.startswith("__") else f"__{key}__"


def _move_annotations_to_inputs(
    attrs: dict[str, str], node: Mapping[str, Any], graph: Mapping[str, Any]
) -> None:
    """An operator's `weight_lr_mult` is the `lr_mult` of the variable that is its weight."""
    for key in [key for key in attrs if key.endswith(ANNOTATIONS)]:
        value = attrs.pop(key)
        for name, edge in zip(find_record(node["op"]).inputs, node["inputs"], strict=False):
            source, annotation = graph["nodes"][edge[0]], key.removeprefix(f"{name}_")
            if source["op"] == "null" and annotation in ANNOTATIONS:
                source["attrs"][_as_annotation(annotation)] = value
                break
        else:
            attrs[_as_annotation(key)] = value


def listing(graph: Mapping[str, Any]) -> str:
    """The nodes in order, for people to read."""

    def spell(edge: list[int]) -> str:
        return f"{graph['nodes'][edge[0]]['name']}({edge[1]})"

    lines = ["Symbol Outputs:"]
    lines += [f"\toutput[{i}]={spell(edge)}" for i, edge in enumerate(graph["heads"])]
    for node in graph["nodes"]:
        if node["op"] == "null":
            lines.append(f"Variable:{node['name']}")
            continue
        lines += ["-" * 20, f"Op:{node['op']}, Name={node['name']}", "Inputs:"]
        lines += [f"\targ[{i}]={spell(edge)}" for i, edge in enumerate(node["inputs"])]
        lines += ["Attrs:"] * bool(node["attrs"])
        lines += [f"\t{key}={value}" for key, value in node["attrs"].items()]
    return "\n".join(lines) + "\n"
