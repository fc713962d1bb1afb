"""Sizes that overflow, exhausted memory, long graphs and huge arrays.

With MXLITE_LARGE_TESTS=1 the graphs have a million nodes, and the tests that take 5 GB run too.
"""

import os
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from processes import IS_SANITIZED, run_python

import mxlite as mx
from mxlite import autograd, nd, sym

IS_LARGE = os.environ.get("MXLITE_LARGE_TESTS") == "1"
NODES = 1_000_000 if IS_LARGE else 20_000
HUGE = 2**31 + 2**16
large = pytest.mark.skipif(not IS_LARGE, reason="needs MXLITE_LARGE_TESTS=1")

# ---- Sizes ----


@pytest.mark.parametrize(
    "call",
    [
        lambda x: nd.zeros((2**32, 2**32)),
        lambda x: nd.empty((2**61,), dtype="float64"),
        lambda x: nd.ones((2**48,)),
        lambda x: nd.zeros((0, 2**32, 2**32)),
        lambda x: nd.zeros((2**64 + 1,)),
        lambda x: nd.arange(2**62),
        lambda x: nd.random.uniform(shape=(2**33, 2**31)),
        lambda x: x.set_shape((2**62, 4)),
        lambda x: x.reshape((2**62 + 1, 4)),
        lambda x: x.repeat(2**62 + 1),
        lambda x: x.tile((2**62 + 1,)),
        lambda x: x.one_hot(2**62 + 1),
        lambda x: x.reshape((1, 4)).broadcast_to((2**62 + 1, 4)),
        lambda x: nd.dot(nd.zeros((2**32, 0)), nd.zeros((0, 2**32))),
        lambda x: nd.zeros((2**32, 1, 0)) + nd.zeros((1, 2**32, 0)),
        lambda x: sym.var("x").tile(reps=(2**40, 2**40)).infer_shape(x=(1, 1)),
        lambda x: sym.var("x").relu().simple_bind(mx.cpu(), x=(2**24, 2**24)),
    ],
)
def test_sizes_that_no_memory_holds_are_refused(call):
    x = nd.ones((4,))
    with pytest.raises(mx.MXNetError):
        call(x)
    assert (x + x).sum().asscalar() == 8


EXHAUSTION = """
import mmap, resource
import mxlite as mx
from mxlite import autograd, nd, sym

def large_arrays():
    kept = []
    while True:
        kept.append(nd.ones((1 << 20,)))

def small_arrays():
    kept = []
    while True:
        kept.append([x + 1 for _ in range(100)])

def tape():
    y = x
    with autograd.record():
        while True:
            y = y * x

def graph():
    y = sym.var("x")
    while True:
        y = sym.relu(y, name="y")

def exhaust(ways):
    used = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (used + (24 << 20), resource.RLIM_INFINITY))
    for way in ways:
        try:
            way()
        except MemoryError:
            pass
        mx.cpu().empty_cache()
        with autograd.record():
            y = x * x
        y.backward()
        print(way.__name__, x.grad.asscalar())

x = nd.ones((1,))
x.attach_grad()
nd.ones((1 << 20,))  # starts the threads
exhaust([tape, small_arrays, graph, large_arrays])
"""


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizer needs memory of its own")
def test_exhausted_memory_raises_and_leaves_the_library_usable():
    expected = "tape 2.0\nsmall_arrays 2.0\ngraph 2.0\nlarge_arrays 2.0\n"
    assert run_python("-c", EXHAUSTION) == (0, expected)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float16"])
@pytest.mark.parametrize("shape", [(600_001,), (3, 300_000), (1, 7, 500, 100), (300_000, 1, 2)])
def test_narrow_dtypes_are_converted_in_pieces(dtype, shape):
    values = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)
    x, exact = nd.array(values, dtype=dtype), values.astype("int64")
    for axis in None, 0, -1, tuple(range(0, len(shape), 2)):
        assert_allclose(x.mean(axis).asnumpy(), exact.mean(axis).astype(dtype), rtol=1e-3)
        assert_array_equal(x.min(axis).asnumpy(), exact.min(axis))
    assert_array_equal(nd.add_n(x, x.clip(5, 20)).asnumpy(), exact + exact.clip(5, 20))


# ---- Long graphs. Time that grew faster than their length would not let these end. ----


def on_a_small_stack(test):
    """Recursion over the nodes would overflow it."""

    def run():
        errors = []

        def work():
            try:
                test()
            except BaseException as error:
                errors.append(error)

        previous = threading.stack_size(512 << 10)
        thread = threading.Thread(target=work)
        thread.start()
        threading.stack_size(previous)
        thread.join()
        if errors:
            raise errors[0]

    return run


