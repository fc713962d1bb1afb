import numpy as np

from .row import NUMBERS, Case, fixed, row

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
row("_dormant_zeros_like", np.zeros_like, Case((2, 3)), dtypes=NUMBERS)

row(
    "Cast",
    lambda x, dtype: x,
    Case((3, 7), dtype="float64"),
    large=Case(BIG, dtype="float16"),
    bad=[Case((2,), dtype="complex64"), Case((2,))],
    dtypes=NUMBERS,
)
row("_copyto", np.copy, Case((2, 3)), large=Case(BIG), dtypes=NUMBERS)
row("amp_cast", lambda x, dtype: x, Case((3, 7), dtype="float64"), large=Case(BIG, dtype="float16"))
row(
    "amp_multicast",
    lambda *arrays, num_outputs: arrays,
    Case((3, 7), fixed([1, 2], "float16"), num_outputs=2),
    large=Case(BIG, BIG, num_outputs=2),
    bad=[Case((2,), num_outputs=2)],
)
row(
    "cast_storage",
    lambda x, stype: x,
    Case((3, 7), stype="default"),
    bad=[Case((3, 7), stype="csr")],
    dtypes=NUMBERS,
)
row("shape_array", lambda x: np.array(x.shape), Case((3, 7)), dtypes=NUMBERS, result_dtype="int64")
row("size_array", np.size, Case((3, 7)), dtypes=NUMBERS, result_dtype="int64")


def arange(start, stop=None, step=1, repeat=1, dtype=None):
    return np.arange(start, stop, step).repeat(repeat)


def arange_like(x, start=0, step=1, repeat=1, axis=None):
    shape = x.shape if axis is None else x.shape[axis]
    return (start + np.arange(np.prod(shape)) // repeat * step).reshape(shape)


row(
    "_arange",
    arange,
    Case(start=7),
    Case(start=1, stop=-2.1, step=-0.25, repeat=2),
    Case(start=2**60, stop=2**60 + 3, dtype="int64"),
    Case(start=0, stop=1200, step=2, dtype="int32"),
    large=Case(start=10**6),
    bad=[Case(start=3, step=0), Case(start=3, repeat=0), Case(start=np.inf), Case(start=np.nan)],
    dtypes=["float32"],
)
row(
    "_contrib_arange_like",
    arange_like,
    Case((2, 3)),
    Case((2, 5), start=2, step=3, repeat=2, axis=-1),
    large=Case(BIG),
    bad=[Case((2,), axis=1)],
    dtypes=NUMBERS,
)
row(
    "_linspace",
    np.linspace,
    Case(start=1, stop=2, num=7),
    Case(start=1, stop=-2, num=4, endpoint=False),
    Case(start=1, stop=2, num=1),
    Case(start=0, stop=10, num=4, dtype="int32"),
    large=Case(start=0, stop=1, num=10**6),
    bad=[Case(start=0, stop=1, num=-1)],
    dtypes=["float32"],
)
row(
    "_eye",
    np.eye,
    Case(N=3),
    Case(N=2, M=4, k=1, dtype="int8"),
    Case(N=4, M=2, k=-3),
    Case(N=2, k=9),
    large=Case(N=1000),
    bad=[Case(N=-1)],
    dtypes=["float32"],
)
