"""The workloads in PyTorch; its networks also feed ONNX Runtime and OpenVINO, in float32."""

import io
import os

import numpy as np
import torch
from cases import image_shape, parts_of
from torch import nn
from torch.nn import functional as F
from torch_graphs import zoo_network


def build(engine, name, s):
    group, what = parts_of(name)
    if group in ("call", "kernel"):
        return (_operator(what, s), np.asarray) if engine == "torch" else None
    net, x, rows, classes = _network(what, s)
    if s.get("dtype") == "float64":
        net, x = net.double(), x.double()
    if engine in ("onnxruntime", "openvino"):
        can_run = group != "train" and "dtype" not in s and s.get("interface") != "eager"
        return (exported(engine, net.eval(), x), np.asarray) if can_run else None
    if x.dim() == 4:
        net, x = net.to(memory_format=torch.channels_last), x.to(memory_format=torch.channels_last)
    run = torch.compile(net, options={"freezing": True}) if engine == "torch-compile" else net
    if group != "train":
        net.eval()
        return torch.no_grad()(lambda: run(x)), np.asarray
    label = torch.randint(classes, (rows,))
    if s.get("optimizer") == "adam":
        optimizer = torch.optim.Adam(net.parameters(), 1e-4, fused=True)
    else:
        optimizer = torch.optim.SGD(net.parameters(), 1e-4, momentum=0.9, fused=True)

    def train():
        optimizer.zero_grad()
        loss = F.cross_entropy(run(x), label)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return train, np.asarray


