"""Operators that resize, pool or sample (N, C, H, W) data."""

import numpy as np

from .row import NUMBERS, Case, Input, fixed, row, state, uniform

# In float16, positions are too coarse for the rounding to pixels to agree with the reference.
WIDE = ("float32", "float64")


def tent(positions, size):
    """The weight of each pixel in linear interpolation at each position."""
    return np.maximum(0, 1 - np.abs(np.asarray(positions)[..., None] - np.arange(size)))


def edge_tent(positions, size, low, high):
    inside = (positions >= low) & (positions <= high)
    return tent(np.clip(positions, 0, size - 1), size) * inside[..., None]


def average_over(begin, end, size):
    inside = (np.arange(size) >= np.floor(begin)) & (np.arange(size) < np.ceil(end))
    return inside / max(inside.sum(), 1)


def adaptive_avg_pooling(x, output_size=1):
    rows, columns = (
        np.array([average_over(i * n / m, (i + 1) * n / m, n) for i in range(m)])
        for n, m in zip(x.shape[2:], np.broadcast_to(output_size, 2), strict=True)
    )
    return rows @ x @ columns.T


def bilinear_resize(x, like=None, mode="size", align_corners=True, **attrs):
    def weights(axis, name):
        n, scale = x.shape[axis], attrs.get(f"scale_{name}", 1)
        m = {
            "size": attrs.get(name, int(n * scale)),
            "odd_scale": int((n - 1) * scale) + 1 if n % 2 else int(n * scale),
            "like": (x if like is None else like).shape[axis],
            "to_even_down": n // 2 * 2,
            "to_even_up": (n + 1) // 2 * 2,
            "to_odd_down": (n - 1) | 1 if n % 2 == 0 else n,
            "to_odd_up": n | 1,
        }[mode]
        step, center = ((n - 1) / (m - 1), 0) if align_corners else (n / m, 0.5)
        positions = (np.arange(m) + center) * float(np.float32(step)) - center
        return tent(positions.astype("float32").clip(0, n - 1), n)

    return weights(2, "height") @ x @ weights(3, "width").T


