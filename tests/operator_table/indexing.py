"""Operators that take arrays of positions."""

import functools

import numpy as np

from .row import NUMBERS, Case, fixed, indices, row, zero_gradient

TABLE = (5000, 200)
SEQUENCES = (100, 50, 200)
row = functools.partial(row, dtypes=NUMBERS)


def whole(values):
    return fixed(values, "float32")


def coordinates(rows):
    return tuple(rows.astype(int))


def written(x, key, values):
    x[key] = values
    return x


def take(x, index, axis=0, mode="clip"):
    return x.take(index.astype(int), axis, mode=mode)


row(
    "take",
    take,
    Case((5, 19), indices((2, 4), 8, low=-2)),
    Case((2, 5, 3), indices((7,), 12, "int32", low=-12), axis=1, mode="wrap"),
    Case((3, 5), indices((4,), 5, "int64"), axis=-1, mode="raise"),
    large=Case(TABLE, indices((4096,), 5000)),
    bad=[
        Case((3,), whole([3]), mode="raise"),
        Case((3,), whole([-1]), mode="raise"),
        Case((3,), whole([0]), axis=1),
        Case((0, 2), whole([0])),
    ],
)
row(
    "Embedding",
    lambda index, table, **_: take(table, index),
    Case(indices((3, 4), 7, low=-1), (5, 33), input_dim=5, output_dim=33),
    large=Case(indices((64, 64), 5000), TABLE, input_dim=5000, output_dim=200),
    bad=[
        Case(whole([0]), (5, 3), input_dim=5, output_dim=4),
        Case(whole([0]), (5, 3), input_dim=5, output_dim=3, sparse_grad=True),
    ],
)


def pick(x, index, axis=-1, keepdims=False, mode="clip"):
    kept = np.sum(x, axis, keepdims=True).shape
    positions = take(np.arange(x.shape[axis]), index, mode=mode).reshape(kept)
    picked = np.take_along_axis(x, positions, axis)
    return picked if keepdims else picked.squeeze(axis)


row(
    "pick",
    pick,
    Case((6, 4), indices((6,), 6, low=-1)),
    Case((2, 4, 3), indices((2, 1, 3), 9, "int32", low=-9), axis=1, keepdims=True, mode="wrap"),
    Case((4,), whole([2])),
    large=Case((100_000, 10), indices((100_000,), 10)),
    bad=[Case((2, 3), whole([0])), Case((2, 3), whole([0, 1]), axis=None)],
)
row(
    "batch_take",
    pick,
    Case((5, 3), indices((5,), 4, "int32")),
    large=Case((100_000, 10), indices((100_000,), 10, "int32")),
    bad=[Case((2, 3), fixed([0], "int32"))],
)
row(
    "_contrib_boolean_mask",
    lambda x, mask, axis=0: x.compress(mask, axis),
    Case((4, 3), whole([0.5, 0, -1, 1])),
    Case((2, 3), fixed([1, 0, 1], "int32"), axis=1),
    large=Case(TABLE, indices((5000,), 2)),
    bad=[Case((4, 3), whole([1, 0]))],
)
row(
    "_contrib_index_copy",
    lambda x, index, new: written(x, index.astype(int), new),
    Case((5, 3), whole([4, 1]), (2, 3)),
    Case((3, 17), whole([2, 0, 2]), (3, 17)),
    large=Case(TABLE, indices((1000,), 5000), (1000, 200)),
    bad=[Case((2, 3), whole([2]), (1, 3)), Case((2, 3), whole([0]), (1, 2))],
)
row(
    "fill_element_0index",
    lambda x, new, index: written(x, (np.arange(len(x)), index.astype(int)), new),
    Case((4, 3), (4,), indices((4,), 3)),
    large=Case(TABLE, (5000,), indices((5000,), 200)),
    bad=[Case((1, 3), (1,), whole([3])), Case((2, 3), (1,), whole([0, 0]))],
)
row(
    "gather_nd",
    lambda x, at: x[coordinates(at)],
    Case((4, 5, 3), indices((2, 3, 2), 4, low=-4)),
    Case((4, 5), indices((2, 2500), 4, "int64")),
    large=Case((100, 100, 100), indices((2, 5000), 100)),
    bad=[Case((2, 3), whole(at)) for at in ([[2]], [[-3]], [0, 0], [[0], [0], [0]])],
)
row(
    "scatter_nd",
    lambda x, at, shape: written(np.zeros(shape), coordinates(at), x),
    Case((3, 2), whole([[1, 0, -1], [2, 2, 0]]), shape=(4, 3, 2)),
    Case((3,), whole([[1, 0, 1]]), shape=(4,)),
    large=Case((5000, 100), indices((2, 5000), 100), shape=(100, 100, 100)),
    bad=[Case((1,), whole([[4]]), shape=(4,)), Case((2,), whole([[0]]), shape=(4,))],
)


def added_at(x, at, shape):
    result = np.zeros(shape)
    np.add.at(result, coordinates(at), x)
    return result


row(
    "_backward_gather_nd",
    added_at,
    Case((9, 2), indices((2, 9), 2), shape=(2, 3, 2)),
    large=Case((5000, 100), indices((2, 5000), 100), shape=(100, 100, 100)),
    bad=[Case((1,), whole([[4]]), shape=(4,))],
)
row(
    "_scatter_set_nd",
    lambda x, new, at, shape: written(x, coordinates(at), new),
    Case((3, 4), (3,), whole([[1, 0, 1], [3, -1, 3]]), shape=(3, 4)),
    bad=[Case((3,), (1,), whole([[3]]), shape=(3,)), Case((3,), (1,), whole([[0]]), shape=(4,))],
)

