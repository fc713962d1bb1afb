import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import autograd, nd


@pytest.fixture
def convolution():
    return nd.CachedOp("Convolution", 3, kernel=(3, 3), num_filter=10)


def operands():
    return [nd.ones((3, 4, 10, 10)), nd.ones((10, 4, 3, 3)), nd.ones((10,))]


def test_invoke_sees_changes_to_its_inputs(convolution):
    _, weight, bias = args = operands()
    assert convolution.op == "Convolution"
    for _ in range(3):  # the packed weights are kept from the second call on
        assert_array_equal(nd.invoke(convolution, args).asnumpy(), np.full((3, 10, 8, 8), 37))
    bias[:] = 2
    assert_array_equal(nd.invoke(convolution, args).asnumpy(), 38)
    weight.reshape((-1,))[:] = 2
    assert_array_equal(nd.invoke(convolution, args, name="unused").asnumpy(), 74)


def test_invoke_gives_out_or_a_list(convolution):
    out = nd.zeros((3, 10, 8, 8))
    assert nd.invoke(convolution, operands(), out=out) is out
    assert_array_equal(out.asnumpy(), 37)
    halves = nd.invoke(nd.CachedOp("split", 1, num_outputs=2, axis=0), [nd.array([1, 2])])
    assert type(halves) is list
    assert [half.asscalar() for half in halves] == [1, 2]


def test_invoke_is_recorded(convolution):
    args = operands()
    args[2].attach_grad()
    with autograd.record():
        y = nd.invoke(convolution, args)
    y.backward()
    assert_array_equal(args[2].grad.asnumpy(), np.full(10, 3 * 8 * 8))


def test_symbols_get_their_names(convolution):
    assert mx.sym.CachedOp is nd.CachedOp
    args = [mx.sym.var(name) for name in ("data", "weight", "bias")]
    symbol = mx.sym.invoke(convolution, args, "conv")
    assert symbol.list_outputs() == ["conv_output"]
    assert symbol.list_arguments() == ["data", "weight", "bias"]
    with mx.name.Prefix("test_"):
        names = [mx.sym.invoke(convolution, args).name for _ in range(2)]
    assert names == ["test_convolution0", "test_convolution1"]


def test_a_graph_can_be_called_invoked_and_composed():
    op = nd.CachedOp(mx.sym.var("a") * 2 - mx.sym.var("b"), flags=[("static_alloc", True)])
    a, b, out = nd.array([3]), nd.array([1]), nd.zeros((1,))
    first = op(a, b)
    assert nd.invoke(op, [b, a]).asscalar() == -1
    assert op(a, a, out=out) is out
    assert (first.asscalar(), out.asscalar()) == (5, 3)
    assert op(nd.ones((2, 3)), nd.ones((2, 3))).shape == (2, 3)
    x = mx.sym.var("x")
    assert mx.sym.invoke(op, [x, x + 1]).eval(x=a)[0].asscalar() == 2


def test_copies_work(convolution):
    for twin in copy.deepcopy(convolution), pickle.loads(pickle.dumps(convolution)):
        assert_array_equal(twin(*operands()).asnumpy(), 37)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: nd.CachedOp("Convolve", 3), ValueError, "no operator called 'Convolve'"),
        (lambda: nd.CachedOp("relu", 2), ValueError, r"takes 1 inputs \(data\), not 2"),
        (lambda: nd.CachedOp("relu"), TypeError, "number of inputs"),
        (lambda: nd.CachedOp("sum", 1, axes=0), ValueError, "axes.*axis, keepdims, exclude"),
        (lambda: nd.CachedOp("Convolution", 3, kernel=(3, 3)), ValueError, "num_filter"),
        (lambda: nd.CachedOp(mx.sym.var("a"), [("fast", 1)]), ValueError, "no flag 'fast'"),
        (lambda: nd.CachedOp("relu", 1)(), ValueError, "takes 1 inputs"),
        (lambda: nd.CachedOp("relu", 1)(np.ones(2)), TypeError, "must be an NDArray"),
    ],
)
def test_misuse_raises(make, error, message):
    with pytest.raises(error, match=message) as caught:
        make()
    assert isinstance(caught.value, mx.MXNetError)


def test_an_operator_without_attributes_only_warns_of_one():
    with pytest.warns(UserWarning, match="relu has no attributes, and ignores 'axis'"):
        assert nd.relu(nd.array([-1]), axis=0).asscalar() == 0
