"""Graph files: JSON as every version of MXNet wrote it."""

from __future__ import annotations

import json
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from .._files import Path
from ..base import MXNetError, MXValueError
from . import nodes
from .function import ANNOTATIONS, stored_attrs

if TYPE_CHECKING:
    from .symbol import Symbol

_MXNET_VERSION = 10901  # whose format this writes


def to_json(graph: dict[str, Any]) -> str:
    """The text of a file, from what the library says of a symbol."""
    counts = [node.pop("num_outputs") for node in graph["nodes"]]
    for node in graph["nodes"]:
        if not node["attrs"]:
            del node["attrs"]
    members = {
        "arg_nodes": [i for i, node in enumerate(graph["nodes"]) if node["op"] == "null"],
        "node_row_ptr": list(accumulate(counts, initial=0)),
        "heads": graph["heads"],
        "attrs": {"mxnet_version": ["int", _MXNET_VERSION]},
    }
    # MXNet cannot read \u escapes, and a node on each line is easy to read and to compare.
    spell = json.JSONEncoder(ensure_ascii=False).encode
    lines = ['  "nodes": [\n    ' + ",\n    ".join(map(spell, graph["nodes"])) + "\n  ]"]
    lines += [f'  "{key}": {spell(value)}' for key, value in members.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load(fname: Path) -> Symbol:
    """Read a graph from a file."""
    with open(fname, "rb") as file:
        return _parse(file.read(), str(fname))


def load_json(json_str: str) -> Symbol:
    """Read a graph from the text of a file."""
    return _parse(json_str.encode() if isinstance(json_str, str) else json_str, "the text")


def _parse(text: bytes, source: str) -> Symbol:
    try:
        graph = json.loads(text)
        for node in graph["nodes"]:
            _modernize(node)
        return nodes.build(graph)
    except MXNetError as error:
        raise type(error)(f"{error} (in {source})") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise MXValueError(f"{source} is not a valid graph: {error!r}") from None


def _modernize(node: dict[str, Any]) -> None:
    """Gather the settings under "attrs". Before 0.9, "attr" held annotations of any name."""
    attrs = stored_attrs(node.get("attrs", node.get("attr", {})))
    if "param" in node and node["op"] != "null":
        attrs = {key if key.startswith("__") else f"__{key}__": x for key, x in attrs.items()}
    for key in list(attrs):
        if node["op"] != "null" and key.endswith(ANNOTATIONS):  # such as weight_lr_mult
            attrs[f"__{key}__"] = attrs.pop(key)
    node["attrs"] = attrs | node.get("param", {})
