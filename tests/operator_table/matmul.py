import numpy as np

from .row import Case, row


def dot(a, b, transpose_a=False, transpose_b=False):
    return np.tensordot(a, b, (0 if transpose_a else -1, -1 if transpose_b else 0))


def batch_dot(a, b, transpose_a=False, transpose_b=False):
    return (a.swapaxes(-1, -2) if transpose_a else a) @ (b.swapaxes(-1, -2) if transpose_b else b)


def fully_connected(x, weight, bias=0, *, num_hidden, no_bias=False, flatten=True):
    return (x.reshape(len(x), -1) if flatten else x) @ weight.T + bias


row(
    "dot",
    dot,
    Case((7, 5), (5, 19)),
    Case((5,), (5,)),
    Case((4, 2, 3), (5, 4), transpose_a=True, transpose_b=True),
    large=Case((500, 600), (600, 400)),
    bad=[Case((2, 3), (4, 5))],
)
row(
    "batch_dot",
    batch_dot,
    Case((3, 7, 5), (3, 5, 4)),
    Case((2, 2, 5, 7), (2, 2, 5, 4), transpose_a=True),
    Case((3, 7, 5), (3, 4, 5), transpose_b=True),
    large=Case((32, 128, 64), (32, 64, 128)),
    bad=[Case((2, 3, 4), (3, 4, 5)), Case((2, 3, 4), (2, 3, 4))],
)
row(
    "FullyConnected",
    fully_connected,
    Case((4, 2, 3), (5, 6), (5,), num_hidden=5),
    Case((4, 2, 3), (17, 3), num_hidden=17, no_bias=True, flatten=False),
    large=Case((256, 784), (512, 784), (512,), num_hidden=512),
    bad=[Case((4, 3), (5, 4), (5,), num_hidden=5), Case((4, 3), (5, 3), num_hidden=5)],
)
