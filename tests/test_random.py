"""The samplers, Dropout and seeding. Every test is seeded, and allows five standard errors."""

import math
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, nd

SIZE = 100_000


@pytest.fixture(autouse=True)
def seeded():
    mx.random.seed(1)


def assert_frequencies(counts, chances):
    """Pearson's test."""
    expected = np.asarray(chances) * np.sum(counts)
    statistic, freedom = np.sum((counts - expected) ** 2 / expected), len(expected) - 1
    # Wilson and Hilferty's cube root is close to normal.
    assert (statistic / freedom) ** (1 / 3) < 1 + 5 * math.sqrt(2 / 9 / freedom)


def assert_follows(samples, cdf):
    """Compares the frequencies between some quantiles, tails included."""
    samples = np.sort(samples.asnumpy().ravel())
    levels = np.r_[0.0003, np.linspace(0.01, 0.99, 30), 0.9997]
    edges = np.unique(samples[(levels * samples.size).astype(int)])
    edges = edges[edges < samples[-1]]
    below = np.r_[0, np.searchsorted(samples, edges, "right"), samples.size]
    assert_frequencies(np.diff(below), np.diff([0, *[cdf(float(x)) for x in edges], 1]))


def gamma_cdf(x, shape):
    terms = (
        math.exp((shape + n) * math.log(x) - x - math.lgamma(shape + n + 1)) for n in range(200)
    )
    return sum(terms)


def poisson_cdf(x, mean):
    return sum(math.exp(n * math.log(mean) - mean - math.lgamma(n + 1)) for n in range(int(x) + 1))


def negative_binomial_cdf(x, k, p):
    def ways(n):
        return math.exp(math.lgamma(n + k) - math.lgamma(n + 1) - math.lgamma(k))

    return sum(ways(n) * p**k * (1 - p) ** n for n in range(int(x) + 1))


CDFS = {
    "uniform": lambda x, low, high: (x - low) / (high - low),
    "normal": lambda x, mean, scale: (1 + math.erf((x - mean) / scale / 2**0.5)) / 2,
    "exponential": lambda x, scale: 1 - math.exp(-x / scale),
    "gamma": lambda x, shape, scale: gamma_cdf(x / scale, shape),
    "poisson": poisson_cdf,
    "negative_binomial": negative_binomial_cdf,
    "generalized_negative_binomial": lambda x, mu, alpha: negative_binomial_cdf(
        x, 1 / alpha, 1 / (1 + mu * alpha)
    ),
}
SETTINGS = {
    "uniform": [(-1, 3), (10, 11)],
    "normal": [(0, 1), (-5, 0.25)],
    "exponential": [(1,), (4,)],
    "gamma": [(0.3, 2), (1, 1), (9, 0.5)],
    "poisson": [(0.5,), (9.9,), (10,), (700,)],
    "negative_binomial": [(1, 0.5), (20, 0.3)],
    "generalized_negative_binomial": [(2, 0.3), (30, 2)],
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CDFS)
def test_distribution(name, dtype):
    sampler, settings = getattr(nd.random, name), SETTINGS[name]
    rows = sampler(*[nd.array(column) for column in zip(*settings, strict=True)], SIZE, dtype)
    assert rows.shape == (len(settings), SIZE)
    for parameters, from_arrays in zip(settings, rows, strict=True):
        for samples in sampler(*parameters, SIZE, dtype), from_arrays:
            assert samples.dtype == np.dtype(dtype)
            assert_follows(samples, lambda x, given=parameters: CDFS[name](x, *given))


def test_like_takes_the_type_of_its_input():
    samples = nd.random.normal_like(nd.zeros((100, 1000), dtype="float64"), loc=2, scale=3)
    assert (samples.shape, samples.dtype) == ((100, 1000), np.float64)
    assert_follows(samples, lambda x: CDFS["normal"](x, 2, 3))


@pytest.mark.parametrize("name", ["uniform", "normal", "gamma"])
def test_samples_are_uncorrelated(name):
    x, following = (getattr(nd.random, name)(shape=SIZE).asnumpy() for _ in range(2))
    mx.random.seed(2)
    reseeded = getattr(nd.random, name)(shape=SIZE).asnumpy()
    for other in following, reseeded, *[np.roll(x, lag) for lag in (1, 16, 32, 64, 512)]:
        for power in 1, 2:
            assert abs(np.corrcoef(x**power, other**power)[0, 1]) < 5 / SIZE**0.5


def test_uniform_leaves_out_its_upper_bound():
    assert nd.random.uniform(2**22, 2**22 + 1, 1000).asnumpy().max() < 2**22 + 1
    assert_array_equal(nd.random.uniform(3, 3, 4).asnumpy(), 3)


