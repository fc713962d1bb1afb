import numpy as np

from .row import NUMBERS, Case, row, zero_gradient

BIG = (100, 100, 100)

row(
    "Reshape",
    lambda x, shape: x.reshape(shape),
    Case((2, 3, 4), shape=(4, -1)),
    large=Case(BIG, shape=(1000, -1)),
    bad=[Case((2, 4), shape=(1,)), Case((2, 4), shape=(-1, -1)), Case((8,), shape=(0, 0))],
    dtypes=NUMBERS,
)
row("Flatten", lambda x: x.reshape(len(x), -1), Case((2, 3, 4)), large=Case(BIG), dtypes=NUMBERS)
row("_copy", np.copy, Case((2, 3)), large=Case(BIG), dtypes=NUMBERS)
row("BlockGrad", np.copy, Case((2, 3)), large=Case(BIG), dtypes=NUMBERS, gradient=zero_gradient)
row(
    "transpose",
    np.transpose,
    Case((19, 37)),
    Case((3, 17, 2, 9), axes=(0, 3, 2, 1)),
    Case((3, 1, 5), axes=(1, 0, -1)),
    large=Case(BIG, axes=(0, 2, 1)),
    bad=[Case((2, 3), axes=(0, 0)), Case((2, 3), axes=(0,))],
    dtypes=NUMBERS,
)
row(
    "broadcast_to",
    lambda x, shape: np.broadcast_to(x, [n or old for n, old in zip(shape, x.shape, strict=True)]),
    Case((1, 3, 1), shape=(2, 0, 5)),
    large=Case((100, 1, 100), shape=BIG),
    bad=[Case((2, 3), shape=(4, 3)), Case((2, 3), shape=(1, 3))],
    dtypes=NUMBERS,
)
