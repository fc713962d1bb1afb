import numpy as np

from .row import NUMBERS, Case, row


def reduction(name, formula, **fields):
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
        large=Case((100, 100, 100), axis=1),
        bad=[Case((2, 3), axis=2), Case((2, 3), axis=(0, 0)), Case((2, 3), axes=0)],
        dtypes=NUMBERS,
        **fields,
    )


reduction("sum", np.sum)
reduction("mean", np.mean)
