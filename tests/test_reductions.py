"""Reductions and ordering at sizes and values that take their kernels' other paths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, nd

LENGTHS = [1, 2, 15, 17, 47, 63, 64, 65, 119, 121, 257, 1000, 4099]
DTYPES = ["float32", "float64", "int64"]


def awkward(rng, shape, dtype):
    """Wide-ranging values, or many ties; some of them extreme."""
    if dtype == "int64":
        x, extremes = rng.integers(-(2**62), 2**62, shape), [-(2**63), 2**63 - 1]
    else:
        x, extremes = rng.normal(size=shape), [np.nan, -np.nan, np.inf, -np.inf, -0.0]
    x = (rng.integers(-2, 3, shape) if rng.random() < 0.3 else x).astype(dtype)
    rare = rng.random(shape) < rng.choice([0, 0.01, 0.5])
    x[rare] = rng.choice(extremes, rare.sum())
    return x


def samples(dtype):
    rng = np.random.default_rng(0)
    for length in LENGTHS:
        for shape in (3, length, 1), (1, length, 1), (2, length, 5):
            yield rng, awkward(rng, shape, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("ascending", [True, False])
def test_topk_is_a_stable_sort_with_nan_on_top(dtype, ascending):
    for rng, x in samples(dtype):
        length = x.shape[1]
        ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
        order = np.argsort(ranks if ascending else -ranks, 1, kind="stable")
        for k in 1, max(1, length // 8), rng.integers(1, length + 1), length:
            values, indices = nd.topk(nd.array(x, dtype=dtype), 1, k, "both", ascending)
            assert_array_equal(indices.asnumpy(), order[:, :k])
            assert_array_equal(values.asnumpy(), np.take_along_axis(x, order[:, :k], 1))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["argmax", "argmin", "max", "min"])
def test_extremes_agree_with_numpy(name, dtype):
    wide = np.random.default_rng(1).integers(0, 99, (2, 300, 1100)).astype(dtype)
    for x in [wide, *[x for _, x in samples(dtype)]]:
        got = getattr(nd, name)(nd.array(x, dtype=dtype), axis=1)
        assert_array_equal(got.asnumpy(), getattr(np, name)(x, 1))


def test_indices_are_exact_or_refused():
    x = np.zeros(3000, "float16")
    x[2050] = 1
    assert nd.argmax(nd.array(x, dtype="float16"), 0).asscalar() == 2050
    x[2051] = 2
    with pytest.raises(mx.MXNetError, match="float16 cannot hold"):
        nd.argmax(nd.array(x, dtype="float16"), 0)


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("float32", 1e30), ("float32", 1e-30), ("float64", 1e300), ("float64", 1e-300)],
)
def test_norm_neither_overflows_nor_vanishes(dtype, scale):
    x = nd.array([[3 * scale, -4 * scale], [0, 0], [np.inf, 1], [np.nan, 1]], dtype=dtype)
    assert_allclose(nd.norm(x, axis=1).asnumpy(), [5 * scale, 0, np.inf, np.nan], rtol=1e-6)


def test_norm_has_a_zero_gradient_at_zero():
    x = nd.zeros(3)
    x.attach_grad()
    with autograd.record():
        y = nd.norm(x)
    y.backward()
    assert_array_equal(x.grad.asnumpy(), 0)


def test_long_sums_keep_their_digits():
    x = nd.full(10**6, 0.1)
    assert nd.cumsum(x)[-1].asscalar() == pytest.approx(1e5, rel=1e-6)
    assert nd.norm(x).asscalar() == pytest.approx(100, rel=1e-6)


def test_histogram_counts_agree_with_its_edges():
    x = nd.array(np.arange(101) / 100)
    counts, edges = nd.histogram(x, 10, (0, 1))
    assert_array_equal(counts.asnumpy(), np.histogram(x.asnumpy(), edges.asnumpy())[0])
    assert_array_equal(nd.histogram(x, edges)[0].asnumpy(), counts.asnumpy())
    assert_array_equal(nd.histogram(nd.array([1, 2, 2, 4]), 3)[0].asnumpy(), [1, 2, 1])


def test_arange_can_take_its_length_from_the_graph():
    total = mx.sym.arange(2, infer_range=True) + mx.sym.var("x")
    assert_array_equal(total.eval(x=nd.zeros(3))[0].asnumpy(), [2, 3, 4])
