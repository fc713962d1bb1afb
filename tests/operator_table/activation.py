import math

import numpy as np

from .row import Case, fixed, indices, row, uniform


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def activation(x, act_type):
    return {
        "relu": np.maximum(x, 0),
        "sigmoid": sigmoid(x),
        "softrelu": np.logaddexp(x, 0),
        "softsign": x / (1 + abs(x)),
        "tanh": np.tanh(x),
    }[act_type]


def leaky_relu(x, gamma=None, act_type="leaky", slope=0.25, lower_bound=0.125, upper_bound=0.334):
    if act_type == "gelu":
        return x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2
    if act_type == "selu":
        return 1.0507009873554805 * leaky_relu(x, act_type="elu", slope=1.6732632423543772)
    if act_type == "rrelu":
        slope = (lower_bound + upper_bound) / 2
        return [leaky_relu(x, slope=slope), np.full_like(x, slope)]
    if act_type == "prelu":
        gamma = gamma[None] if gamma.ndim == 1 < x.ndim else gamma
        slope = gamma.reshape(gamma.shape + (1,) * (x.ndim - gamma.ndim))
    return np.where(x > 0, x, slope * (np.expm1(x) if act_type == "elu" else x))


def softmax(x, length=None, axis=-1, temperature=1, dtype=None, use_length=False):
    powers = np.exp(x / temperature)
    if use_length:
        powers = powers * (np.indices(x.shape)[axis] < np.expand_dims(length, axis))
    return powers / np.maximum(powers.sum(axis, keepdims=True), 1e-300)


row(
    "Activation",
    activation,
    *[
        Case(uniform((3, 19), -6, 6), act_type=kind)
        for kind in ("relu", "sigmoid", "softrelu", "softsign", "tanh")
    ],
    large=Case((1000, 1000), act_type="softrelu"),
    bad=[Case((3,)), Case((3,), act_type="swish")],
)
row(
    "LeakyReLU",
    leaky_relu,
    Case((3, 19)),
    Case((3, 19), slope=-0.5),
    *[Case(uniform((3, 19), -4, 4), act_type=kind) for kind in ("elu", "selu", "gelu", "rrelu")],
    Case((2, 3, 19), (3,), act_type="prelu"),
    Case((2, 3, 19), (1,), act_type="prelu"),
    Case((2, 3, 4), (2, 3), act_type="prelu"),
    Case((5,), (5,), act_type="prelu"),
    large=Case((16, 64, 32, 32), (64,), act_type="prelu"),
    bad=[
        Case((2, 3, 4), (4,), act_type="prelu"),
        Case((2, 1), (2, 3), act_type="prelu"),
        Case((3,), act_type="rrelu", lower_bound=1),
    ],
)
row(
    "softmax",
    softmax,
    Case((4, 10)),
    Case((2, 151), temperature=0.4),
    Case((2, 5, 71), axis=1, temperature=-2),
    Case((300, 3), axis=0),
    Case((3, 5), dtype="float64"),
    Case((4, 19), fixed([0, 3, 19, 40], "int32"), use_length=True),
    Case((2, 5, 3), indices((2, 3), 6, "int64"), axis=1, use_length=True),
    large=Case((1024, 1000)),
    bad=[
        Case((3, 5), axis=2),
        Case((3, 5), temperature=0),
        Case((3, 5), dtype="int32"),
        Case((3, 5), indices((5,), 5), use_length=True),
    ],
)
row(
    "log_softmax",
    lambda x, **attrs: np.log(softmax(x, **attrs)),
    Case((4, 10)),
    Case((2, 5, 71), axis=-2, temperature=0.5),
    large=Case((16, 21, 64, 64), axis=1),
    bad=[Case((3, 5), use_length=True)],
)
row(
    "softmin",
    lambda x, **attrs: softmax(-x, **attrs),
    Case((4, 10)),
    Case((4, 10), axis=0, temperature=3),
    large=Case((20000, 10)),
)
row(
    "SoftmaxActivation",
    lambda x, mode="instance": softmax(x, axis=1 if mode == "channel" else -1),
    Case((4, 10)),
    Case((2, 3, 4)),
    Case((2, 3, 4, 5), mode="channel"),
    large=Case((8, 2, 200, 200), mode="channel"),
    bad=[Case((4,), mode="channel")],
)
