"""The helpers for tests must pass what is right and catch what is wrong."""

import bz2
import gzip
import os
import struct
import zipfile

import numpy as np
import pytest

import mxlite as mx
from mxlite import nd, sym
from mxlite import test_utils as utils
from mxlite.base import UnsupportedError

x, y = sym.var("x"), sym.var("y")


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)


def test_tolerances_follow_the_coarser_dtype():
    assert utils.almost_equal(nd.array([1]), np.array([1.0005]))
    assert not utils.almost_equal(np.array([1.0]), 1.0005)
    assert utils.almost_equal(np.array([1.0]), 1.0005, rtol={np.float64: 1e-3})
    assert not utils.almost_equal(np.array([2**60]), np.array([2**60 + 1]))
    assert not utils.almost_equal([np.nan], [np.nan])
    assert utils.almost_equal([np.nan], [np.nan], equal_nan=True)


def test_assertions_say_where_arrays_differ():
    a, b = nd.array([[1, 2], [3, np.nan]]), np.array([[1, 2], [4, 5]])
    with pytest.raises(AssertionError, match=r"2 of 4 .*\n.*\(1, 0\): got=3.0, want=4"):
        utils.assert_almost_equal(a, b, names=("got", "want"))
    with pytest.raises(AssertionError, match="1 of 4"):
        utils.assert_almost_equal_ignore_nan(a, b)
    utils.assert_almost_equal_with_err(a, b, etol=0.5)
    with pytest.raises(AssertionError, match="shapes"):
        utils.assert_almost_equal(nd.ones(2), 1, use_broadcast=False)
    with pytest.raises(AssertionError, match="did not raise"):
        utils.assert_exception(int, ValueError, "1")


def test_same_array_tells_views_from_copies():
    a = nd.array([0, 2])
    assert utils.same_array(a, a.reshape(2))
    assert not utils.same_array(a, a.copy())
    assert utils.same(a, [0, 2])


@pytest.mark.parametrize("grad_req", ["write", "add", "null"])
def test_checks_of_a_graph(grad_req):
    a, b, head = utils.random_arrays((2, 3), (2, 3), (2, 3))
    assert utils.same(utils.simple_forward(x * y, x=a, y=b), a * b)
    utils.check_symbolic_forward(x * y, [a, b], [a * b])
    utils.check_symbolic_backward(x * y, [a, b], [head], [head * b, head * a], grad_req=grad_req)
    utils.check_numeric_gradient(sym.tanh(x * y), [a, b], grad_nodes={"x": grad_req})


def test_checks_of_a_graph_catch_faults():
    a, b = utils.random_arrays((3,), (3,))
    with pytest.raises(AssertionError):
        utils.check_symbolic_forward(x * y, {"x": a, "y": b}, [a + b])
    with pytest.raises(AssertionError, match="gradient of y"):
        utils.check_symbolic_backward(x * y, [a, b], [np.ones(3)], {"x": b, "y": b})
    with pytest.raises(AssertionError, match="gradient of x"):
        utils.check_numeric_gradient(x * sym.BlockGrad(x), [a])


def test_numeric_grad():
    bound = sym.square(x).simple_bind(mx.cpu(), x=(2,))
    gradient = utils.numeric_grad(bound, {"x": np.array([1, -3])}, eps=0.25)["x"]
    assert utils.same(gradient, [2, -6])


def test_check_consistency():
    settings = [
        {"ctx": mx.cpu(), "x": (2, 3), "type_dict": {"x": dtype}}
        for dtype in ("float32", "float64")
    ]
    truth = utils.check_consistency(sym.FullyConnected(x, num_hidden=4, name="fc"), settings)
    assert truth["fc_output"].dtype == truth["fc_weight"].dtype == np.float64
    with pytest.raises(AssertionError, match="run 0"):
        utils.check_consistency([sym.sin(x), sym.cos(x)], settings)


def test_compare_optimizer():
    first, same, other = (mx.optimizer.SGD(momentum=0.9, learning_rate=r) for r in (1, 1, 2))
    utils.compare_optimizer(first, same, (2, 3), np.float32)
    with pytest.raises(AssertionError):
        utils.compare_optimizer(first, other, (2, 3), np.float32)


