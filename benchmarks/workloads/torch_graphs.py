"""Image networks in MXNet's graph format, rebuilt in PyTorch with random weights, for timing."""

import ast
import json
import os
from functools import partial

import torch
from torch import nn
from torch.nn import functional as F

FUNCTIONS = {
    "relu": F.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "elemwise_add": torch.add,
    "Flatten": partial(torch.flatten, start_dim=1),
    "Dropout": lambda x: x,
}


def _value(text):
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _pooling(a):
    if a.get("global_pool"):
        return nn.AdaptiveAvgPool2d(1)
    layer = nn.AvgPool2d if a.get("pool_type") == "avg" else nn.MaxPool2d
    rounds_up = a.get("pooling_convention") == "full"
    return layer(a["kernel"], a.get("stride") or 1, a.get("pad") or 0, ceil_mode=rounds_up)


def layer_for(op, a, x):
    """A module or function like the operator with attributes `a`, for inputs like x."""
    bias = not a.get("no_bias")
    if op == "Convolution":
        window = a["kernel"], a.get("stride") or 1, a.get("pad") or 0, a.get("dilate") or 1
        return nn.Conv2d(x.shape[1], a["num_filter"], *window, a.get("num_group", 1), bias)
    if op == "FullyConnected":
        return nn.Sequential(nn.Flatten(), nn.Linear(x[0].numel(), a["num_hidden"], bias))
    if op == "BatchNorm":
        return nn.BatchNorm2d(x.shape[1])
    if op == "Pooling":
        return _pooling(a)
    if op == "clip":
        return nn.Hardtanh(a["a_min"], a["a_max"])
    if op == "Concat":
        return lambda *parts: torch.cat(parts, a.get("dim", 1))
    return FUNCTIONS[a["act_type"] if op == "Activation" else op]


class GraphNetwork(nn.Module):
    def __init__(self, text, shape):
        super().__init__()
        graph = json.loads(text)
        self.steps, self.outputs = [], [head[0] for head in graph["heads"]]
        self.input = [node["name"] for node in graph["nodes"]].index("data")
        values = {self.input: torch.zeros(shape)}
        for index, node in enumerate(graph["nodes"]):
            if sources := [source for source, *_ in node["inputs"] if source in values]:
                attrs = {key: _value(value) for key, value in node.get("attrs", {}).items()}
                layer = layer_for(node["op"], attrs, values[sources[0]])
                if isinstance(layer, nn.Module):
                    self.add_module(str(index), layer.eval())
                values[index] = layer(*(values[source] for source in sources)).detach()
                self.steps.append((index, layer, sources))
        self.last_uses = {source: index for index, _, sources in self.steps for source in sources}

    def forward(self, x):
        values = {self.input: x}
        for index, layer, sources in self.steps:
            values[index] = layer(*(values[source] for source in sources))
            for source in set(sources):
                if self.last_uses[source] == index and source not in self.outputs:
                    del values[source]
        outputs = tuple(values[index] for index in self.outputs)
        return outputs if len(outputs) > 1 else outputs[0]


def zoo_network(name, shape):
    os.environ["MXNET_ENABLE_CYTHON"] = "0"  # this interpreter may not be the one it was built for
    import mxlite as mx

    symbol = mx.gluon.model_zoo.vision.get_model(name)(mx.sym.var("data"))
    return GraphNetwork(symbol.tojson(), shape)
