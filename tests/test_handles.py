"""Objects that never got a handle, and handles that outlive the interpreter."""

import contextlib
import copy
import operator
import pickle

import pytest
from processes import run_python

import mxlite as mx
from mxlite import autograd, nd, sym


def skipping_init(base):
    class Skipping(base):
        def __init__(self):
            pass

    return Skipping()


def test_constructors_say_how_to_make_one():
    with pytest.raises(TypeError):
        nd.NDArray()
    with pytest.raises(TypeError, match=r"nd\.array"):
        nd.NDArray(0x1000)
    with pytest.raises(TypeError, match=r"sym\.var"):
        sym.Symbol(0x1000)


@pytest.mark.parametrize("base", [nd.NDArray, sym.Symbol, nd.CachedOp, type(nd.relu)])
@pytest.mark.parametrize("make", [skipping_init, lambda base: base.__new__(base)])
def test_every_method_of_an_empty_object_returns_or_raises(base, make):
    empty, x, variable = make(base), nd.ones((1,)), sym.var("x")
    skipped = {"__class__", "__del__", "__init__", "__init_subclass__", "__setstate__", "save"}
    for name in sorted(set(dir(base)) - skipped):
        for args in (), (0,), (0, 0), (empty,), (x,), (variable,), (mx.cpu(),), (0, empty):
            if name.startswith("_") and not name.endswith("__"):
                continue
            with contextlib.suppress(Exception):
                getattr(empty, name)(*args)
    assert (x + 1).asscalar() == 2


@pytest.mark.parametrize(
    "use",
    [
        *(repr, len, copy.copy, pickle.dumps, operator.neg, nd.relu, autograd.backward),
        lambda empty: nd.ones((1,)) + empty,
        lambda empty: nd.relu(nd.ones((1,)), out=empty),
        lambda empty: nd.ones((1,)).__setitem__(0, empty),
        lambda empty: nd.ones((1,))[empty],
        lambda empty: autograd.mark_variables(nd.ones((1,)), empty),
        lambda empty: sym.var("x").bind(mx.cpu(), [empty]),
    ],
)
def test_an_empty_array_is_refused(use):
    for empty in skipping_init(nd.NDArray), nd.NDArray(None):
        with pytest.raises(mx.MXNetError, match="null"):
            use(empty)


def test_an_empty_head_gradient_is_not_taken_for_ones():
    x = nd.ones((1,))
    x.attach_grad()
    with autograd.record():
        y = x * 2
    with pytest.raises(mx.MXNetError, match="null"):
        y.backward(nd.NDArray(None))


@pytest.mark.parametrize(
    "use",
    [
        *(sym.relu, nd.CachedOp, sym.Symbol.tojson, sym.Symbol.list_inputs),
        lambda empty: sym.Group([empty]),
        lambda empty: sym.relu(sym.var("x"))(x=empty),
    ],
)
def test_an_empty_symbol_is_refused(use):
    with pytest.raises(mx.MXNetError, match="null"):
        use(skipping_init(sym.Symbol))


ALIVE_AT_EXIT = """
import atexit, builtins, sys, threading, time
atexit.register(lambda: print((mx.nd.ones(1) + 1).asscalar()))  # runs after mxlite's own
import mxlite as mx

class Late:
    def __del__(self):
        (self.x * 2).sum()

net = mx.gluon.nn.Dense(300, in_units=300)
net.initialize()
net.hybridize()
late = Late()
late.cycle, late.x = late, mx.nd.ones((300, 300))
with mx.autograd.record():
    builtins.recorded = net(late.x)
sys.executor = mx.sym.relu(mx.sym.var("x")).simple_bind(mx.cpu(), x=(2,))
mx.nd.op.kept = mx.nd.CachedOp("relu", 1), mx.sym.var("y"), late

def compute(x, started):
    while True:
        with mx.autograd.record():
            y = net(x)
        y.backward()
        started.set()

for rows in 1, 300:
    started = threading.Event()
    threading.Thread(target=compute, args=(late.x[:rows], started), daemon=True).start()
    started.wait()
"""


def test_handles_and_busy_threads_at_exit_are_harmless():
    assert run_python("-c", ALIVE_AT_EXIT) == (0, "2.0\n")
