import numpy as np

from .row import Case, row


def standardize(x, gamma, beta, axis, eps):
    mean, deviation = x.mean(axis, keepdims=True), np.sqrt(x.var(axis, keepdims=True) + eps)
    return (x - mean) / deviation * gamma + beta, mean, deviation


def layer_norm(x, gamma, beta, axis=-1, eps=1e-5, output_mean_var=False):
    shape = [-1 if i == axis % x.ndim else 1 for i in range(x.ndim)]
    results = standardize(x, gamma.reshape(shape), beta.reshape(shape), axis, eps)
    return results if output_mean_var else results[0]


def group_norm(x, gamma, beta, num_groups=1, eps=1e-5, output_mean_var=False):
    groups = x.reshape(len(x), num_groups, -1)
    y, mean, deviation = standardize(groups, gamma[:, None], beta[:, None], 2, eps)
    y = y.reshape(x.shape)
    return [y, mean[..., 0], deviation[..., 0]] if output_mean_var else y


def l2_normalization(x, eps=1e-10, mode="instance"):
    axes = 1 if mode == "channel" else tuple(range(1 if mode == "instance" else 2, x.ndim))
    return x / np.sqrt((x * x).sum(axes, keepdims=True) + eps)


def lrn(x, nsize, alpha=1e-4, beta=0.75, knorm=2):
    channels = np.arange(x.shape[1])
    window = abs(channels[:, None] - channels) <= nsize // 2
    return x / (knorm + alpha / nsize * np.einsum("cd,ndhw->nchw", window, x * x)) ** beta


row(
    "LayerNorm",
    layer_norm,
    Case((4, 10), (10,), (10,)),
    Case((70, 75), (75,), (75,), eps=0.1, output_mean_var=True),
    Case((2, 5, 71), (5,), (5,), axis=1, output_mean_var=True),
    Case((300, 3), (300,), (300,), axis=0),
    large=Case((1024, 768), (768,), (768,)),
    bad=[Case((2, 4), (6,), (6,)), Case((2, 4), (4,), (4,), axis=2)],
)
row(
    "InstanceNorm",
    lambda x, gamma, beta, eps=1e-3: group_norm(x, gamma, beta, x.shape[1], eps),
    Case((2, 3, 4, 5), (3,), (3,)),
    Case((2, 3, 7), (3,), (3,), eps=0.1),
    large=Case((8, 32, 56, 56), (32,), (32,)),
    bad=[Case((2, 3), (3,), (3,)), Case((2, 3, 4), (4,), (4,))],
)
row(
    "GroupNorm",
    group_norm,
    Case((2, 6, 4, 5), (2,), (2,), num_groups=2),
    Case((2, 6, 7), (3,), (3,), num_groups=3, eps=0.1, output_mean_var=True),
    large=Case((8, 32, 56, 56), (8,), (8,), num_groups=8),
    bad=[Case((2, 5, 3), (2,), (2,), num_groups=2), Case((2, 4, 3), (1,), (1,), num_groups=0)],
)
row(
    "L2Normalization",
    l2_normalization,
    Case((3, 4, 5)),
    Case((2, 4, 9, 8), mode="channel"),
    Case((2, 4, 3, 5), mode="spatial", eps=0.5),
    large=Case((2, 512, 38, 38), mode="channel"),
    bad=[Case((2, 4), mode="spatial")],
)
row(
    "LRN",
    lrn,
    Case((2, 7, 3, 4), nsize=5, alpha=2),
    Case((2, 2, 5, 5), nsize=7, alpha=2, beta=0.6, knorm=1),
    large=Case((8, 96, 27, 27), nsize=5),
    bad=[Case((2, 7, 3, 4), nsize=4), Case((2, 7), nsize=3)],
)
