import numpy as np

from .row import FLOATS, NUMBERS, Case, Input, row

PHOTO = Input(lambda rng, _: rng.integers(0, 256, (375, 500, 3)).astype("uint8"), is_data=False)


def pixels(*shape):
    return Input(lambda rng, dtype: rng.integers(0, 256, shape).astype(dtype))


def keys_kernel(d):
    d = np.abs(d)
    near, far = np.polyval([1.25, -2.25, 0, 1], d), np.polyval([-0.75, 3.75, -6, 3], d)
    return np.select([d <= 1, d < 2], [near, far])


def resize_matrix(source, size, interp):
    """The weight of each source position in each result."""
    positions, step = np.arange(-4, source + 4), source / size
    starts = np.arange(size)[:, None] * step
    distance = (starts + step / 2 - 0.5).astype("float32") - positions
    weights = [
        positions == np.floor(starts),
        np.maximum(0, 1 - np.abs(distance)),
        keys_kernel(distance),
        np.maximum(0, np.minimum(starts + step, positions + 1) - np.maximum(starts, positions)),
        np.sinc(distance) * np.sinc(distance / 4) * (np.abs(distance) < 4),
    ][interp]
    return weights / weights.sum(1, keepdims=True) @ np.eye(source)[positions.clip(0, source - 1)]


def resize_to(x, w, h, interp=1):
    rows, columns = resize_matrix(x.shape[-3], h, interp), resize_matrix(x.shape[-2], w, interp)
    return np.einsum("ij,kl,...jlc->...ikc", rows, columns, x, optimize=True)


def resize(x, size, keep_ratio=False, interp=1):
    if keep_ratio:
        size = np.array(x.shape[-3:-1][::-1]) * size // min(x.shape[-3:-1])
    return resize_to(x, *np.broadcast_to(size, 2), interp)


def add_border(x, top, bot, left, right, type=0, value=0, values=None):
    margins = (top, bot), (left, right)
    if type:
        return np.pad(x, (*margins, (0, 0)), ["edge", "symmetric", "wrap", "reflect"][type - 1])
    levels = enumerate(values or [value] * x.shape[2])
    return np.dstack([np.pad(x[..., c], margins, constant_values=v) for c, v in levels])


def normalize(x, mean=0, std=1):
    return (x - np.reshape(mean, (-1, 1, 1))) / np.reshape(std, (-1, 1, 1))


row(
    "_image_to_tensor",
    lambda x: np.moveaxis(x, -1, -3) / 255,
    *[Case(pixels(*shape)) for shape in [(7, 13, 3), (2, 5, 4, 1), (2, 3, 4, 5)]],
    large=Case(PHOTO),
    bad=[Case((4, 4)), Case((1, 2, 4, 4, 3))],
    dtypes=("float32", "float64", "uint8", "int32"),
    result_dtype="float32",
    gradient=lambda heads, x: [np.moveaxis(heads[0].astype("float64"), -3, -1) / 255],
)
row(
    "_image_normalize",
    normalize,
    Case((3, 5, 7), mean=(0.1, 0.2, 0.3), std=(0.5, 2, 3)),
    Case((2, 3, 2, 19), mean=0.5, std=(0.5, 2, 3)),
    large=Case((3, 224, 224), mean=(0.1, 0.2, 0.3), std=(0.5, 2, 3)),
    bad=[Case((3, 4, 4), mean=(1, 2)), Case((4, 4))],
)
row(
    "_image_resize",
    resize,
    Case((6, 9, 3), size=4, keep_ratio=True),
    *[Case((2, 7, 11, 3), size=(5, 3), interp=interp) for interp in range(5)],
    *[Case((5, 4, c), size=(19, 71), interp=i) for i, c in [(0, 2), (1, 1), (2, 5), (4, 4)]],
    Case((5, 4, 3), size=(9, 70), interp=3),
    large=Case(PHOTO, size=224),
    bad=[Case((4, 4, 3), size=size) for size in [0, (1, 2, 3), -2]]
    + [Case((4, 4, 3), size=2, interp=7), Case((4, 4), size=2), Case((0, 4, 3), size=2)],
)
row(
    "_cvimresize",
    resize_to,
    Case((6, 9, 3), w=4, h=7),
    Case((9, 3, 1), w=7, h=9, interp=2),
    large=Case(PHOTO, w=341, h=256, interp=2),
    bad=[Case((4, 4, 3), w=0, h=2)],
)
row(
    "_cvcopyMakeBorder",
    add_border,
    Case((3, 4, 3), top=1, bot=2, left=3, right=0, value=5),
    Case((3, 4, 3), top=2, bot=0, left=0, right=2, values=(1, 2, 3)),
    *[Case((3, 2, 2), top=7, bot=4, left=5, right=6, type=kind) for kind in range(1, 5)],
    large=Case(PHOTO, top=16, bot=16, left=16, right=16),
    bad=[Case((3, 4, 3), top=-1, bot=0, left=0, right=0)],
    dtypes=NUMBERS,
    no_gradient="it only prepares images",
)
row(
    "_image_crop",
    lambda data, x, y, width, height: data[..., y : y + height, x : x + width, :],
    Case((6, 7, 3), x=2, y=1, width=4, height=3),
    Case((2, 6, 7, 1), x=0, y=2, width=7, height=4),
    large=Case(PHOTO, x=20, y=30, width=224, height=224),
    bad=[Case((6, 7, 3), x=x, y=0, width=w, height=1) for x, w in [(4, 4), (-1, 2), (0, 0)]],
    dtypes=NUMBERS,
)
for name, axis in ("left_right", -2), ("top_bottom", -3):
    row(
        f"_image_flip_{name}",
        lambda x, axis=axis: np.flip(x, axis),
        Case((4, 6, 3)),
        Case((2, 5, 7, 1)),
        large=Case(PHOTO),
        bad=[Case((4, 4))],
        dtypes=(*FLOATS, "uint8", "int64"),
    )
    row(
        f"_image_random_flip_{name}",
        None,
        Case((4, 6, 3)),
        large=Case(PHOTO),
        bad=[Case((4, 4))],
        tested_elsewhere="test_image_operators.py",
    )


def adjust_lighting(x, alpha):
    axes = [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
    return x + axes @ np.multiply(alpha, [55.46, 4.794, 1.148])


row(
    "_image_adjust_lighting",
    adjust_lighting,
    Case((5, 7, 3), alpha=(0.1, -0.2, 0.3)),
    large=Case(PHOTO, alpha=(0.1, -0.2, 0.3)),
    bad=[Case((5, 7, 3), alpha=(1, 2)), Case((5, 7, 2), alpha=(1, 2, 3))],
)
FACTORS = {"min_factor": 0.8, "max_factor": 1.2}
for name, attrs in {
    **{name: FACTORS for name in ("brightness", "contrast", "saturation", "hue")},
    "color_jitter": {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1},
    "lighting": {"alpha_std": 0.1},
}.items():
    row(
        f"_image_random_{name}",
        None,
        Case((5, 7, 3), **attrs),
        large=Case(PHOTO, **attrs),
        bad=[Case((5, 7, 4), **attrs), Case((5, 7), **attrs)],
        no_gradient="it only prepares images",
        tested_elsewhere="test_image_operators.py",
    )
