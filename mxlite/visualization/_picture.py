"""A graph for Graphviz."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..symbol import Symbol
from ._outline import Node, outline, printable, require_shapes

_VARIABLE_COLOR, _WEIGHT_COLOR, _OTHER_COLOR = "#b7e4c7", "#ffffff", "#e9ecef"
_COLORS = {
    "#ffb4a2": ("Convolution", "Deconvolution", "FullyConnected", "Embedding", "RNN"),
    "#cdb4db": ("BatchNorm", "LayerNorm", "InstanceNorm", "GroupNorm", "LRN", "L2Normalization"),
    "#fff3b0": ("Activation", "LeakyReLU", "relu", "sigmoid", "tanh"),
    "#a9d6e5": ("Pooling", "UpSampling"),
    "#ffd6a5": ("Concat", "SliceChannel", "Flatten", "Reshape", "transpose"),
    "#ffc8dd": ("SoftmaxOutput", "SoftmaxActivation", "softmax", "log_softmax", "MakeLoss"),
}
_COLOR_OF = {op: color for color, ops in _COLORS.items() for op in ops}
_KIND_ATTRS = "op_type", "act_type", "pool_type", "mode"
_WIDTH_ATTRS = "num_filter", "num_hidden", "output_dim", "state_size"


def _graphviz() -> Any:
    try:
        import graphviz  # type: ignore[import-untyped]
    except ImportError as error:
        raise ImportError("mxlite needs graphviz for pictures: pip install graphviz") from error
    return graphviz


def _text(*lines: str) -> Any:
    """Graphviz would otherwise read backslashes, entities and angle brackets as markup."""
    plain = (printable(line).replace("\\", "\\\\").replace("&", "&amp;") for line in lines if line)
    return _graphviz().nohtml("\\n".join(plain))


def _settings(attrs: Mapping[str, str]) -> str:
    """Such as "3x3/2x2, 64": the window and its stride, then the width."""
    window = ["x".join(re.findall(r"\d+", attrs.get(key, ""))) for key in ("kernel", "stride")]
    if attrs.get("global_pool", "").lower() in ("true", "1"):
        window = ["global"]
    kinds, widths = ([attrs.get(key) for key in keys] for keys in (_KIND_ATTRS, _WIDTH_ATTRS))
    return ", ".join(filter(None, [*kinds, "/".join(filter(None, window)), *widths]))


def _look(node: Node, node_attrs: Mapping[str, str]) -> dict[str, Any]:
    if node.role == "layer":
        label = _text(node.name, node.op, _settings(node.attrs))
        look = {"shape": "box", "fillcolor": _COLOR_OF.get(node.op, _OTHER_COLOR)}
    else:
        label = _text(node.name)
        look = {"shape": "oval", "fillcolor": _WEIGHT_COLOR if node.is_weight else _VARIABLE_COLOR}
    return {"label": label, **look, **node_attrs}


def _edge_label(source: Node, output: int, has_shapes: bool, has_dtypes: bool) -> str:
    text = source.shape_text(output, first_axis=0 if source.is_weight else 1) * has_shapes
    if has_dtypes and output in source.types and source.types[output].dtype is not None:
        text += f"({np.dtype(source.types[output].dtype).name})"
    return text


def _identities(nodes: Sequence[Node]) -> dict[Node, str]:
    """A node goes by its name, if that is its alone and means nothing else to Graphviz."""
    uses = Counter(node.name for node in nodes)
    if repeated := [name for name, count in uses.items() if count > 1]:
        message = f"these names each stand for several nodes of the graph: {', '.join(repeated)}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return {
        node: node.name if uses[node.name] == 1 and node.name.isidentifier() else f"#{number}"
        for number, node in enumerate(nodes)
    }


def plot_network(
    symbol: Symbol,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Mapping[str, Sequence[int]] | None = None,
    dtype: Mapping[str, Any] | None = None,
    node_attrs: Mapping[str, str] | None = None,
    hide_weights: bool = True,
) -> Any:
    """A `graphviz.Digraph` of the network. A notebook shows it, and `render()` saves it.

    Given the `shape` or `dtype` of the inputs by name, the edges show theirs, without the batch
    axis. `node_attrs` are Graphviz attributes for every node.
    """
    nodes = outline(symbol, shape or {}, dtype or {})
    if shape is not None:
        require_shapes(nodes)
    identity = _identities(nodes)
    font = {"fontname": "Helvetica", "fontsize": "11"}
    picture = _graphviz().Digraph(
        name=_text(title),
        filename=f"{title}.gv",
        format=save_format,
        graph_attr={"ranksep": "0.3"},
        node_attr={"style": "filled,rounded", **font},
        edge_attr={"dir": "back", **font},  # so the inputs are at the bottom, as in MXNet
    )
    shown = [node for node in nodes if not (hide_weights and node.is_weight)]
    for node in shown:
        picture.node(identity[node], **_look(node, node_attrs or {}))
    for node in shown:
        for source, output in node.inputs:
            if not (hide_weights and source.is_weight):
                label = _edge_label(source, output, shape is not None, dtype is not None)
                picture.edge(identity[node], identity[source], f" {label}" if label else None)
    return picture
