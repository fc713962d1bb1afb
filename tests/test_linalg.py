"""The factorisations on the matrices that the operator table's tame samples leave out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mxlite import autograd, nd
from mxlite.ndarray import linalg

SIZES = [1, 2, 7, 8, 16, 17, 33, 100]
DTYPES = ["float32", "float64"]


def run(function, a):
    result = function(nd.array(a, dtype=a.dtype))
    return [x.asnumpy() for x in result] if isinstance(result, list) else result.asnumpy()


def assert_near(got, want):
    """As near as a backward-stable method gets."""
    error = 10 * (len(want) + 4) * np.finfo(got.dtype).eps * np.abs(want).max()
    assert_allclose(got, want, rtol=0, atol=error)


def awkward_matrices(n, dtype):
    rng = np.random.default_rng(n)
    a, grades = rng.normal(size=(n, n)), np.logspace(0, -12, n)
    extreme = np.finfo(dtype).max ** 0.75
    graded = a * grades * grades[:, None]
    band = np.eye(n, k=1) + np.diag(np.abs(np.arange(n) - n // 2))
    kinds = a, a * extreme, a / extreme, graded, graded[::-1, ::-1], band, np.eye(n, k=1)
    return [(x + x.T).astype(dtype) for x in (*kinds, np.ones((n, n)), np.eye(n), 0 * a)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
def test_orthogonal_factors_rebuild_their_matrix(n, dtype):
    for a in awkward_matrices(n, dtype):
        vectors, values = run(linalg.syevd, a)
        assert_near(vectors @ vectors.T, np.eye(n))
        assert_near(vectors.T * values @ vectors, a)
        assert_array_equal(values, np.sort(values))
        q, lower = run(linalg.gelqf, a)
        assert_near(q @ q.T, np.eye(n))
        assert_near(lower @ q, a)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
def test_elimination(n, dtype):
    q = np.linalg.qr(np.random.default_rng(n).normal(size=(n, n)))[0].astype(dtype)
    assert_near(run(linalg.inverse, q), q.T)
    positive = (q * np.linspace(1, 5, n) @ q.T).astype(dtype)
    assert_near(run(linalg.potrf, positive), np.linalg.cholesky(positive))


def test_determinants_do_not_overflow_on_the_way():
    assert run(linalg.det, np.diag([1e200, 1e200, -1e-200, 1e-200])) == pytest.approx(-1)
    sign, logarithm = run(linalg.slogdet, np.diag([1e300] * 3))
    assert (sign, logarithm) == (1, pytest.approx(900 * np.log(10)))


def test_a_singular_determinant_has_its_cofactors_as_gradient():
    a = nd.array([[[1, 2], [2, 4]], [[0, 3], [0, 5]], [[0, 0], [0, 0]]])
    a.attach_grad()
    with autograd.record():
        determinants = linalg.det(a)
    determinants.backward()
    assert_array_equal(determinants.asnumpy(), 0)
    cofactors = [[[4, -2], [-2, 1]], [[5, 0], [-3, 0]], [[0, 0], [0, 0]]]
    assert_allclose(a.grad.asnumpy(), cofactors, atol=1e-5)


@pytest.mark.parametrize("name", ["potrf", "potri", "gelqf", "syevd", "inverse", "det", "slogdet"])
def test_nan_propagates_and_empty_batches_pass(name):
    function = getattr(linalg, name)
    a = np.eye(3)
    a[2, 0] = np.nan
    assert np.isnan(run(function, a)[-1]).any()
    for shape in (0, 3, 3), (2, 0, 0):
        result = run(function, np.zeros(shape))
        assert len(result[0] if isinstance(result, list) else result) == shape[0]


def test_the_unused_triangle_is_never_read():
    clean = np.tril(np.random.default_rng(0).uniform(size=(20, 20))) + 20 * np.eye(20)
    dirty = np.where(np.tri(20), clean, np.nan)
    b = nd.ones((20, 3), dtype="float64")
    products = [lambda a: linalg.trmm(a, b), lambda a: linalg.trsm(a, b)]
    for function in linalg.potrf, linalg.potri, lambda a: linalg.syevd(a)[0], *products:
        assert_array_equal(run(function, dirty), run(function, clean))
