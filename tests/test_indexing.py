"""x[key] and x[key] = value, against NumPy."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import autograd, nd

quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)
DTYPES = st.sampled_from(["float32", "float64", "float16", "uint8", "int32", "int64"])


def numbered(shape, dtype="float32"):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


@st.composite
def shapes_and_keys(draw):
    """A shape, and a valid key of integers, slices, arrays, masks, None and an ellipsis."""
    shape = draw(npst.array_shapes(max_dims=4, min_side=draw(st.sampled_from([0, 1, 2, 2]))))
    common = draw(npst.array_shapes(max_dims=2, max_side=3))
    items = []
    for extent in shape:
        positions = st.integers(-extent, extent - 1) if extent else st.nothing()
        kind = draw(st.sampled_from(["slice", "int", "array", "array", "mask"] if extent else "s"))
        if kind == "array":
            own = [draw(st.sampled_from([n, 1])) for n in common[draw(st.integers(0, 1)) - 2 :]]
            items.append(draw(npst.arrays("int64", own, elements=positions)))
        elif kind == "mask":
            items.append(
                np.isin(np.arange(extent), draw(st.permutations(range(extent)))[: common[-1]])
            )
        else:
            items.append(draw(positions if kind == "int" else st.slices(extent + 1)))
    start = draw(st.integers(0, len(items)))
    ending = draw(st.sampled_from(["whole", "whole", "short", "ellipsis"]))
    if ending == "short":
        del items[start:]
    elif ending == "ellipsis":
        items[start : start + draw(st.integers(0, 2))] = [...]
    for _ in range(draw(st.integers(0, 2))):
        items.insert(draw(st.integers(0, len(items))), None)
    try:
        np.empty(shape)[tuple(items)]
    except IndexError:  # a short mask does not broadcast
        assume(False)
    return shape, tuple(items)


def respelt(key, data):
    """The same key, with each NumPy array in any of the forms that it can take."""

    def forms(x):
        floats = [] if x.dtype == bool else [nd.array(x), x.astype("float32"), x.astype("int16")]
        return st.sampled_from([x, x.tolist(), nd.array(x, dtype=x.dtype), *floats])

    return tuple(data.draw(forms(x)) if isinstance(x, np.ndarray) else x for x in key)


@quick
@given(shapes_and_keys(), DTYPES, st.data())
def test_reading(shape_and_key, dtype, data):
    shape, key = shape_and_key
    source = numbered(shape, dtype)
    got = nd.array(source, dtype=dtype)[respelt(key, data)]
    assert_array_equal(got.asnumpy(), np.atleast_1d(source[key]), strict=True)


def broadcastable(shape, data):
    kept = shape[data.draw(st.integers(0, len(shape))) :]
    return [data.draw(st.sampled_from([extent, extent, 1])) for extent in kept]


@quick
@given(shapes_and_keys(), DTYPES, st.data())
def test_writing(shape_and_key, dtype, data):
    shape, key = shape_and_key
    want = numbered(shape, dtype)
    x = nd.array(want, dtype=dtype)
    values = numbered(broadcastable(want[key].shape, data)) % 50 + 100
    want[key] = values
    forms = [values, nd.array(values)] + [values.tolist()] * bool(values.size)
    x[respelt(key, data)] = data.draw(st.sampled_from(forms))
    assert_array_equal(x.asnumpy(), want, strict=True)


@quick
@given(shapes_and_keys())
def test_gradient_of_reading(shape_and_key):
    shape, key = shape_and_key
    sources = np.atleast_1d(numbered(shape, int)[key])
    head = numbered(sources.shape) + 1
    x = nd.zeros(shape)
    x.attach_grad()
    with autograd.record():
        y = x[key]
    y.backward(nd.array(head))
    want = np.bincount(sources.ravel(), head.ravel(), x.size)
    assert_array_equal(x.grad.asnumpy(), want.reshape(shape))


@quick
@given(shapes_and_keys(), st.data())
def test_gradient_of_writing(shape_and_key, data):
    shape, key = shape_and_key
    sources = np.zeros(shape, int)
    values = nd.zeros(broadcastable(sources[key].shape, data) or [1])
    sources[key] = 1 + numbered(values.shape if sources[key].ndim else (), int)
    head = numbered(shape) + 1
    values.attach_grad()
    with autograd.record():
        x = nd.zeros(shape)
        x[key] = values
    x.backward(nd.array(head))
    want = np.bincount(sources.ravel(), head.ravel(), values.size + 1)[1:]
    assert_array_equal(values.grad.asnumpy(), want.reshape(values.shape))


def test_masks_of_several_axes_and_of_none():
    source = numbered((2, 3, 4))
    for key in source % 3 == 0, (..., source[0] % 2 == 0), (1, np.True_), np.array(False):
        assert_array_equal(nd.array(source)[key].asnumpy(), source[key], strict=True)


def test_other_spellings_of_positions():
    x = nd.array(numbered((3, 2)))
    for key in range(1, 3), [1.5, 2.0], np.array([1, 2], "uint64"), ((1, 2), slice(None)):
        assert_array_equal(x[key].asnumpy(), [[2, 3], [4, 5]])
    for key in True, np.array(1):
        assert_array_equal(x[key].asnumpy(), [2, 3])
    assert x[[]].shape == (0, 2)


def test_large_selections():
    rng = np.random.default_rng(0)
    source, rows = numbered((900, 130)), rng.integers(-900, 900, 2000)
    x = nd.array(source)
    x.attach_grad()
    with autograd.record():
        y = x[rows]
    y.backward()
    assert_array_equal(y.asnumpy(), source[rows])
    assert_array_equal(x.grad.asnumpy()[:, 129], np.bincount(rows % 900, minlength=900))
    x[rows] = source[rows] = -numbered((2000, 130))
    assert_array_equal(x.asnumpy(), source)


@pytest.mark.parametrize(
    "key",
    [
        *(2, -3, (0, 0, 0), (..., ...), [2], [-3], ([0], [3]), ([0, 1], [0, 1, 2]), ([0], 3)),
        *([True], np.ones((2, 2), bool), ([0], [0], [0]), ([0], ..., ...), ["a"], [2**70]),
        *([np.nan], np.array([2**64 - 1], "uint64")),
    ],
    ids=str,
)
def test_a_bad_index_raises_and_changes_nothing(key):
    x = nd.ones((2, 3))
    with pytest.raises(IndexError):
        x[key]
    with pytest.raises(IndexError):
        x[key] = 5
    assert_array_equal(x.asnumpy(), 1)


@pytest.mark.parametrize(
    "key", [1.0, "a", {0}, slice(0.5), slice(None, None, 0), [[0], []]], ids=str
)
@pytest.mark.filterwarnings("ignore:Creating an ndarray from ragged")  # NumPy 1.23
def test_what_is_not_an_index_is_refused(key):
    with pytest.raises(mx.MXNetError):
        nd.ones((2, 3))[key]


def test_nan_is_not_a_position():
    with pytest.raises(IndexError, match="NaN"):
        nd.ones((2, 3))[nd.array([0, np.nan])]


def test_values_that_do_not_fit_are_refused():
    for key in np.s_[:, :2], np.s_[:, [0, 1]]:
        with pytest.raises(ValueError, match="broadcast"):
            nd.ones((2, 3))[key] = [1, 2, 3]


def test_the_source_is_read_before_it_is_written():
    x = nd.array([1, 2, 3, 0])
    x[x] = x
    assert_array_equal(x.asnumpy(), [0, 1, 2, 3])
    x[[1, 2, 3]] = x[:3]
    assert_array_equal(x.asnumpy(), [0, 0, 1, 2])


def test_writes_reach_views_and_reads_are_copies():
    x = nd.zeros((2, 3), dtype="int64")
    x[1][[0, 2]] = 2**60 + 1
    x[[0]][:] = 7
    x[[0], [1]] += 4
    assert x.asnumpy().tolist() == [[0, 4, 0], [2**60 + 1, 0, 2**60 + 1]]


def test_a_tracked_array_cannot_be_written_while_recording():
    x = nd.ones((3,))
    x.attach_grad()
    with autograd.record(), pytest.raises(mx.MXNetError, match="in place"):
        x[[0]] = 2
