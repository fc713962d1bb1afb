import numpy as np

from .row import NUMBERS, Case, Input, fixed, row, uniform


def reduction(name, formula, *more_cases, **fields):
    def reference(x, axis=(), keepdims=False, exclude=False):
        listed = {a % x.ndim for a in np.atleast_1d(axis)}
        axes = [a for a in range(x.ndim) if not listed or (a in listed) != exclude]
        return formula(x, axis=tuple(axes), keepdims=keepdims)

    row(
        name,
        reference,
        Case((3, 5), axis=1),
        Case((2, 3)),
        Case((2, 3, 2, 3), axis=(0, -2), keepdims=True),
        Case((3, 2, 19), axis=2, exclude=True),
        *more_cases,
        large=Case((100, 100, 100), axis=1),
        bad=[Case((2, 3), axis=2), Case((2, 3), axis=(0, 0)), Case((2, 3), axes=0)],
        dtypes=NUMBERS,
        **fields,
    )


reduction("sum", np.sum)
reduction("mean", np.mean)

BIG = (1000, 1000)
WITH_ZEROS = Case(fixed([[2, 0, 3], [0, 4, 0], [1, 2, 3]], is_data=True), axis=1)


def with_nans(shape):
    def draw(rng, dtype):
        x = uniform(shape).draw(rng, dtype)
        if x.dtype.kind == "f":
            x.flat[::3] = np.nan
        return x

    return Input(draw)


reduction("max", np.max)
reduction("min", np.min)
reduction("prod", np.prod, WITH_ZEROS)
reduction("nansum", np.nansum, Case(with_nans((4, 5)), axis=0))
reduction("nanprod", np.nanprod, Case(with_nans((4, 5)), axis=1), WITH_ZEROS)
reduction("_square_sum", lambda x, **where: np.sum(x * x, **where))


def norm(x, ord=2, axis=None, keepdims=False, out_dtype=None):
    return np.sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


row(
    "norm",
    norm,
    Case((3, 5)),
    Case((3, 4, 5), ord=1, axis=(0, 2), keepdims=True),
    Case((3, 19), axis=0, out_dtype="float64"),
    large=Case(BIG, axis=1),
    bad=[Case((2, 3), ord=3), Case((2, 3), axis=2)],
    result_dtype=lambda out_dtype=None, **_: out_dtype,
)
row(
    "moments",
    lambda x, axes=None, keepdims=False: [f(x, axes, keepdims=keepdims) for f in (np.mean, np.var)],
    Case((3, 5), axes=(1,)),
    Case((3, 4, 5), axes=(0, 2), keepdims=True),
    Case((2, 3)),
    large=Case(BIG, axes=(1,)),
    bad=[Case((2, 3), axes=(2,))],
)
row(
    "cumsum",
    lambda a, axis=None, dtype=None: np.cumsum(a, axis),
    Case((3, 5), axis=1),
    Case((2, 3)),
    Case((2, 3, 600), axis=-2),
    Case((5,), dtype="float64"),
    large=Case(BIG, axis=1),
    bad=[Case((2, 3), axis=2)],
    dtypes=NUMBERS,
)

for name in "argmax", "argmin":
    row(
        name,
        getattr(np, name),
        Case((3, 5), axis=1),
        Case((4, 5)),
        Case((2, 3, 19), axis=-2, keepdims=True),
        Case(with_nans((4, 5)), axis=0),
        large=Case(BIG, axis=1),
        bad=[Case((2, 3), axis=2), Case((2, 0), axis=1)],
        dtypes=NUMBERS,
    )
row(
    "argmax_channel",
    lambda x: x.argmax(1),
    Case((3, 5)),
    Case((2, 3, 4)),
    large=Case(BIG),
    bad=[Case((3,))],
)


def topk(x, axis=-1, k=1, ret_typ="indices", is_ascend=False, dtype=None):
    source, along = (x.ravel(), 0) if axis is None else (x, axis)
    order = np.argsort(source if is_ascend else -source, along, kind="stable")
    picked = np.take(order, range(k or source.shape[along]), along)
    values, mask = np.take_along_axis(source, picked, along), np.zeros_like(source)
    np.put_along_axis(mask, picked, 1, along)
    results = {"indices": picked, "value": values, "both": [values, picked]}
    return results.get(ret_typ, mask.reshape(x.shape))


def sorting(name, ret_typ, **fields):
    row(
        name,
        lambda x, is_ascend=True, **attrs: topk(
            x, k=0, ret_typ=ret_typ, is_ascend=is_ascend, **attrs
        ),
        Case((3, 5)),
        Case((2, 4, 3), axis=1, is_ascend=False),
        Case((2, 3), axis=None),
        large=Case(BIG),
        bad=[Case((2, 3), axis=2)],
        dtypes=NUMBERS,
        **fields,
    )


def topk_dtype(ret_typ="indices", dtype="float32", **_):
    return {"indices": dtype, "both": (None, dtype)}.get(ret_typ)


sorting("sort", "value")
sorting("argsort", "indices", result_dtype="float32")
row(
    "topk",
    topk,
    Case((3, 5), k=2, ret_typ="both"),
    Case((2, 70), k=3, dtype="int32"),
    Case((4, 3), axis=0, k=2, ret_typ="value", is_ascend=True),
    Case((4, 3), axis=None, k=5, ret_typ="mask"),
    Case((2, 3), k=0),
    large=Case((256, 4096), k=10, ret_typ="value"),
    bad=[Case((2, 3), k=4), Case((2, 3), ret_typ="all"), Case((300,), k=300, dtype="uint8")],
    dtypes=NUMBERS,
    result_dtype=topk_dtype,
)

row(
    "_histogram",
    lambda x, bins=None, bin_cnt=None, range=None: np.histogram(x, bin_cnt or bins, range),
    Case((3, 7), bin_cnt=4, range=(-0.5, 1.5)),
    Case((3, 7), fixed([-1, -0.25, 0, 0.75])),
    large=Case(BIG, bin_cnt=16, range=(-1, 1)),
    bad=[
        Case((3,), bin_cnt=0, range=(0, 1)),
        Case((3,), bin_cnt=2, range=(1, 0)),
        Case((3,), bin_cnt=2),
        Case((3,), fixed([1, 0])),
    ],
    result_dtype=("int64", None),
)
row(
    "_contrib_allclose",
    lambda a, b, equal_nan=True, **tolerances: np.allclose(a, b, equal_nan=equal_nan, **tolerances),
    Case((3, 7), (3, 7), atol=2),
    Case((3, 7), (3, 7), rtol=0.5),
    Case(*[fixed([np.nan, np.inf])] * 2),
    Case(*[fixed([np.nan])] * 2, equal_nan=False),
    large=Case(BIG, BIG, atol=2),
    bad=[Case((2,), (3,))],
    result_dtype="uint8",
)
