"""Slicing, joining, splitting and padding."""

import functools

import numpy as np

from .row import NUMBERS, Case, row, state, uniform

BIG = (100, 100, 100)
row = functools.partial(row, dtypes=NUMBERS)


def key(begin, end, step=None):
    return tuple(map(slice, begin, end, step or [None] * len(begin)))


row(
    "slice",
    lambda x, **ranges: x[key(**ranges)],
    Case((4, 5, 6), begin=(1, None), end=(-1, 9)),
    Case((4, 9), begin=(None, 7), end=(None, 1), step=(-1, -2)),
    Case((4, 9), begin=(1,), end=(3,)),
    large=Case(BIG, begin=(5, 5, 5), end=(95, 95, 95)),
    bad=[
        Case((3,), begin=(0, 0), end=(1, 1)),
        Case((3, 3), begin=(0, 0), end=(1,)),
        Case((3,), begin=(0,), end=(1,), step=(0,)),
    ],
)
row(
    "slice_axis",
    lambda x, axis, begin, end: x.take(range(x.shape[axis])[begin:end], axis),
    Case((3, 7, 2), axis=1, begin=2, end=-1),
    Case((3, 7), axis=-2, begin=-2, end=None),
    large=Case(BIG, axis=1, begin=10, end=90),
    bad=[Case((5,), axis=0, begin=b, end=e) for b, e in [(0, 6), (-6, 2), (3, 3), (3, 1)]],
)


def slice_like(x, like, axes=None):
    for axis in np.arange(x.ndim)[list(axes) if axes else ...]:
        x = x.take(range(like.shape[axis]), axis)
    return x


row(
    "slice_like",
    slice_like,
    Case((4, 5), (2, 3)),
    Case((4, 5, 6), (9, 2), axes=(-2,)),
    large=Case(BIG, (90, 90, 90)),
    bad=[Case((2, 2), (2, 3)), Case((2, 2), (2,)), Case((2, 2), (2,), axes=(1,))],
)
row(
    "reverse",
    np.flip,
    Case((3, 4, 5), axis=(0, -1)),
    Case((3, 4, 5), axis=1),
    large=Case(BIG, axis=2),
    bad=[Case((2, 3), axis=2), Case((2, 3), axis=(0, -2))],
)
row(
    "diag",
    lambda x, k=0, axis1=0, axis2=1: np.diag(x, k) if x.ndim == 1 else x.diagonal(k, axis1, axis2),
    Case((4, 6), k=1),
    Case((3,), k=-2),
    Case((3, 2, 5), k=-1, axis1=-1, axis2=0),
    large=Case(BIG, axis1=1, axis2=2),
    bad=[Case((2, 2), k=3), Case((2, 2), axis1=1), Case((2, 2), axis2=2)],
)


def assigned(x, scalar, **ranges):
    x[key(**ranges)] = scalar
    return x


row(
    "_slice_assign",
    assigned,
    Case((4, 6), (2, 3), begin=(1, None), end=(3, None), step=(1, -2)),
    Case((5,), (5,), begin=(None,), end=(None,), step=(-1,)),
    large=Case(BIG, (50, 50, 100), begin=(0, 50), end=(50, 100)),
    bad=[Case((4,), (3,), begin=(0,), end=(2,))],
)
row(
    "_slice_assign_scalar",
    assigned,
    Case((4, 6), scalar=3, begin=(1, 2), end=(3, None)),
    large=Case(BIG, scalar=3, begin=(0, 50), end=(50, 100)),
    bad=[Case((4,), begin=(0, 0), end=(2, 2))],
)
row(
    "Concat",
    lambda *parts, dim=1: np.concatenate(parts, dim),
    Case((2, 3, 4), (2, 1, 4), (2, 5, 4)),
    Case((2, 3), state(uniform((1, 3))), (4, 3), dim=-2),
    large=Case(BIG, (100, 50, 100)),
    bad=[Case((2, 3), (3, 3)), Case((2, 3), (2, 3, 1)), Case((2,), (2,))],
)
row(
    "_rnn_param_concat",
    lambda *parts, dim: np.concatenate(parts, dim),
    Case((12,), (4,), (3,), dim=0),
    large=Case((500_000,), (500_000,), (1000,), dim=0),
    bad=[Case((2,), (2, 1), dim=0)],
)
row(
    "stack",
    lambda *parts, axis=0: np.stack(parts, axis),
    Case((2, 3), (2, 3), (2, 3)),
    Case((2, 3), (2, 3), axis=-1),
    large=Case(BIG, BIG, axis=1),
    bad=[Case((2, 3), (3, 2)), Case((2,), axis=2)],
)


def split(x, where, axis=1, squeeze_axis=False):
    return [part.squeeze(axis) if squeeze_axis else part for part in np.array_split(x, where, axis)]


row(
    "SliceChannel",
    lambda x, num_outputs, **attrs: split(x, num_outputs, **attrs),
    Case((2, 6, 3), num_outputs=3),
    Case((2, 3), num_outputs=3, axis=-1, squeeze_axis=True),
    Case((2,), num_outputs=2, axis=0, squeeze_axis=True),
    large=Case(BIG, num_outputs=4),
    bad=[
        Case((2, 5), num_outputs=2),
        Case((2, 4), num_outputs=2, squeeze_axis=True),
        Case((2, 4), num_outputs=0),
    ],
)
row(
    "_split_v2",
    lambda x, indices, sections=0, **attrs: split(x, sections or indices[1:], **attrs),
    Case((2, 7), indices=(0, 1, 5)),
    Case((7, 2), indices=(), sections=3, axis=0),
    large=Case(BIG, indices=(0, 10, 50)),
    bad=[Case((2, 7), indices=wrong) for wrong in [(1, 2), (0, 4, 2), (0, 8), ()]],
)


def pad(x, mode, pad_width, constant_value=0):
    widths = np.reshape(pad_width, (-1, 2))
    extra = {"constant_values": constant_value} if mode == "constant" else {}
    padded = np.pad(x, widths.clip(min=0), mode, **extra)
    return padded[tuple(slice(-a, b or None) for a, b in widths.clip(max=0))]


IMAGE_BORDER = (0, 0, 0, 0, 2, 1, 1, 2)
row(
    "Pad",
    pad,
    Case((2, 2, 3, 4), mode="constant", pad_width=IMAGE_BORDER, constant_value=3),
    Case((2, 2, 3, 4), mode="edge", pad_width=IMAGE_BORDER),
    Case((1, 2, 3, 4, 3), mode="reflect", pad_width=(*IMAGE_BORDER, 0, 0)),
    Case((3, 4), mode="constant", pad_width=(1, -1, -2, 1)),
    Case((3, 4), mode="reflect", pad_width=(1, -1, -2, 1)),
    large=Case((10, 10, 100, 100), mode="reflect", pad_width=IMAGE_BORDER),
    bad=[
        Case((1, 1, 2, 3), mode="reflect", pad_width=IMAGE_BORDER),
        Case((3, 3), mode="edge", pad_width=IMAGE_BORDER),
        Case((3,), mode="constant", pad_width=(-4, 2)),
    ],
)
