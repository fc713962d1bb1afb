import itertools

import numpy as np

from .row import Case, positive, row, state


def spelt_out(kernel, stride=None, dilate=None, pad=None):
    ones = (1,) * len(kernel)
    return stride or ones, dilate or ones, pad or (0,) * len(kernel)


def tap_slices(kernel, stride, dilate, outputs):
    """For each tap, the part of a padded image that it reads."""
    for tap in itertools.product(*map(range, kernel)):
        axes = zip(tap, stride, dilate, outputs, strict=True)
        yield (..., *[slice(t * d, t * d + (n - 1) * s + 1, s) for t, s, d, n in axes])


def windows(x, kernel, stride=None, dilate=None, pad=None, fill=0.0, overhang=None):
    """An array of (batch, channels, taps, outputs...)."""
    stride, dilate, pad = spelt_out(kernel, stride, dilate, pad)
    x = np.pad(x, [(0, 0), (0, 0), *zip(pad, pad, strict=True)], constant_values=fill)
    if overhang is not None:
        x = np.pad(x, [(0, 0), (0, 0), *[(0, s - 1) for s in stride]], constant_values=overhang)
    axes = zip(x.shape[2:], kernel, stride, dilate, strict=True)
    outputs = [(n - d * (k - 1) - 1) // s + 1 for n, k, s, d in axes]
    return np.stack([x[part] for part in tap_slices(kernel, stride, dilate, outputs)], axis=2)


def fold(columns, size, kernel, stride=None, dilate=None, pad=None):
    """The adjoint of `windows`."""
    stride, dilate, pad = spelt_out(kernel, stride, dilate, pad)
    image = np.zeros([*columns.shape[:2], *[n + 2 * p for n, p in zip(size, pad, strict=True)]])
    for tap, part in enumerate(tap_slices(kernel, stride, dilate, columns.shape[3:])):
        image[part] += columns[:, :, tap]
    return image[(..., *[slice(p, p + n) for n, p in zip(size, pad, strict=True)])]


def convolution(x, w, bias=0.0, *, num_filter, num_group=1, no_bias=False, layout=None, **window):
    if layout:
        x, w = np.moveaxis(x, -1, 1), np.moveaxis(w, -1, 1)
    taps = windows(x, **window)
    grouped = taps.reshape(len(x), num_group, -1, np.prod(taps.shape[3:]))
    y = w.reshape(num_group, num_filter // num_group, -1) @ grouped
    y = np.moveaxis(y.reshape(len(x), num_filter, *taps.shape[3:]), 1, -1) + bias
    return y if layout else np.moveaxis(y, -1, 1)


def deconvolution(x, w, bias=0.0, *, num_filter, num_group=1, no_bias=True, adj=0, **window):
    stride, dilate, pad = map(np.array, spelt_out(**window))
    reach = dilate * (np.array(window["kernel"]) - 1) + 1
    size = stride * (np.array(x.shape[2:]) - 1) + reach - 2 * pad + adj
    filters = w.reshape(num_group, len(w) // num_group, -1).swapaxes(1, 2)
    columns = filters @ x.reshape(len(x), num_group, len(w) // num_group, -1)
    y = fold(columns.reshape(len(x), num_filter, -1, *x.shape[2:]), size, **window)
    return np.moveaxis(np.moveaxis(y, 1, -1) + bias, -1, 1)


def im2col(x, **window):
    taps = windows(x, **window)
    return taps.reshape(len(x), -1, np.prod(taps.shape[3:]))


def col2im(columns, output_size, **window):
    like = windows(np.zeros((1, 1, *output_size)), **window).shape[2:]
    return fold(columns.reshape(len(columns), -1, *like), output_size, **window)


def pooling(x, pool_type="max", global_pool=False, pooling_convention="valid", **window):
    if window.pop("layout", None):
        moved = pooling(np.moveaxis(x, -1, 1), pool_type, global_pool, pooling_convention, **window)
        return np.moveaxis(moved, 1, -1)
    power, counts_padding = window.pop("p_value", 1), window.pop("count_include_pad", True)
    window = {"kernel": x.shape[2:]} if global_pool else window

    def taps(values, fill, beyond):
        overhang = beyond if pooling_convention == "full" else None
        return windows(values, fill=fill, overhang=overhang, **window)

    if pool_type == "max":
        return taps(x, -np.inf, -np.inf).max(axis=2)
    total = taps(x**power, 0, 0).sum(axis=2) ** (1 / power)
    return total / taps(np.ones_like(x), counts_padding, 0).sum(axis=2) ** (pool_type == "avg")


def conv(batch, channels, filters, size, kernel, groups=1, **attrs):
    shapes = (batch, channels, *size), (filters, channels // groups, *kernel), (filters,)
    return Case(*shapes, kernel=kernel, num_filter=filters, num_group=groups, **attrs)


def deconv(batch, channels, filters, size, kernel, groups=1, **attrs):
    shapes = (batch, channels, *size), (channels, filters // groups, *kernel), (filters,)
    return Case(
        *shapes, kernel=kernel, num_filter=filters, num_group=groups, no_bias=False, **attrs
    )


row(
    "Convolution",
    convolution,
    conv(2, 3, 5, (7, 8), (3, 3), pad=(1, 1)),
    conv(2, 14, 19, (9, 7), (3, 2), stride=(2, 1), dilate=(1, 2), pad=(2, 1)),
    conv(3, 4, 6, (11,), (4,), groups=2, stride=(3,)),
    conv(1, 2, 3, (4, 5, 4), (2, 3, 2), pad=(1, 1, 0)),
    conv(2, 11, 11, (6, 7), (3, 3), groups=11, stride=(2, 2), pad=(1, 1)),
    conv(3, 5, 7, (12, 11), (1, 1)),
    conv(2, 5, 7, (3, 3), (1, 1), stride=(2, 2), pad=(2, 2)),
    Case((2, 5, 6, 3), (4, 2, 2, 3), kernel=(2, 2), num_filter=4, no_bias=True, layout="NHWC"),
    large=conv(8, 32, 48, (28, 28), (3, 3), pad=(1, 1)),
    bad=[
        conv(1, 3, 4, (2, 2), (3, 3)),
        conv(1, 3, 4, (5, 5), (3, 3), groups=2),
        conv(1, 3, 4, (5, 5), (3, 3), stride=(0, 1)),
        conv(1, 3, 4, (5, 5), (3, 3), pad=(1,)),
    ],
)
row(
    "Deconvolution",
    deconvolution,
    deconv(2, 3, 5, (4, 5), (4, 4), stride=(2, 2), pad=(1, 1)),
    deconv(2, 4, 6, (3, 4), (3, 2), groups=2, stride=(3, 4), dilate=(2, 2), adj=(1, 3)),
    deconv(1, 9, 9, (5,), (3,), groups=9, stride=(2,)),
    deconv(1, 2, 3, (2, 3, 2), (2, 2, 3), stride=(1, 2, 1)),
    large=deconv(8, 32, 16, (28, 28), (4, 4), stride=(2, 2), pad=(1, 1)),
    bad=[deconv(1, 2, 2, (3, 3), (2, 2), adj=(1, 1)), deconv(1, 2, 2, (3,), (2,), target_shape=9)],
)
row(
    "im2col",
    im2col,
    Case((2, 3, 6, 7), kernel=(3, 2), stride=(1, 2), dilate=(2, 1), pad=(1, 1)),
    large=Case((8, 16, 32, 32), kernel=(3, 3)),
    bad=[Case((2, 3, 2), kernel=(3,))],
)
row(
    "col2im",
    col2im,
    Case((2, 12, 9), output_size=(4, 5), kernel=(2, 3), stride=(1, 2), pad=(0, 1)),
    large=Case((8, 144, 900), output_size=(32, 32), kernel=(3, 3)),
    bad=[Case((2, 12, 8), output_size=(4, 5), kernel=(2, 3))],
)
FULL = {"kernel": (3, 3), "stride": (2, 2), "pad": (1, 1), "pooling_convention": "full"}
row(
    "Pooling",
    pooling,
    Case((2, 5, 6, 7), kernel=(2, 2), stride=(2, 2)),
    Case((2, 3, 6, 8), **FULL),
    Case((2, 3, 6, 8), pool_type="avg", **FULL),
    Case((2, 6, 8, 19), pool_type="avg", count_include_pad=False, layout="NHWC", **FULL),
    Case((2, 3, 9), kernel=(3,), pool_type="lp", p_value=2),
    Case((1, 2, 4, 5, 4), kernel=(2, 3, 2), pool_type="sum"),
    Case((2, 3, 4, 5), global_pool=True, pool_type="avg"),
    Case((2, 3, 4, 5), global_pool=True),
    large=Case((8, 32, 56, 56), kernel=(3, 3), stride=(2, 2)),
    bad=[Case((1, 1, 2, 2), kernel=(3, 3)), Case((1, 1, 4, 4)), Case((1, 4, 4), kernel=(2, 2))],
)


def batch_norm(x, gamma, beta, mean, variance, eps=1e-3, fix_gamma=True, axis=1, **attrs):
    """The cases that train say so with a `momentum`."""
    x = np.moveaxis(x, axis, -1)
    if "momentum" in attrs and not attrs.get("use_global_stats"):
        mean, variance = (f(x.reshape(-1, len(beta)), axis=0) for f in (np.mean, np.var))
    y = (x - mean) / np.sqrt(variance + eps) * (1 if fix_gamma else gamma) + beta
    return np.moveaxis(y, -1, axis)


def norm(shape, train=False, **attrs):
    vector = (shape[attrs.get("axis", 1)],)
    attrs |= {"momentum": 0.5} if train else {}
    statistics = state(positive(vector)), state(positive(vector))
    return Case(shape, vector, vector, *statistics, train=train, **attrs)


LARGE = (16, 32, 28, 28)
row(
    "BatchNorm",
    batch_norm,
    norm((4, 3, 5, 5), train=True, fix_gamma=False),
    norm((70, 19), train=True),
    norm((3, 4, 5), fix_gamma=False, axis=-1),
    norm((3, 4, 5), train=True, fix_gamma=False, use_global_stats=True),
    large=norm(LARGE, train=True, fix_gamma=False),
    bad=[Case((2, 3), (2,), (3,), (3,), (3,)), Case((2, 3), (3,), (3,), (3,), (3,), axis=2)],
)
row(
    "_contrib_SyncBatchNorm",
    batch_norm,
    norm((4, 3, 2, 2), train=True, fix_gamma=False, key="a"),
    large=norm(LARGE, train=True, key="b"),
)
row(
    "_contrib_BatchNormWithReLU",
    lambda *inputs, **attrs: np.maximum(batch_norm(*inputs, **attrs), 0),
    norm((4, 3, 2, 2), train=True, fix_gamma=False),
    large=norm(LARGE, train=True),
)
