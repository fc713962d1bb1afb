"""Sharing memory through DLPack and with NumPy."""

import gc
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, gluon, nd

DTYPES = ["float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"]
needs_recent_numpy = pytest.mark.skipif(
    not np.from_dlpack(np.zeros(1)).flags.writeable, reason="this NumPy only makes read-only views"
)


class Older:
    """A library from before DLPack 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@needs_recent_numpy
@pytest.mark.parametrize("dtype", DTYPES)
def test_both_sides_see_each_others_writes(dtype):
    values = np.zeros((2, 3), dtype)
    x = nd.from_dlpack(values)
    back = np.from_dlpack(x[1])
    assert (x.dtype, x.shape, back.dtype, back.shape) == (np.dtype(dtype), (2, 3), dtype, (3,))
    values[0, 0] = back[2] = 1
    x[1, 0] = 1
    assert x.asnumpy().tolist() == values.tolist() == [[1, 0, 0], [1, 0, 1]]


def test_older_libraries_share_too():
    values = np.zeros(3, "float32")
    x = nd.from_dlpack(Older(values))
    back = np.from_dlpack(Older(x))
    x += 2
    assert back.tolist() == values.tolist() == [2, 2, 2]


@pytest.mark.parametrize("export", ["to_dlpack_for_read", "to_dlpack_for_write"])
def test_a_capsule_is_shared_and_used_once(export):
    x = nd.arange(4)
    for capsule in getattr(x, export)(), getattr(nd, export)(x):
        y = nd.from_dlpack(capsule)
        y += 1
        with pytest.raises(AssertionError, match="used already"):
            nd.from_dlpack(capsule)
    assert x.asnumpy().tolist() == [2, 3, 4, 5]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.data(), st.sampled_from(DTYPES[:-1]), arrays.array_shapes(max_dims=4, max_side=9))
def test_any_view_arrives_with_its_values(data, dtype, shape):
    whole = (np.arange(np.prod(shape)) % 100).astype(dtype).reshape(shape)
    view = whole[tuple(data.draw(st.slices(extent)) for extent in shape)]
    view = view.transpose(data.draw(st.permutations(range(view.ndim))))
    x = nd.from_dlpack(view)
    assert_array_equal(x.asnumpy(), view)
    assert np.shares_memory(np.from_dlpack(x), view) == (view.flags.c_contiguous and view.size > 0)


def misaligned():
    return np.frombuffer(bytearray(b"\0" + np.arange(4.0).tobytes()), offset=1)


@needs_recent_numpy
@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (np.arange(8.0)[::2], "not contiguous"),
        (np.frombuffer(np.arange(4.0).tobytes()), "read-only"),
        (np.broadcast_to(np.arange(4.0), (2, 4)), "read-only"),
        (misaligned(), "misaligned"),
    ],
)
def test_what_cannot_be_shared_is_copied_or_refused(source, reason):
    before = source.copy()
    x = nd.from_dlpack(source)
    x += 1
    assert_array_equal(x.asnumpy(), before + 1)
    assert_array_equal(source, before)
    with pytest.raises(BufferError, match=reason):
        nd.from_dlpack(source, copy=False)


@needs_recent_numpy
def test_a_copy_can_be_asked_for():
    values = np.ones(3)
    x = nd.from_dlpack(values, copy=True)
    back = np.from_dlpack(x, copy=True)
    x[:] = 2
    assert back.tolist() == values.tolist() == np.asarray(x / 2).tolist() == [1, 1, 1]


def test_a_scalar_gets_one_axis():
    assert nd.from_dlpack(np.array(3.0)).asnumpy().tolist() == [3]


def test_bad_requests_are_refused():
    x = nd.ones(2)
    for options in {"stream": 1}, {"dl_device": (2, 0)}:
        with pytest.raises(BufferError):
            x.__dlpack__(**options)
    for source, message in (np.ones(2, "int16"), "int16"), (np.ones(2, "complex64"), "complex64"):
        with pytest.raises(TypeError, match=message):
            nd.from_dlpack(source)
    with pytest.raises(TypeError, match="list"):
        nd.from_dlpack([1])
    with pytest.raises(ValueError, match="12"):
        nd.from_dlpack(np.ones((1,) * 13))


@pytest.mark.parametrize("is_shared", [True, False])
def test_the_source_is_let_go_when_it_is_no_longer_needed(is_shared):
    source = np.ones(4)
    alive = weakref.ref(source)
    part = nd.from_dlpack(source, copy=not is_shared)[1:]
    unused = part.to_dlpack_for_read()
    del source, part
    assert (alive() is not None) == is_shared
    del unused
    assert alive() is None


def test_a_refused_capsule_still_frees_its_tensor():
    source = np.ones(4, "int16")
    alive, capsule = weakref.ref(source), source.__dlpack__()
    with pytest.raises(TypeError):
        nd.from_dlpack(capsule)
    del source, capsule
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("size", [4, 100_000])
def test_exported_memory_outlives_its_array(size):
    held = [np.from_dlpack(nd.full(size, 7))]
    others = [nd.zeros(size) for _ in range(8)]
    assert (held[0] == 7).all() and len(others) == 8
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()


def test_large_results_are_written_into_the_shared_memory():
    values = np.ones((300, 300), "float32")
    x = nd.from_dlpack(values)
    nd.dot(x, x, out=x)
    assert (values == 300).all()
    w = nd.ones((300, 300))
    w.attach_grad()
    grad = np.from_dlpack(w.grad)
    with autograd.record():
        y = w * 3
    y.backward()
    assert (grad == 3).all()


@needs_recent_numpy
@pytest.mark.parametrize("exports_first", [True, False])
def test_backward_uses_the_values_that_forward_saw(exports_first):
    x = nd.array([1, 2, 3])
    x.attach_grad()
    outside = np.from_dlpack(x) if exports_first else None
    with autograd.record():
        y = x * x
    (outside if exports_first else np.from_dlpack(x))[:] = 100
    y.backward()
    assert x.grad.asnumpy().tolist() == [2, 4, 6]


@needs_recent_numpy
@pytest.mark.parametrize("layer", ["dense", "convolution", "lstm"])
def test_a_cached_graph_sees_weights_changed_from_outside(layer):
    def make():
        if layer == "dense":
            return gluon.nn.Dense(40), (2, 64)
        if layer == "lstm":
            return gluon.rnn.LSTM(16), (3, 2, 8)
        net = gluon.nn.HybridSequential()
        net.add(gluon.nn.Conv2D(32, 3), gluon.nn.BatchNorm(), gluon.nn.Activation("relu"))
        return net, (1, 32, 18, 18)

    mx.random.seed(0)
    (net, shape), (eager, _) = make(), make()
    x = nd.random.normal(shape=shape)
    for block in net, eager:
        block.initialize()
        block(x)
    net.hybridize()
    rng = np.random.default_rng(0)
    pairs = list(zip(net.collect_params().values(), eager.collect_params().values(), strict=True))
    for keeps_view in False, True:
        views = [np.from_dlpack(own.data()) for own, _ in pairs] if keeps_view else None
        for _ in range(2):
            for _ in range(3):  # weights are packed from their second use on
                net(x)
            for i, (own, other) in enumerate(pairs):
                values = rng.uniform(0.01, 0.1, own.shape)
                (views[i] if views else np.from_dlpack(own.data()))[:] = values
                other.set_data(nd.array(values))
            assert_allclose(net(x).asnumpy(), eager(x).asnumpy(), rtol=1e-4, atol=1e-5)


def test_from_numpy_shares_and_marks_the_source_read_only():
    values = np.arange(6, dtype="int32").reshape(2, 3)
    first, second = nd.from_numpy(values), nd.from_numpy(values)
    with pytest.raises(ValueError, match="read-only"):
        values[0, 0] = 1
    first[0, 0] = 9
    values.flags.writeable = True
    values[1, 2] = 8
    assert second.dtype == np.int32
    assert second.asnumpy().tolist() == values.tolist() == [[9, 1, 2], [3, 4, 8]]


def test_a_cached_graph_sees_weights_changed_through_from_numpy():
    weight = np.ones((40, 64), "float32")
    arguments = nd.ones((2, 64)), nd.from_numpy(weight)
    weight.flags.writeable = True
    graph = nd.CachedOp(mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=40, no_bias=True))
    for value in 1, 1, 1, 2:
        weight[:] = value
        assert (graph(*arguments).asnumpy() == 64 * value).all()


def test_from_numpy_only_copies_when_told_to():
    for source in np.arange(6.0).reshape(2, 3).T, np.frombuffer(bytes(16)), misaligned():
        with pytest.raises(ValueError, match="from_numpy can"):
            nd.from_numpy(source)
        x = nd.from_numpy(source, zero_copy=False)
        assert x.dtype == np.float64
        assert_array_equal(x.asnumpy(), source)
    with pytest.raises(ValueError, match="int16"):
        nd.from_numpy(np.ones(2, "int16"))


def test_capsules_may_die_during_an_exception_or_at_exit():
    program = """
import numpy as np, sys
from mxlite import nd
try:
    [nd.ones(2).to_dlpack_for_read(), nd.ones(2).__dlpack__(max_version=(1, 0)), 1 / 0]
except ZeroDivisionError:
    print("raised")
sys.kept = kept = [nd.from_numpy(np.ones(3)), np.from_dlpack(nd.ones(3)), nd.ones(3).__dlpack__()]
kept += [kept[0].to_dlpack_for_read(), np.from_dlpack(kept[0]), kept]
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "raised\n", "")
