import numpy as np

from .row import NUMBERS, Case, row

BIG = (1000, 1000)


def source(name, reference, **attrs):
    cases = [Case(shape=(2, 3), dtype=dtype, **attrs) for dtype in NUMBERS]
    bad = [Case(shape=(2, -3), **attrs), Case(shape=(2,), ctx="gpu(0)", **attrs)]
    row(name, reference, *cases, large=Case(shape=BIG, **attrs), bad=bad, dtypes=["float32"])


source("_zeros", np.zeros)
source("_ones", np.ones)
source("_full", lambda shape, value, dtype: np.full(shape, value), value=7)
for name in "zeros_like", "ones_like":
    cases = Case((2, 3)), Case((2,), dtype="float64")
    row(name, getattr(np, name), *cases, large=Case(BIG), dtypes=NUMBERS)

row(
    "Cast",
    lambda x, dtype: x,
    Case((3, 7), dtype="float64"),
    large=Case(BIG, dtype="float16"),
    bad=[Case((2,), dtype="complex64"), Case((2,))],
    dtypes=NUMBERS,
)
row("_copyto", np.copy, Case((2, 3)), large=Case(BIG), dtypes=NUMBERS)
