"""Products and convolutions large enough for blocking, threads and Winograd's algorithm."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from operator_table.convolution import convolution

import mxlite as mx
from mxlite import autograd, nd


def assert_close(got, want):
    assert_allclose(got.asnumpy(), want, rtol=1e-4, atol=2e-5 * max(1, np.abs(want).mean()))


def draw(rng, *shapes):
    values = [rng.normal(size=shape).astype("float32") for shape in shapes]
    return [nd.array(x) for x in values], [x.astype("float64") for x in values]


@pytest.mark.parametrize("seed", range(40))
def test_products(seed):
    rng = np.random.default_rng(seed)
    m, n, k = (
        rng.integers(1, rng.choice(limits)) for limits in [(4, 20, 200), (20, 700), (9, 3000)]
    )
    flip_a, flip_b = map(bool, rng.integers(0, 2, 2))
    arrays, (a, b) = draw(rng, (k, m) if flip_a else (m, k), (n, k) if flip_b else (k, n))
    results = [nd.dot(*arrays, flip_a, flip_b) for _ in range(3)]  # unpacked, packing, packed
    assert_close(results[0], (a.T if flip_a else a) @ (b.T if flip_b else b))
    for later in results[1:]:
        assert_array_equal(later.asnumpy(), results[0].asnumpy())


def check_convolution(rng, batch, channels, filters, size, groups=1, **window):
    attrs = {"num_filter": filters, "num_group": groups, **window}
    shapes = (batch, channels, *size), (filters, channels // groups, *window["kernel"]), (filters,)
    arrays, values = draw(rng, *shapes)
    want = convolution(*values, **attrs)
    assert_close(nd.Convolution(*arrays, **attrs), want)
    for x in arrays:
        x.attach_grad()
    with autograd.record():
        y = nd.Convolution(*arrays, **attrs)
    [head], [exact_head] = draw(rng, want.shape)
    y.backward(head)
    for i in 0, 1:  # the convolution is linear in each, so a gradient is checked by one product
        probe = rng.normal(size=shapes[i])
        moved = convolution(*(probe, values[1]) if i == 0 else (values[0], probe), **attrs)
        gradient = arrays[i].grad.asnumpy()
        error = np.vdot(gradient, probe) - np.vdot(moved, exact_head)
        assert abs(error) <= 3e-5 * np.linalg.norm(gradient)


@pytest.mark.parametrize("seed", range(60))
def test_any_convolution(seed):
    rng = np.random.default_rng(seed)
    axes = rng.choice([1, 2, 2, 3])
    kernel, stride, dilate = (tuple(rng.integers(1, top, axes)) for top in (5, 4, 3))
    size = np.multiply(kernel, dilate) + rng.integers(0, [0, 90, 20, 5][axes], axes)
    groups = rng.choice([1, 1, 2, 21])
    channels, filters = groups * (rng.integers(1, 40, 2) if groups < 3 else np.ones(2, int))
    window = {"kernel": kernel, "stride": stride, "dilate": dilate}
    pad = tuple(rng.integers(0, 4, axes))
    check_convolution(rng, rng.integers(1, 5), channels, filters, size, groups, pad=pad, **window)


@pytest.mark.parametrize(
    ("batch", "channels", "filters", "size", "pad"),
    [
        (3, 35, 50, (29, 31), 1),
        (1, 256, 70, (14, 14), 1),
        (1, 300, 130, (7, 8), 1),
        (2, 64, 64, (21, 18), 0),
        (2, 48, 32, (17, 17), 3),
        (9, 330, 75, (3, 3), 1),
    ],
)
def test_wide_3x3_convolutions(batch, channels, filters, size, pad):
    rng = np.random.default_rng(0)
    check_convolution(rng, batch, channels, filters, size, kernel=(3, 3), pad=(pad, pad))


@pytest.mark.parametrize(("batch", "channels", "filters"), [(1, 600, 70), (3, 37, 301)])
def test_wide_1x1_convolutions(batch, channels, filters):
    check_convolution(np.random.default_rng(0), batch, channels, filters, (13, 15), kernel=(1, 1))


@pytest.mark.parametrize("seed", range(20))
def test_depthwise_convolutions_of_wide_images(seed):
    rng = np.random.default_rng(seed)
    kernel, dilate, pad = (tuple(rng.integers(low, low + 4, 2)) for low in (1, 1, 0))
    size = np.multiply(kernel, dilate) + rng.integers([14, 32], [30, 50])
    window = {"kernel": kernel, "dilate": dilate, "pad": pad, "stride": (rng.integers(1, 3), 1)}
    check_convolution(rng, 2, 5, 5, size, 5, **window)


@pytest.mark.parametrize("seed", range(24))
def test_wide_convolutions_of_any_size(seed):
    rng = np.random.default_rng(seed)
    kernel = rng.choice([3, 3, 5])
    pad = rng.integers(0, kernel, 2)
    size = np.maximum(1, kernel - 2 * pad) + rng.integers(0, rng.choice([4, 8, 24]), 2)
    channels, filters = (rng.integers(12, rng.choice([70, 300])) for _ in range(2))
    window = {"kernel": (kernel, kernel), "pad": tuple(pad)}
    check_convolution(rng, rng.integers(2, 12), channels, filters, size, **window)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_value_that_is_not_finite_reaches_only_its_weights(poison):
    x, weight = nd.ones((1, 64, 32, 32)), nd.ones((64, 64, 3, 3))
    x[0, 5, 0, 0] = poison
    weight.attach_grad()
    with autograd.record():
        y = nd.Convolution(x, weight, kernel=(3, 3), num_filter=64, no_bias=True)
    y.backward()
    want = np.full(weight.shape, 900.0)
    want[:, 5, 0, 0] = poison
    assert_allclose(weight.grad.asnumpy(), want, rtol=1e-5)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_value_that_is_not_finite_stays_within_its_window(poison):
    x, weight = nd.ones((1, 64, 32, 32)), nd.ones((64, 64, 3, 3))
    x[0, 5, 10, 20] = poison
    y = nd.Convolution(x, weight, kernel=(3, 3), num_filter=64, no_bias=True).asnumpy()
    want = np.full((1, 64, 30, 30), 576.0)
    want[:, :, 8:11, 18:21] = poison
    assert_allclose(y, want, rtol=1e-5)


LOWER_ISAS = {"avx512": ["avx2", "sse2"], "avx2": ["sse2"]}


@pytest.mark.skipif("MXLITE_ISA" in os.environ, reason="this is the run on a lower instruction set")
@pytest.mark.parametrize("isa", LOWER_ISAS.get(mx.runtime.isa(), []))
def test_lower_instruction_sets(isa):
    tests = [__file__, os.path.join(os.path.dirname(__file__), "test_operators.py")]
    command = [sys.executable, "-m", "pytest", *tests, "-k", "tuned or values or narrower"]
    done = subprocess.run(command, env=os.environ | {"MXLITE_ISA": isa}, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()


@pytest.mark.skipif("MXLITE_ISA" in os.environ, reason="this is one of the runs that it starts")
@pytest.mark.parametrize("settings", [{}, {"OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "passive"}])
def test_more_threads_than_cores(settings):
    tests = [__file__, os.path.join(os.path.dirname(__file__), "test_recurrent.py")]
    command = [sys.executable, "-m", "pytest", *tests, "-k", "products or 3x3 or recurrent"]
    settings = settings | {"MXLITE_ISA": mx.runtime.isa(), "OMP_NUM_THREADS": "7"}
    done = subprocess.run(command, env=os.environ | settings, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
