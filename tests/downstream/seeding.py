"""Weights and inputs that are the same under MXNet and mxlite, whose generators differ."""

import zlib

import mxnet as mx
import numpy as np


def generator(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def images(*shape):
    return mx.nd.array(generator("images").standard_normal(shape, np.float32))


class Seeded(mx.init.Initializer):
    """Draws by the parameter's name, or by `key`, and keeps the activations near 1."""

    def __init__(self, key=None):
        super().__init__()
        self.key = key

    def _init_weight(self, name, array):
        noise = generator(self.key or name).random(array.shape, np.float32) * 2 - 1
        if name.endswith("weight"):
            array[:] = noise * (4 * array.shape[0] / array.size) ** 0.5
        else:
            array[:] = noise / 4 + name.endswith(("gamma", "_var"))


def seeded(net):
    for path, param in net._collect_params_with_prefix().items():
        if not isinstance(param, mx.gluon.Constant):
            param.init = Seeded(path)
    net.initialize(force_reinit=True)
    return net
