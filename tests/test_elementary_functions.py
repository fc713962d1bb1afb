"""The accuracy of the vectorised functions, and their special values."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mxlite import autograd, nd

REFERENCES = {
    name: getattr(np, name)
    for name in (
        *("exp", "expm1", "log", "log1p", "log2", "log10", "cbrt", "sin", "cos", "tan"),
        *("arcsin", "arccos", "arctan", "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
    )
} | {"erf": np.vectorize(math.erf)}


def arguments(dtype):
    """Every magnitude, the edges of the domains, and what lies close to them."""
    rng = np.random.default_rng(0)
    info = np.finfo(dtype)
    magnitudes = [
        2 ** rng.uniform(info.minexp - 20, info.maxexp - 1, 4000),
        2 ** rng.uniform(-12, 14, 8000),
        rng.uniform(0, 4, 8000),
        rng.uniform(80, 90, 500),
        1 + rng.choice([-1, 1], 2000) * 2 ** rng.uniform(-info.nmant, 0, 2000),
        np.arange(5000) * np.pi / 2,
        [0, 1, info.max, info.tiny, np.inf, np.nan],
    ]
    x = rng.permutation(np.concatenate(magnitudes)).astype(dtype)
    return np.concatenate([x, -x])


def assert_within_ulps(got, exact, ulps):
    with np.errstate(all="ignore"):
        rounded = exact.astype(got.dtype)
        is_finite = np.isfinite(rounded)
        errors = abs(got - exact) / np.spacing(abs(rounded))
    assert_array_equal(got[~is_finite], rounded[~is_finite])
    assert errors[is_finite].max() <= ulps


def apply(name, x):
    return getattr(nd, name)(nd.array(x, dtype=x.dtype)).asnumpy()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", REFERENCES)
def test_error_is_within_four_ulps(name, dtype):
    x = arguments(dtype)
    with np.errstate(all="ignore"):
        exact = REFERENCES[name](x.astype("float64"))
    assert_within_ulps(apply(name, x), exact, 4)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 5e-7), ("float64", 1e-12)])
def test_erfinv_inverts_erf(dtype, tolerance):
    x = arguments(dtype)
    x = x[(x > 1e-30) & (x < 1)]
    y = apply("erfinv", x).astype("float64")
    erf, erfc = (np.vectorize(f)(y) for f in (math.erf, math.erfc))
    miss = np.where(x < 0.5, erf - x, 1 - x - erfc)
    assert abs(miss * np.exp(y * y) * np.pi**0.5 / 2 / y).max() < tolerance
    edges = np.array([0, 1, -1, 1.5, -1e30, np.inf, np.nan], dtype)
    assert_array_equal(apply("erfinv", edges), [0, np.inf, -np.inf, *[np.nan] * 4])


def test_gamma_functions():
    x = arguments("float32")
    x = x[np.isfinite(x) & ((x > 0) | (x != np.floor(x)))]
    exact = np.vectorize(math.lgamma)(x)
    assert_allclose(apply("gammaln", x)[exact < 1e38], exact[exact < 1e38], rtol=2e-7, atol=1e-10)
    x = x[x < 100]
    assert_within_ulps(apply("gamma", x), np.vectorize(math.gamma)(x), 1)
    poles = np.float32([0, -0.0, -3, np.inf, -np.inf, np.nan])
    assert_array_equal(apply("gamma", poles), [np.inf, -np.inf, np.nan, np.inf, np.nan, np.nan])
    assert_array_equal(apply("gammaln", poles), [*[np.inf] * 5, np.nan])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["power", "hypot", "mod"])
def test_binary_functions(name, dtype):
    a = np.r_[arguments(dtype)[::11], 0, -0.0, 1, -1, np.inf, -np.inf].astype(dtype)
    b = np.array([1, 2, 3, -3, 0.5, -0.37, 40, 1e-30, 1e30, np.inf, -np.inf], dtype)
    b = b if name == "mod" else np.append(b, b.dtype.type(0))
    a = np.sort(a[~np.isnan(a)])  # so that whole vectors are ordinary
    got = getattr(nd, f"broadcast_{name}")(*[nd.array(x, dtype=dtype) for x in (a, b[:, None])])
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(a[:, None].astype("float64"), b.astype("float64")).T
    assert_within_ulps(got.asnumpy(), exact, 1)


def test_exact_results_are_exact():
    whole = np.arange(-126, 128)
    assert_array_equal((nd.array(whole) ** 3).asnumpy(), whole**3)
    assert_array_equal((2 ** nd.array(whole)).asnumpy(), 2.0**whole)
    assert_array_equal(apply("gamma", np.float32([1, 2, 5, 11])), [1, 1, 24, 3628800])
    assert_array_equal(apply("log2", np.float32(2.0**whole)), whole)
    assert_array_equal(apply("log10", np.float32(10.0 ** np.arange(11))), np.arange(11))
    assert_array_equal(apply("cbrt", np.float32(whole**3)), whole)
    assert_array_equal(apply("erf", np.float32([4, -50, 0])), [1, -1, 0])


def test_rounding_of_halves_and_their_neighbours():
    below_half = np.nextafter(np.float32(0.5), np.float32(0))
    x = np.float32([-2.5, -1.5, -0.5, -below_half, below_half, 0.5, 1.5, 2**23 + 1, np.inf, np.nan])
    assert_array_equal(apply("round", x), [-3, -2, -1, 0, 0, 1, 2, 2**23 + 1, np.inf, np.nan])
    assert_array_equal(apply("rint", x), [-3, -2, -1, 0, 0, 0, 1, 2**23 + 1, np.inf, np.nan])


def gradient(function, values, dtype="float32"):
    x = nd.array(values, dtype=dtype)
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward()
    return x.grad.asnumpy()


def test_gradient_of_gammaln_is_digamma():
    at_half = -np.euler_gamma - 2 * math.log(2)
    want = [-np.euler_gamma, at_half, at_half + 2, math.log(1e12)]
    assert_allclose(gradient(nd.gammaln, [1, 0.5, -0.5, 1e12], "float64"), want, rtol=1e-10)


def test_clip_and_where_keep_infinite_gradients_out():
    assert_array_equal(gradient(lambda x: nd.sqrt(nd.clip(x, 0, 9)), [-1, 4]), [0, 0.25])
    got = gradient(lambda x: nd.sqrt(nd.where(x > 0, x, nd.zeros_like(x))), [-1, 4])
    assert_array_equal(got, [0, 0.25])


def test_add_n_may_write_over_a_later_input():
    a, b, c = (nd.full(5000, value) for value in (1, 2, 4))
    assert_array_equal(nd.add_n(a, b, c, out=c).asnumpy(), 7)
