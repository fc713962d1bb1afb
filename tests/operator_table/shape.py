import functools

import numpy as np

from .row import NUMBERS, Case, row, zero_gradient

BIG = (100, 100, 100)
row = functools.partial(row, dtypes=NUMBERS)

row(
    "Reshape",
    lambda x, shape: x.reshape(shape),
    Case((2, 3, 4), shape=(4, -1)),
    large=Case(BIG, shape=(1000, -1)),
    bad=[Case((2, 4), shape=(1,)), Case((2, 4), shape=(-1, -1)), Case((8,), shape=(0, 0))],
)
row("Flatten", lambda x: x.reshape(len(x), -1), Case((2, 3, 4)), large=Case(BIG))
row("_copy", np.copy, Case((2, 3)), large=Case(BIG))
row("BlockGrad", np.copy, Case((2, 3)), large=Case(BIG), gradient=zero_gradient)
row(
    "transpose",
    np.transpose,
    Case((19, 37)),
    Case((3, 17, 2, 9), axes=(0, 3, 2, 1)),
    Case((3, 1, 5), axes=(1, 0, -1)),
    large=Case(BIG, axes=(0, 2, 1)),
    bad=[Case((2, 3), axes=(0, 0)), Case((2, 3), axes=(0,))],
)
row(
    "broadcast_to",
    lambda x, shape: np.broadcast_to(x, [n or old for n, old in zip(shape, x.shape, strict=True)]),
    Case((1, 3, 1), shape=(2, 0, 5)),
    large=Case((100, 1, 100), shape=BIG),
    bad=[Case((2, 3), shape=(4, 3)), Case((2, 3), shape=(1, 3))],
)
row(
    "expand_dims",
    np.expand_dims,
    Case((2, 3), axis=1),
    Case((2, 3), axis=-1),
    large=Case(BIG, axis=0),
    bad=[Case((2, 3), axis=3), Case((2, 3), axis=-4)],
)
row(
    "squeeze",
    np.squeeze,
    Case((1, 3, 1, 2)),
    Case((1, 3, 1), axis=-1),
    Case((1, 1), axis=(0, 1)),
    large=Case((1, *BIG)),
    bad=[Case((1, 3), axis=1), Case((1, 3), axis=(0, 0))],
)


def reshape_like(x, like, lhs_begin=0, lhs_end=9, rhs_begin=0, rhs_end=9):
    return x.reshape(x.shape[:lhs_begin] + like.shape[rhs_begin:rhs_end] + x.shape[lhs_end:])


row(
    "reshape_like",
    reshape_like,
    Case((2, 6), (3, 4)),
    Case((2, 6, 5), (7, 3, 2), lhs_begin=1, lhs_end=-1, rhs_begin=-2),
    large=Case(BIG, (1000, 1000)),
    bad=[Case((2, 6), (3, 5)), Case((2, 6), (2, 6), lhs_begin=2)],
)
row("_identity_with_attr_like_rhs", lambda x, _: x, Case((2, 3), (2, 3)), bad=[Case((2,), (3,))])
row(
    "SwapAxis",
    lambda x, dim1=0, dim2=0: x.swapaxes(dim1, dim2),
    Case((2, 3, 4), dim1=0, dim2=-1),
    large=Case(BIG, dim1=0, dim2=1),
    bad=[Case((2, 3), dim1=2)],
)


def space_to_depth(x, block_size):
    corners = np.ndindex(block_size, block_size)
    return np.concatenate([x[:, :, i::block_size, j::block_size] for i, j in corners], 1)


def depth_to_space(x, block_size):
    n, channels, height, width = x.shape
    result = np.empty((n, channels // block_size**2, height * block_size, width * block_size))
    corners = np.ndindex(block_size, block_size)
    for (i, j), part in zip(corners, np.split(x, block_size**2, 1), strict=True):
        result[:, :, i::block_size, j::block_size] = part
    return result


row(
    "space_to_depth",
    space_to_depth,
    Case((2, 3, 4, 6), block_size=2),
    large=Case((5, 20, 100, 100), block_size=2),
    bad=[Case((1, 1, 4, 3), block_size=2), Case((1, 1, 4, 4), block_size=0)],
)
row(
    "depth_to_space",
    depth_to_space,
    Case((2, 18, 2, 3), block_size=3),
    large=Case((5, 20, 100, 100), block_size=2),
    bad=[Case((1, 6, 2, 2), block_size=2), Case((4, 2, 2), block_size=2)],
)


def stretched(x, axes, sizes):
    shape = np.array(x.shape)
    shape[list(axes)] = sizes
    return np.broadcast_to(x, shape)


row(
    "broadcast_axis",
    lambda x, axis, size: stretched(x, axis, size),
    Case((1, 3, 1), axis=(0, -1), size=(2, 5)),
    large=Case((100, 1, 100), axis=(1,), size=(100,)),
    bad=[Case((2, 3), axis=0, size=4), Case((1, 3), axis=(0,)), Case((1,), axis=0, size=-1)],
)
row(
    "broadcast_like",
    lambda x, like, lhs_axes=(0, 1), rhs_axes=(0, 1): stretched(
        x, lhs_axes, np.take(like.shape, rhs_axes)
    ),
    Case((1, 3), (4, 3)),
    Case((2, 1), (5, 7, 3), lhs_axes=(-1,), rhs_axes=(0,)),
    large=Case((1, 1000), (1000, 1000)),
    bad=[Case((2, 3), (4, 3)), Case((3,), (4, 3)), Case((1,), (4,), lhs_axes=(0,))],
)
row(
    "tile",
    lambda x, reps: np.tile(x, reps),
    Case((2, 3), reps=(2, 3)),
    Case((2, 3), reps=(2, 1, 2)),
    Case((2, 3, 2), reps=(2,)),
    large=Case((50, 50, 50), reps=(2, 2, 2)),
    bad=[Case((2,), reps=(0,)), Case((2,), reps=(2**62, 2**62))],
)
row(
    "repeat",
    np.repeat,
    Case((2, 3), repeats=2),
    Case((2, 3, 4), repeats=3, axis=-2),
    large=Case((100, 100, 50), repeats=2, axis=2),
    bad=[Case((2,), repeats=-1), Case((2,), repeats=2, axis=1), Case((8,), repeats=2**62)],
)
row(
    "khatri_rao",
    lambda *matrices: np.transpose(
        [
            functools.reduce(np.kron, columns)
            for columns in zip(*[m.T for m in matrices], strict=True)
        ]
    ),
    Case((2, 3), (4, 3), (2, 3)),
    Case((2, 3)),
    large=Case((100, 100), (100, 100)),
    bad=[Case((2, 3), (2, 4)), Case((2,), (2,))],
)