def variable(value):
    x = nd.array([value], dtype="float64")
    x.attach_grad()
    return x


@on_a_small_stack
def test_a_recorded_chain():
    x = variable(1)
    with autograd.record():
        y = x
        for _ in range(NODES // 2):
            y = y * x + 0
        (slope,) = autograd.grad(y, [x], create_graph=True)
    assert slope.asscalar() == NODES // 2 + 1
    assert len(autograd.get_symbol(y).list_inputs()) == 1
    slope.backward()
    assert x.grad.asscalar() == (NODES // 2 + 1) * (NODES // 2)


@on_a_small_stack
def test_many_heads_with_gradients():
    x = variable(1)
    with autograd.record():
        heads = [x * 2 for _ in range(NODES)]
    autograd.backward(heads, [nd.array([3], dtype="float64")] * NODES)
    assert x.grad.asscalar() == 6 * NODES


@on_a_small_stack
def test_a_chain_of_symbols():
    y = x = sym.var("x")
    for _ in range(NODES // 2):
        y = (y + x).relu()
    y = sym.load_json(y(x=sym.var("data")).tojson())
    assert y.infer_shape(data=(3,))[1] == [(3,)]
    assert len(y.get_internals()) == NODES + 1
    executor = y.simple_bind(mx.cpu(), data=(1,))
    assert executor.forward(data=nd.ones(1))[0].asscalar() == NODES // 2 + 1
    executor.backward()
    assert executor.grad_arrays[0].asscalar() == NODES // 2 + 1


@on_a_small_stack
def test_a_node_with_many_inputs_and_a_shape_that_is_given_at_the_far_end():
    chain = [sym.var("x")]
    for _ in range(NODES // 2):
        chain.append(chain[-1].relu())
    joined = sym.concat(*chain, dim=0)
    graph = sym.Group([joined, chain[-1] + sym.var("end")])
    assert graph.infer_shape(end=(2,))[1] == [(2 * len(chain),), (2,)]
    parts = nd.CachedOp(joined.split(num_outputs=len(chain), axis=0))(nd.ones(2))
    assert nd.add_n(*parts)[0].asscalar() == len(chain)


@on_a_small_stack
def test_a_graph_with_many_variables():
    count = NODES // 2
    y = sym.var("x")
    for i in range(count):
        y = y + sym.var(f"w{i}")
    executor = y.simple_bind(mx.cpu(), x=(1,))
    executor.forward(is_train=True)
    executor.backward(nd.array([2]))
    assert nd.add_n(*executor.grad_arrays).asscalar() == 2 * (count + 1)


# ---- Arrays of more than 2^31 elements ----


def test_elements_beyond_2_to_the_31_are_reached():
    """Pages of NumPy's zeros that are never written take no memory."""
    try:
        memory = np.zeros(HUGE, "int8")
    except MemoryError:
        pytest.skip("there is too little address space")
    x, last = nd.from_dlpack(memory), nd.array([HUGE - 1], dtype="int64")
    x[-3:] = nd.array([1, 2, 3])
    rows = x.reshape((-1, 2**16))
    assert (x.size, rows.shape, memory[-1]) == (HUGE, (2**15 + 1, 2**16), 3)
    found = [
        *(x[HUGE - 1], x[last], x.take(last), x[:: HUGE - 1][1], x.slice_axis(0, HUGE - 1, None)),
        *(x.reshape((1, -1)).pick(last), nd.gather_nd(x, last.reshape((1, 1))), rows[:, -1][-1]),
        rows.take(nd.array([2**15]))[0, -1],
    ]
    assert [y.asscalar() for y in found] == [3] * len(found)


@large
@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.max(),
        lambda x: x.sum() - 3,
        lambda x: x.max(axis=0)[-1],
        lambda x: x.max(axis=1)[-1],
        lambda x: (x * 2)[-1, -1] / 2,
        lambda x: (x + x[:1])[-1, -1],
        lambda x: x.relu()[-1, -1],
        lambda x: x.clip(0, 9)[-1, -1],
        lambda x: x.astype("uint8")[-1, -1],
        lambda x: x.T[-1, -1],
        lambda x: x.flip(0)[0, -1],
        lambda x: nd.concat(x, x[:, :1], dim=1)[-1, -2],
        lambda x: x[:, 1:][-1, -1],
        lambda x: x[-1:].tile((len(x), 1))[-1, -1],
        lambda x: nd.array(x.asnumpy()[-1])[-1],
    ],
)
def test_operators_on_more_than_2_to_the_31_elements(call):
    x = nd.zeros((HUGE // 2**16, 2**16), dtype="int8")
    x[-1, -3:] = nd.array([1, 2, 3])
    assert call(x).asscalar() == 3