def _operator(what, s):
    def rand(*shape):
        return torch.rand(shape) * 2 - 1

    if "size" in s:
        c = s["channels"]
        x = rand(s["batch"], c, s["size"], s["size"])
        if what == "max_pool":
            return lambda: F.max_pool2d(x, 3, 2, 1)
        k, g = (1 if what == "conv1x1" else 3), (c if what == "depthwise" else 1)
        w, bias = rand(c, c // g, k, k), rand(c)
        return lambda: F.conv2d(x, w, bias, padding=k // 2, groups=g)
    if what == "batch_dot":
        a, b = rand(s["batch"], s["m"], s["k"]), rand(s["batch"], s["m"], s["k"])
        return lambda: torch.bmm(a, b.mT)
    if what in ("gemm", "gemm_skinny"):
        a, b = rand(s["m"], s["k"]), rand(s["k"], s["n"])
        return lambda: a @ b
    n = s["n"]
    if what == "dense":
        x, w, bias = rand(1, s["k"]), rand(n, s["k"]), rand(n)
        return lambda: F.linear(x, w, bias)
    a, b, c = (rand(s["m"], n) if "m" in s else rand(n)), rand(n), rand(n)
    host, add = b.numpy().copy(), torch.add
    if what == "take":
        index = torch.randint(s["m"], (s["k"],))
        return lambda: a.index_select(0, index)
    if what == "autograd":
        a.requires_grad_()
        head = torch.ones(n)

        def chain():
            y = a
            for _ in range(s["steps"]):
                y = y * b + a
            return torch.autograd.grad(y, a, head)[0]

        return chain
    return {
        "add": lambda: a + b,
        "invoke": lambda: add(a, b),
        "scalar": lambda: a * 2.0,
        "sum_axis": lambda: a.sum(1),
        "reshape": lambda: a.reshape((n, -1)),
        "slice": lambda: a[1:3],
        "from_numpy": lambda: torch.from_numpy(host.copy()),
        "to_numpy": lambda: a.numpy().copy(),
        "bias_add": lambda: a + b,
        "exp": lambda: a.exp(),
        "tanh": lambda: a.tanh(),
        "sum_rows": lambda: a.sum(1),
        "sum_columns": lambda: a.sum(0),
        "softmax": lambda: a.softmax(-1),
        "layer_norm": lambda: F.layer_norm(a, (n,), b, c),
        "transpose": lambda: a.T.contiguous(),
        "topk": lambda: a.topk(10)[0],
    }[what]


def _conv(cin, cout, k, stride=1, groups=1, relu=True):
    conv = nn.Conv2d(cin, cout, k, stride, k // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(cout)] + [nn.ReLU(True)] * relu


class _Residual(nn.Module):
    def __init__(self, cin, cout, stride, bottleneck):
        super().__init__()
        mid = cout // 4
        if bottleneck:  # Gluon's v1 strides in the first 1x1
            body = _conv(cin, mid, 1, stride) + _conv(mid, mid, 3) + _conv(mid, cout, 1, relu=False)
        else:
            body = _conv(cin, cout, 3, stride) + _conv(cout, cout, 3, relu=False)
        self.body = nn.Sequential(*body)
        self.skip = nn.Sequential(*(_conv(cin, cout, 1, stride, relu=False) if cin != cout else []))

    def forward(self, x):
        return F.relu(self.body(x) + self.skip(x))


class _WordModel(nn.Module):
    def __init__(self, layer, vocab, h):
        super().__init__()
        self.embed, self.rnn, self.out = nn.Embedding(vocab, h), layer(h, h, 2), nn.Linear(h, vocab)

    def forward(self, x):
        return self.out(self.rnn(self.embed(x))[0].flatten(0, 1))


def _network(what, s):
    """Return the network, its input, the rows of its output and the classes of its labels."""
    batch, h = s["batch"], s.get("hidden")
    if what in ("lstm", "gru"):
        x = torch.randint(s["vocab"], (s["steps"], batch))
        return _WordModel(getattr(nn, what.upper()), s["vocab"], h), x, x.numel(), s["vocab"]
    if what == "transformer":
        h = h // 4 * 4
        layers = [
            nn.TransformerEncoderLayer(h, 4, 4 * h, 0, "gelu", batch_first=True) for _ in "12"
        ]
        net = nn.Sequential(*layers, nn.Flatten(0, 1), nn.Linear(h, 10))
        return net, torch.rand(batch, s["steps"], h), batch * s["steps"], 10
    if what == "mlp":
        layers = [nn.Linear(784, h), nn.ReLU(), nn.Linear(h, 64), nn.ReLU(), nn.Linear(64, 10)]
        return nn.Sequential(*layers), torch.rand(batch, 784), batch, 10
    if what == "lenet":
        layers = [nn.Conv2d(1, 20, 5), nn.ReLU(), nn.MaxPool2d(2)]
        layers += [nn.Conv2d(20, 50, 5), nn.ReLU(), nn.MaxPool2d(2)]
        layers += [nn.Flatten(), nn.Linear(800, h), nn.ReLU(), nn.Linear(h, 10)]
        return nn.Sequential(*layers), torch.rand(batch, 1, 28, 28), batch, 10
    x = torch.rand(image_shape(s))
    if what not in ("mobilenet", "resnet18", "resnet50"):
        return zoo_network(what, x.shape), x, batch, 10
    if what == "mobilenet":
        layers, c = _conv(3, 32, 3, 2), 32
        widths = [64, 128, 128, 256, 256] + [512] * 6 + [1024] * 2
        for cout, stride in zip(widths, [1, 2] * 3 + [1] * 5 + [2, 1], strict=False):
            layers += _conv(c, c, 3, stride, groups=c) + _conv(c, cout, 1)
            c = cout
    else:
        deep = what == "resnet50"
        layers, c = [*_conv(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)], 64
        for stage, count in enumerate([3, 4, 6, 3] if deep else [2] * 4):
            for i in range(count):
                cout = (256 if deep else 64) << stage
                layers.append(_Residual(c, cout, 2 if stage and not i else 1, deep))
                c = cout
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(c, 1000)]
    return nn.Sequential(*layers), x, batch, 10


def exported(engine, net, x):
    file, threads = io.BytesIO(), len(os.sched_getaffinity(0))
    torch.backends.mha.set_fastpath_enabled(False)  # that path cannot be exported
    torch.onnx.export(net, x, file, input_names=["x"], dynamo=False)
    feed = {"x": x.numpy()}
    if engine == "onnxruntime":
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(file.getvalue(), options)
        return lambda: session.run(None, feed)[0]
    import openvino

    core = openvino.Core()
    config = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(
        core.read_model(file.getvalue()), "CPU", config
    ).create_infer_request()
    return lambda: request.infer(feed, share_inputs=True)[0]