def upsampling(*inputs, scale, sample_type, multi_input_mode="concat", num_filter=0):
    height, width = np.multiply(inputs[0].shape[2:], scale)
    if sample_type == "nearest":
        parts = [np.kron(x, np.ones((height // x.shape[2],) * 2)) for x in inputs]
        return sum(parts) if multi_input_mode == "sum" else np.concatenate(parts, 1)
    x, weight = inputs
    side = weight.shape[2]
    result = np.zeros((*x.shape[:2], height + side, width + side))
    for i, j in np.ndindex(side, side):
        result[..., i : i + height : scale, j : j + width : scale] += x * weight[:, :, i, j, None]
    return result[..., scale // 2 :, scale // 2 :][..., :height, :width]


def crop(x, like=None, offset=(0, 0), h_w=None, center_crop=False):
    height, width = h_w or like.shape[2:]
    top, left = np.subtract(x.shape[2:], (height, width)) // 2 if center_crop else offset
    return x[..., top : top + height, left : left + width]


def over_bins(x, rois, bins, pool):
    """pool(image, region, i, j) gives the channels of one bin. A negative image gives zeros."""
    pooled = [
        [
            [pool(x[int(roi[0])], roi[1:], i, j) * (roi[0] >= 0) for j in range(bins[1])]
            for i in range(bins[0])
        ]
        for roi in rois
    ]
    return np.moveaxis(np.array(pooled), -1, 1)


def roi_pooling(x, rois, pooled_size, spatial_scale):
    def inside(ends, i, bins, size):
        first, last = np.round(ends * spatial_scale)
        step = max(last - first + 1, 1) / bins
        return average_over(first + i * step, first + (i + 1) * step, size) > 0

    def pool(image, box, i, j):
        part = image[:, inside(box[1::2], i, pooled_size[0], x.shape[2])]
        part = part[:, :, inside(box[::2], j, pooled_size[1], x.shape[3])]
        return part.max((1, 2)) if part.size else np.zeros(len(image))

    return over_bins(x, rois, pooled_size, pool)


def sample_positions(length, bins, i, count):
    count = count or int(np.ceil(length / bins))
    return (i + (np.arange(count) + 0.5) / count) * length / bins


def roi_align(
    x, rois, pooled_size, spatial_scale, sample_ratio=0, position_sensitive=False, aligned=False
):
    def weights(ends, i, bins, size):
        low, high = ends * spatial_scale - aligned / 2
        positions = low + sample_positions(max(high - low, not aligned), bins, i, sample_ratio)
        return edge_tent(positions, size, -1, size).mean(0)

    def pool(image, box, i, j):
        if position_sensitive:
            image = image.reshape(-1, *pooled_size, *x.shape[2:])[:, i, j]
        rows = weights(box[1::2], i, pooled_size[0], x.shape[2])
        return rows @ image @ weights(box[::2], j, pooled_size[1], x.shape[3])

    return over_bins(x, rois, pooled_size, pool)


def rotated_roi_align(x, rois, pooled_size, spatial_scale, sampling_ratio=0):
    def pool(image, box, i, j):
        center_x, center_y, width, height = box[:4] * spatial_scale
        down = sample_positions(height, pooled_size[0], i, sampling_ratio) - height / 2
        across = sample_positions(width, pooled_size[1], j, sampling_ratio) - width / 2
        points = (across + 1j * down[:, None]).ravel() * np.exp(-1j * np.radians(box[4]))
        rows = edge_tent(points.imag + center_y, x.shape[2], -1, x.shape[2])
        columns = edge_tent(points.real + center_x, x.shape[3], -1, x.shape[3])
        return np.einsum("py,px,cyx->c", rows, columns, image) / len(points)

    return over_bins(x, rois, pooled_size, pool)


def score_maps(image, i, j, bins, groups):
    grouped = image.reshape(-1, groups, groups, *image.shape[1:])
    return grouped[:, i * groups // bins, j * groups // bins]


def psroi_pooling(x, rois, spatial_scale, output_dim, pooled_size, group_size=0):
    def weights(ends, i, size):
        edges = np.linspace(*(np.round(ends) + np.arange(2)) * spatial_scale, pooled_size + 1)
        return average_over(edges[i], edges[i + 1], size)

    def pool(image, box, i, j):
        maps = score_maps(image, i, j, pooled_size, group_size or pooled_size)
        return weights(box[1::2], i, x.shape[2]) @ maps @ weights(box[::2], j, x.shape[3])

    return over_bins(x, rois, (pooled_size, pooled_size), pool)


def deformable_psroi_pooling(
    x, rois, trans=None, *, spatial_scale, group_size, pooled_size, sample_per_part, **attrs
):
    def weights(ends, i, shift, size):
        low, high = (np.round(ends) + np.arange(2)) * spatial_scale - 0.5
        fractions = (i + np.arange(sample_per_part) / sample_per_part) / pooled_size
        positions = low + (fractions + shift * attrs.get("trans_std", 0)) * (high - low)
        total = edge_tent(positions, size, -0.5, size - 0.5).sum(0)
        return total / max(total.sum(), 1)

    def pool(image, box, i, j):
        shifts = np.zeros((len(rois), 2, 1, 1)) if trans is None else trans
        part_i, part_j = np.multiply((i, j), shifts.shape[2]) // pooled_size
        own = shifts[int(box[4]), :, part_i, part_j].reshape(-1, 2)
        classes = np.split(score_maps(image, i, j, pooled_size, group_size), len(own))
        pooled = [
            weights(box[1:4:2], i, dy, x.shape[2]) @ maps @ weights(box[:4:2], j, dx, x.shape[3])
            for maps, (dx, dy) in zip(classes, own, strict=True)
        ]
        return np.concatenate(pooled)

    return over_bins(x, np.c_[rois, range(len(rois))], (pooled_size, pooled_size), pool)


def deformable_convolution(x, offset, weight, bias=0, *, mask=None, kernel, **attrs):
    offset = offset.reshape(len(x), -1, *kernel, 2, *offset.shape[2:])
    places = np.indices((*kernel, *offset.shape[-2:]))

    def weights(axis):
        stride, dilate = (attrs.get(name, (1, 1))[axis] for name in ("stride", "dilate"))
        regular = places[axis] * dilate + places[2 + axis] * stride - attrs.get("pad", (0, 0))[axis]
        positions, size = regular + offset[:, :, :, :, axis], x.shape[2 + axis]
        return edge_tent(positions, size, 0, size) if mask is None else tent(positions, size)

    groups = x.reshape(len(x), offset.shape[1], -1, *x.shape[2:])
    columns = np.einsum("ngklijy,ngklijx,ngcyx->ngcklij", weights(0), weights(1), groups)
    if mask is not None:
        columns = columns * mask.reshape(columns[:, :, :1].shape)
    columns = columns.reshape(len(x), -1, weight[0].size, *offset.shape[-2:])
    filters = weight.reshape(columns.shape[1], -1, weight[0].size)
    result = np.einsum("gfk,ngkij->ngfij", filters, columns)
    return result.reshape(len(x), -1, *offset.shape[-2:]) + np.reshape(bias, (-1, 1, 1))


def bilinear_sampler(x, grid):
    rows = tent((grid[:, 1] + 1) * (x.shape[2] - 1) / 2, x.shape[2])
    columns = tent((grid[:, 0] + 1) * (x.shape[3] - 1) / 2, x.shape[3])
    return np.einsum("nijy,nijx,ncyx->ncij", rows, columns, x)


def grid_generator(data, transform_type, target_shape=None):
    height, width = target_shape or data.shape[2:]
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    if transform_type == "affine":
        return np.tensordot(data.reshape(-1, 2, 3), [x, y, np.ones_like(x)], 1)
    return data * 2 / np.reshape([width - 1, height - 1], (2, 1, 1)) + [x, y]


def correlation(
    a, b, kernel_size=1, max_displacement=1, stride1=1, stride2=1, pad_size=0, is_multiply=True
):
    a, b = (np.pad(x, [(0, 0)] * 2 + [(pad_size, pad_size)] * 2) for x in (a, b))
    inner = slice(max_displacement, -max_displacement or None)
    moves = np.arange(-(max_displacement // stride2), max_displacement // stride2 + 1) * stride2
    moved = np.stack([np.roll(b, (-dy, -dx), (2, 3)) for dy in moves for dx in moves], 1)
    scores = (a[:, None] * moved if is_multiply else abs(a[:, None] - moved)).mean(2)
    windows = np.lib.stride_tricks.sliding_window_view
    patches = windows(scores[..., inner, inner], (kernel_size, kernel_size), (2, 3))
    return patches.mean((-1, -2))[..., ::stride1, ::stride1]


def many_regions(count, size, angles=False):
    def draw(rng, dtype):
        corner, sides = rng.uniform(0, size / 2, (2, count, 2))
        last = [sides + 1, rng.uniform(0, 90, count)] if angles else [corner + sides]
        return np.column_stack([np.zeros(count), corner, *last]).astype(dtype)

    return Input(draw, is_data=False)


row(
    "_contrib_AdaptiveAvgPooling2D",
    adaptive_avg_pooling,
    Case((2, 3, 7, 19), output_size=(3, 4)),
    Case((1, 2, 3, 4), output_size=5),
    Case((2, 3, 5, 4)),
    large=Case((4, 256, 30, 30), output_size=6),
    bad=[Case((3, 4, 4)), Case((1, 1, 4, 4), output_size=0)],
)
row(
    "_contrib_BilinearResize2D",
    bilinear_resize,
    Case((2, 3, 4, 9), height=70, width=5),
    Case((1, 2, 6, 5), scale_height=0.5, scale_width=2.25, align_corners=False),
    Case((1, 2, 6, 5), scale_height=1.5, scale_width=2, mode="odd_scale"),
    Case((1, 2, 6, 5), state(uniform((1, 1, 3, 8))), mode="like"),
    *[
        Case((1, 2, 6, 5), mode=f"to_{mode}")
        for mode in ("even_down", "even_up", "odd_down", "odd_up")
    ],
    large=Case((2, 21, 60, 60), height=240, width=240),
    bad=[Case((1, 1, 4, 4), height=0), Case((1, 1, 4, 4), mode="odd_scale"), Case((4, 4))],
)
row(
    "UpSampling",
    upsampling,
    Case((2, 3, 4, 5), scale=2, sample_type="nearest"),
    Case((1, 2, 2, 4), (1, 3, 1, 2), scale=3, sample_type="nearest"),
    Case((1, 2, 2, 4), (1, 2, 4, 8), scale=2, sample_type="nearest", multi_input_mode="sum"),
    Case((2, 3, 3, 4), (3, 1, 4, 4), scale=2, sample_type="bilinear", num_filter=3),
    Case((1, 2, 3, 4), (2, 1, 5, 5), scale=3, sample_type="bilinear"),
    large=Case((2, 128, 26, 26), scale=2, sample_type="nearest"),
    bad=[
        Case((1, 1, 2, 2), scale=0, sample_type="nearest"),
        Case((1, 1, 2, 2), (1, 1, 3, 3), scale=2, sample_type="nearest"),
        Case((1, 1, 2, 2), (1, 1, 3, 3), scale=2, sample_type="bilinear"),
    ],
)
row(
    "Crop",
    crop,
    Case((2, 3, 6, 7), h_w=(3, 4), offset=(1, 3)),
    Case((2, 3, 6, 7), state(uniform((1, 1, 3, 2))), center_crop=True),
    large=Case((2, 21, 200, 200), h_w=(160, 160), offset=(19, 19)),
    bad=[Case((1, 1, 4, 4)), Case((1, 1, 4, 4), h_w=(2, 2), offset=(3, 0))],
    dtypes=NUMBERS,
)

REGIONS = fixed(
    [
        [0, 1.2, 2.2, 12.3, 10.1],
        [1, -6.2, 5.7, 7.9, 25.6],
        [-1, 0, 0, 4, 4],
        [1, 3.1, 3.2, 3.7, 4.1],
    ]
)
BINS = {"pooled_size": (2, 3), "spatial_scale": 0.5}
HEAD = {"pooled_size": (7, 7), "spatial_scale": 1 / 16}
BAD_REGIONS = [fixed([[0, 0, 0, 2]]), fixed([[0, 0, 0, np.nan, 2]]), fixed([[0, 0, 0, 1e30, 2]])]
row(
    "ROIPooling",
    roi_pooling,
    Case((2, 5, 7, 8), REGIONS, **BINS),
    large=Case((1, 256, 38, 50), many_regions(128, 600), **HEAD),
    bad=[Case((1, 1, 4, 4), regions, **BINS) for regions in BAD_REGIONS],
    dtypes=WIDE,
)
row(
    "_contrib_ROIAlign",
    roi_align,
    Case((2, 7, 7, 8), REGIONS, **BINS),
    Case((2, 12, 7, 8), REGIONS, sample_ratio=2, position_sensitive=True, aligned=True, **BINS),
    Case((1, 1, 3, 4), fixed([[0, -9001, -7003, 9000, 8000]]), **BINS),
    large=Case((1, 256, 38, 50), many_regions(128, 600), sample_ratio=2, **HEAD),
    bad=[Case((1, 1, 4, 4), regions, **BINS) for regions in [*BAD_REGIONS, REGIONS]],
)
ROTATED = fixed([[0, 7, 6, 9.5, 5, 30], [1, 2, 9, 7, 13, -100]])
row(
    "_contrib_RROIAlign",
    rotated_roi_align,
    Case((2, 3, 7, 8), ROTATED, **BINS),
    Case((2, 3, 7, 8), ROTATED, sampling_ratio=3, **BINS),
    large=Case((1, 256, 38, 50), many_regions(128, 600, angles=True), sampling_ratio=2, **HEAD),
    bad=[
        Case((2, 3, 7, 8), regions, **BINS)
        for regions in (REGIONS, fixed([[0, 0, 0, 1e8, 1e8, 0]]))
    ],
)
SCORES = {"spatial_scale": 0.5, "output_dim": 2}
RFCN = {"spatial_scale": 1 / 16, "output_dim": 21, "pooled_size": 7, "group_size": 7}
row(
    "_contrib_PSROIPooling",
    psroi_pooling,
    Case((2, 8, 7, 8), REGIONS, pooled_size=2, **SCORES),
    Case((2, 8, 7, 8), REGIONS, pooled_size=4, group_size=2, **SCORES),
    large=Case((1, 1029, 38, 50), many_regions(300, 600), **RFCN),
    bad=[Case((2, 9, 7, 8), REGIONS, pooled_size=2, **SCORES)],
    dtypes=WIDE,
)
SCORES |= {"group_size": 2, "pooled_size": 4, "sample_per_part": 2}
row(
    "_contrib_DeformablePSROIPooling",
    deformable_psroi_pooling,
    Case((2, 8, 7, 8), REGIONS, (4, 4, 2, 2), part_size=2, trans_std=0.3, **SCORES),
    Case((2, 8, 7, 8), REGIONS, no_trans=True, **SCORES),
    large=Case(
        (1, 1029, 38, 50),
        many_regions(300, 600),
        (300, 2, 7, 7),
        sample_per_part=4,
        trans_std=0.1,
        **RFCN,
    ),
    bad=[Case((2, 8, 7, 8), REGIONS, shape, **SCORES) for shape in [(4, 2, 2, 2), (4, 6, 4, 4)]],
    dtypes=WIDE,
)

PLAIN = {"kernel": (3, 3), "pad": (1, 1), "num_filter": 4}
GROUPED = {"kernel": (2, 1), "stride": (1, 2), "dilate": (2, 1), "num_filter": 4, "no_bias": True}
GROUPED |= {"num_group": 2, "num_deformable_group": 3}
LAYER = PLAIN | {"num_filter": 64}
row(
    "_contrib_DeformableConvolution",
    deformable_convolution,
    Case((2, 3, 4, 5), (2, 18, 4, 5), (4, 3, 3, 3), (4,), **PLAIN),
    Case((1, 6, 32, 17), (1, 12, 30, 9), (4, 3, 2, 1), **GROUPED),
    large=Case((2, 64, 28, 28), (2, 18, 28, 28), (64, 64, 3, 3), (64,), **LAYER),
    bad=[Case((2, 3, 4, 5), (2, 18, 4, 4), (4, 3, 3, 3), (4,), **PLAIN)],
    dtypes=WIDE,
)
row(
    "_contrib_ModulatedDeformableConvolution",
    lambda x, offset, mask, *rest, **attrs: deformable_convolution(
        x, offset, *rest, mask=mask, **attrs
    ),
    Case((2, 3, 4, 5), (2, 18, 4, 5), (2, 9, 4, 5), (4, 3, 3, 3), (4,), **PLAIN),
    Case((1, 6, 32, 17), (1, 12, 30, 9), (1, 6, 30, 9), (4, 3, 2, 1), **GROUPED),
    large=Case((2, 64, 28, 28), (2, 18, 28, 28), (2, 9, 28, 28), (64, 64, 3, 3), (64,), **LAYER),
    bad=[Case((2, 3, 4, 5), (2, 18, 4, 5), (2, 8, 4, 5), (4, 3, 3, 3), (4,), **PLAIN)],
)
row(
    "BilinearSampler",
    bilinear_sampler,
    Case((2, 6, 4, 5), uniform((2, 2, 3, 7), -1.8, 1.8)),
    Case((1, 1, 4, 5), (1, 2, 30, 20)),
    large=Case((4, 3, 128, 128), (4, 2, 128, 128)),
    bad=[Case((2, 3, 4, 5), (1, 2, 3, 3)), Case((2, 3, 4, 5), (2, 3, 3, 3))],
)
AFFINE = {"transform_type": "affine", "target_shape": (3, 5)}
row(
    "GridGenerator",
    grid_generator,
    Case((2, 6), **AFFINE),
    Case((2, 2, 3, 5), transform_type="warp"),
    large=Case((4, 2, 128, 128), transform_type="warp"),
    bad=[Case((2, 5), **AFFINE), Case((2, 6), transform_type="affine")],
)
row(
    "SpatialTransformer",
    lambda x, loc, sampler_type, **attrs: bilinear_sampler(x, grid_generator(loc, **attrs)),
    Case((2, 3, 4, 5), (2, 6), sampler_type="bilinear", **AFFINE),
    large=Case(
        (64, 1, 28, 28), (64, 6), sampler_type="bilinear", **AFFINE | {"target_shape": (28, 28)}
    ),
    bad=[Case((2, 3, 4, 5), (3, 6), sampler_type="bilinear", **AFFINE)],
)
PAIR = (2, 3, 8, 21), (2, 3, 8, 21)
row(
    "Correlation",
    correlation,
    Case(*PAIR, max_displacement=3, stride2=2, pad_size=3),
    Case(*PAIR, kernel_size=3, stride1=2, pad_size=1, is_multiply=False),
    large=Case((1, 64, 48, 64), (1, 64, 48, 64), max_displacement=4, pad_size=4),
    bad=[Case(*PAIR, kernel_size=2), Case(*PAIR, max_displacement=4), Case(PAIR[0], (2, 3, 8, 8))],
)