def test_randint():
    samples = nd.random.randint(-3, 7, SIZE).asnumpy()
    assert samples.dtype == np.int32
    assert_frequencies(np.bincount(samples + 3), [0.1] * 10)
    wide = nd.random.randint(-(2**63), 2**62, SIZE, "int64").asnumpy()
    assert_frequencies(np.bincount(wide % 3), [1 / 3] * 3)
    assert_frequencies(np.bincount(wide // 2**62 + 2), [1 / 3] * 3)


def test_multinomial_and_its_gradient():
    chances = np.float32([[0.1, 0, 0.6, 0.3, 0], [0, 0.5, 0.25, 0.125, 0.125]])
    data = nd.array(chances)
    data.attach_grad()
    with autograd.record():
        samples, log_chances = nd.random.multinomial(data, SIZE, get_prob=True)
    log_chances.backward()
    for i, row in enumerate(chances):
        drawn = samples[i].asnumpy()
        counts = np.bincount(drawn, minlength=5)
        assert counts[row == 0].sum() == 0
        assert_frequencies(counts[row > 0], row[row > 0])
        assert_allclose(log_chances[i].asnumpy(), np.log(row[drawn]), rtol=1e-6)
        assert_allclose(data.grad[i].asnumpy(), counts / np.where(row, row, 1), rtol=1e-6)


def test_multinomial_takes_weights_and_checks_its_dtype():
    samples = nd.random.multinomial(nd.array([3, 9]), SIZE)
    assert_frequencies(np.bincount(samples.asnumpy()), [0.25, 0.75])
    with pytest.raises(mx.MXNetError, match="uint8 cannot hold"):
        nd.random.multinomial(nd.ones(999), 100, dtype="uint8")


@pytest.mark.parametrize("shape", [(4,), (4, 2)])
def test_shuffle_makes_every_order_equally_often(shape):
    x = nd.arange(np.prod(shape)).reshape(shape)
    orders = Counter(nd.random.shuffle(x).asnumpy().tobytes() for _ in range(2400))
    assert_frequencies(np.array(list(orders.values())), [1 / 24] * 24)
    before = x.asnumpy().tolist()
    assert sorted(nd.random.shuffle(x, out=x).asnumpy().tolist()) == before


def test_unique_zipfian():
    samples, tries = nd._internal._sample_unique_zipfian(range_max=6, shape=(20_000, 3))
    assert np.diff(np.sort(samples.asnumpy())).all()
    assert tries.asnumpy().min() == 3
    chances = np.diff(np.log(np.arange(1, 8))) / np.log(7)
    assert_frequencies(np.bincount(samples.asnumpy()[:, 0]), chances)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@pytest.mark.parametrize("axes", [(), (1,)])
def test_dropout_uses_one_mask_both_ways(dtype, axes):
    x = nd.ones((101, 3, 99), dtype=dtype)
    x.attach_grad()
    with autograd.record():
        y = nd.Dropout(x, p=0.75, axes=axes)
    y.backward()
    mask = y.asnumpy()
    assert_array_equal(x.grad.asnumpy(), mask)
    assert_frequencies(np.array([(mask[:, 0] == value).sum() for value in (0, 4)]), [0.75, 0.25])
    assert set(np.unique(mask)) == {0, 4}
    assert np.array_equal(mask[:, 0], mask[:, 1]) == bool(axes)


def test_dropout_modes():
    x = nd.ones(100)
    assert nd.Dropout(x).asnumpy().all()
    assert not nd.Dropout(x, mode="always").asnumpy().all()
    assert nd.Dropout(x, p=0, mode="always").asnumpy().all()
    assert np.isnan(nd.Dropout(x, p=1, mode="always").asnumpy()).all()


def test_densities_vanish_outside_their_support():
    x, one = nd.array([[-1, 0, 2]]), nd.ones(1)
    assert_allclose(nd.random_pdf_uniform(x, one * 0, one).asnumpy(), [[0, 1, 0]])
    assert_allclose(nd.random_pdf_gamma(x, one, one).asnumpy(), [[0, 1, math.exp(-2)]], rtol=1e-6)


def test_out_gives_the_shape_and_dtype():
    for sampler in mx.random.uniform, nd.random_normal:
        target = nd.zeros((2, 3), dtype="float64")
        assert sampler(1, 2, out=target) is target
        assert target.asnumpy().all()
    assert mx.random.randn(2, 3).shape == (2, 3)
    with mx.cpu(1):
        assert mx.random.normal().context == mx.cpu(1)


def test_graphs_draw_afresh_on_every_run():
    noise = [mx.sym.random.uniform() + mx.sym.var("x"), mx.sym.random.uniform(shape=5)]
    graph = nd.CachedOp(mx.sym.Group([*noise, mx.sym.random.uniform(shape=5)]))
    results = {y.asnumpy().tobytes() for _ in range(3) for y in graph(nd.zeros(5))}
    assert len(results) == 9


def test_threads_share_one_sequence_of_streams():
    def draw(_):
        return nd.random.uniform(shape=40_000).asnumpy()[:4].tobytes()

    serial = set(map(draw, range(64)))
    mx.random.seed(1, mx.cpu())
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(draw, range(64))) == serial
    assert len(serial) == 64


def run(program, **environment):
    command = [sys.executable, "-c", f"import os, zlib, mxlite as mx\n{program}"]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def test_seeded_results_ignore_threads_and_front_end():
    program = """
mx.random.seed(7)
x = mx.random.normal(shape=300_001)
for y in x, mx.random.gamma(shape=30_001), mx.nd.Dropout(x, mode="always"):
    print(zlib.crc32(y.asnumpy()))
"""
    alone = run(program, OMP_NUM_THREADS="1")
    assert run(program, OMP_NUM_THREADS="3", MXNET_ENABLE_CYTHON="0") == alone


def test_unseeded_processes_differ():
    program = """
mx.random.uniform()
if os.fork():
    os.wait()
print(mx.random.randint(0, 2**62, dtype="int64").asscalar())
"""
    assert len(set((run(program) + run(program)).split())) == 4


def test_bad_arguments():
    for call in (
        lambda: mx.random.seed(1.5),
        lambda: mx.random.uniform(nd.zeros(1), 1),
        lambda: mx.random.normal(nd.zeros(2), nd.array([1, -1])),
    ):
        with pytest.raises(ValueError, match=r"seed|types|deviation"):
            call()


@pytest.mark.parametrize("name", ["normal", "uniform", "gamma", "negative_binomial"])
def test_a_nan_among_arrays_of_parameters_propagates(name):
    samples = getattr(nd.random, name)(nd.array([1, np.nan, 1]), nd.array([1, 1, np.nan]))
    assert np.isnan(samples.asnumpy()).tolist() == [False, True, True]