# x[1:, positions], and x[rows, :, columns].
FROM_SECOND_ROW = {"basic": (1, 1, 9, 1), "axes": (1,), "place": 1}
row(
    "_getitem",
    lambda x, *at, axes, **_: x[1:, at[0]] if axes == (1,) else x[at[0], :, at[1]],
    Case((4, 5, 2), indices((3,), 5, "int32", low=-5), **FROM_SECOND_ROW),
    Case((3, 2, 4), indices((2, 1), 3, "int32"), indices((5,), 4, "int32"), basic=(), axes=(0, 2)),
    bad=[Case((4, 5), whole([5]), **FROM_SECOND_ROW), Case((4,), whole([0]), **FROM_SECOND_ROW)],
)
row(
    "_setitem",
    lambda x, new, at, **_: written(x, (slice(1, None), at), new),
    Case((4, 5, 2), (3, 1), fixed([4, 0, -1], "int32"), **FROM_SECOND_ROW),
    bad=[Case((4, 5), (2,), whole([0, 1, 2]), **FROM_SECOND_ROW)],
)


def one_hot(index, depth, on_value=1, off_value=0, dtype=None):
    return np.where(index[..., None] == np.arange(depth), on_value, off_value)


row(
    "one_hot",
    one_hot,
    Case(indices((3, 4), 7, low=-2), depth=5),
    Case(indices((4,), 3, "int32"), depth=3, on_value=5, off_value=-1, dtype="int8"),
    large=Case(indices((10_000,), 100), depth=100),
    bad=[Case(whole([0])), Case(whole([0]), depth=-1)],
    result_dtype=lambda dtype="float32", **_: dtype,
)
row(
    "_onehot_encode",
    lambda index, like: one_hot(index, like.shape[1]),
    Case(indices((4,), 3), (4, 3)),
    bad=[Case(whole([0]), (4, 3))],
    gradient=lambda heads, index, like: zero_gradient(heads, like),
)
row(
    "_ravel_multi_index",
    lambda at, shape: np.ravel_multi_index(coordinates(at), (99, *shape[1:])),
    Case(fixed([[1, 0, 2], [3, 1, 4]]), shape=(3, 5)),
    Case(fixed([[7, 0], [3, 1]]), shape=(-1, 5)),
    large=Case(indices((3, 100_000), 99), shape=(99, 99, 99)),
    bad=[
        Case(fixed([[0], [5]]), shape=(3, 5)),
        Case(fixed([[0]]), shape=(3, 5)),
        Case(fixed([[4096], [1]]), shape=(5000, 4096)),
    ],
)
row(
    "_unravel_index",
    lambda flat, shape: np.array(np.unravel_index(flat.astype(int), (99, *shape[1:]))),
    Case(fixed([0, 7, 29]), shape=(3, 5, 2)),
    Case(fixed([[0, 7], [99, 3]]), shape=(-1, 5)),
    large=Case(indices((100_000,), 99**3), shape=(99, 99, 99)),
    bad=[Case(fixed([15]), shape=(3, 5)), Case(fixed([0]), shape=(3, 0)), Case(fixed([0]))],
)
row(
    "_contrib_index_array",
    lambda x, axes=None: np.moveaxis(np.indices(x.shape)[list(axes) if axes else ...], 0, -1),
    Case((2, 3, 4)),
    Case((2, 3, 4), axes=(-1, 0)),
    large=Case((50, 50, 50)),
    bad=[Case((2,), axes=(1,))],
    result_dtype="int64",
    no_gradient="only the input's shape is used",
)


def for_each_sequence(change, x, lengths=None, use_sequence_length=False, axis=0, **attrs):
    sequences = np.moveaxis(x, axis, 1)
    lengths = lengths.astype(int) if use_sequence_length else [x.shape[axis]] * len(sequences)
    result = np.array([change(s, n, **attrs) for s, n in zip(sequences, lengths, strict=True)])
    return np.moveaxis(result, 1, axis) if result.ndim == x.ndim else result


def sequence_row(name, change, *cases, bad=()):
    row(
        name,
        functools.partial(for_each_sequence, change),
        Case((4, 3, 2), whole([4, 1, 2]), use_sequence_length=True),
        Case((2, 5), fixed([3, 5], "int32"), use_sequence_length=True, axis=1),
        Case((4, 3, 2)),
        *cases,
        large=Case(SEQUENCES, indices((50,), 100, low=1), use_sequence_length=True),
        bad=[
            *[Case((4,)), Case((4, 3, 2), axis=2)],
            *[Case((4, 2), whole(lengths), use_sequence_length=True) for lengths in ([1], *bad)],
        ],
    )


sequence_row("SequenceLast", lambda steps, n: steps[n - 1], bad=([0, 1], [1, 5]))
sequence_row(
    "SequenceReverse", lambda steps, n: [*steps[:n][::-1], *steps[n:]], bad=([-1, 1], [1, 5])
)
sequence_row(
    "SequenceMask",
    lambda steps, n, value=0: written(steps, slice(n, None), value),
    Case((3, 2, 17), whole([0, 9]), use_sequence_length=True, value=4),
)