@pytest.mark.parametrize(
    ("degrees", "critical"), [(1, 3.841), (2, 5.991), (5, 11.07), (10, 18.307)]
)
def test_the_p_value_matches_the_table(degrees, critical):
    shift, buckets = round(np.sqrt(critical * 5000)), range(degrees + 1)
    draws = np.repeat(buckets, [10_000 + shift, 10_000 - shift] + [10_000] * (degrees - 1))
    probs = [1 / len(buckets)] * len(buckets)
    p, _, _ = utils.chi_square_check(lambda n: draws, buckets, probs, draws.size)
    assert p == pytest.approx(0.05, abs=0.002)


def test_checks_of_a_generator():
    buckets, probs = utils.gen_buckets_probs_with_ppf(lambda q: q, 5)
    utils.verify_generator(np.random.rand, buckets, probs, nsamples=10_000)
    with pytest.raises(AssertionError, match="do not fit"):
        utils.verify_generator(lambda n: np.random.rand(n) ** 1.2, buckets, probs, nsamples=10_000)
    assert [utils.mean_check(np.random.randn, mu, 1, 10_000) for mu in (0, 0.1)] == [True, False]
    assert [utils.var_check(np.random.randn, sigma, 10_000) for sigma in (1, 1.1)] == [True, False]


def test_random_data_and_references():
    shape = utils.rand_shape_nd(4, dim=3)
    values = utils.rand_ndarray(shape, dtype="float64").asnumpy()
    assert (values.shape, values.dtype, min(shape) >= 1) == (shape, np.float64, True)
    reduced = utils.np_reduce(values, (0, -1), True, np.max)
    assert utils.same(reduced, values.max((0, -1), keepdims=True))
    assert utils.same(utils.collapse_sum_like(np.ones((2, 3, 4)), (3, 1)), [[8]] * 3)
    with pytest.raises(UnsupportedError):
        utils.rand_ndarray(shape, "csr")


def test_environment_and_retry():
    seen = []

    @utils.retry(3)
    @utils.environment("MXLITE_TEST_VARIABLE", "1")
    def flaky():
        with utils.environment({"MXLITE_TEST_VARIABLE": None}):
            assert "MXLITE_TEST_VARIABLE" not in os.environ
        seen.append(os.environ["MXLITE_TEST_VARIABLE"])
        assert len(seen) == 3

    flaky()
    assert (seen, os.getenv("MXLITE_TEST_VARIABLE")) == (["1"] * 3, None)


def test_checks_of_blocks_and_of_speed():
    def block(function):
        return lambda: mx.gluon.nn.HybridLambda(function)

    data = [nd.array([1, -2])]
    utils.check_gluon_hybridize_consistency(block("square"), data, np.square)
    with pytest.raises(AssertionError):
        utils.check_gluon_hybridize_consistency(block(lambda F, x: x * (1 + (F is nd))), data)
    assert utils.check_speed(sym.relu(x), N=2, x=(3,)) > 0


def test_mnist_is_read_from_nearby_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part in "train", "t10k":
        images = struct.pack(">4i", 0x803, 2, 28, 28) + bytes([255]) * (2 * 784)
        labels = struct.pack(">2i", 0x801, 2) + bytes([7, 7])
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(labels)
    mnist = utils.get_mnist()
    assert utils.same(mnist["train_data"], np.ones((2, 1, 28, 28)))
    assert (mnist["test_data"].dtype, mnist["test_label"].tolist()) == (np.float32, [7, 7])
    for shape in (784,), (1, 28, 28):
        for batches in utils.get_mnist_iterator(2, shape):
            assert next(batches).data[0].shape == (2, *shape)


def test_fetched_archives_are_unpacked(tmp_path):
    (tmp_path / "a.bz2").write_bytes(bz2.compress(b"first"))
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("b", "second")
    folder = tmp_path / "data"
    utils.get_bz2_data(folder, "a", (tmp_path / "a.bz2").as_uri(), "a.bz2")
    utils.get_zip_data(folder, (tmp_path / "b.zip").as_uri(), "b.zip")
    assert [(folder / name).read_text() for name in "ab"] == ["first", "second"]


def test_made_matrices_have_their_properties():
    general = utils.new_matrix_with_real_eigvals_nd((2, 4, 4))
    assert np.isrealobj(np.linalg.eigvals(general)) and not np.allclose(general[0], general[0].T)
    symmetric = utils.new_sym_matrix_with_real_eigvals_2d(4)
    assert utils.same(symmetric, symmetric.T)
    assert utils.same(utils.create_2d_tensor(2, 3), [[0, 0, 0], [1, 1, 1]])
    assert utils.same(utils.get_identity_mat_batch(3), [np.eye(3)] * 2)
