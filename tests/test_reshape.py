import contextlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import autograd, nd


@pytest.mark.parametrize(
    ("codes", "reverse", "shape"),
    [
        ((4, 0, 2), False, (4, 3, 2)),
        ((6, 1, -1), False, (6, 1, 4)),
        ((-2, 1), False, (2, 3, 4, 1)),
        ((0, -3), False, (2, 12)),
        ((0, 0, -4, -1, 2), False, (2, 3, 2, 2)),
        ((-1, 0), False, (8, 3)),
        ((-1, 0), True, (6, 4)),
        ((-2, 2, -1, -4), True, (2, 3, 2, 2)),
    ],
)
def test_codes(codes, reverse, shape):
    x = nd.zeros((2, 3, 4))
    assert x.reshape(codes, reverse=reverse).shape == shape
    assert nd.reshape(x, codes, reverse).shape == shape
    assert mx.sym.var("x").reshape(codes, reverse=reverse).infer_shape(x=x.shape)[1] == [shape]


def test_the_result_shares_storage_and_the_source_keeps_its_shape():
    x = nd.zeros((2, 4))
    x.reshape(-1)[5] = 1
    assert_array_equal(x.asnumpy(), [[0, 0, 0, 0], [0, 1, 0, 0]])


ROUTES = {
    "method": lambda x: x.reshape((1,)),
    "operator": lambda x: nd.reshape(x, shape=(1,)),
    "invoke": lambda x: nd.invoke(nd.CachedOp("Reshape", 1, shape=(1,)), [x]),
    "inference": lambda x: mx.sym.var("x").reshape((1,)).infer_shape(x=x.shape),
    "executor": lambda x: mx.sym.var("x").reshape((1,)).eval(x=x),
    "graph": lambda x: nd.CachedOp(mx.sym.var("x").reshape((1,)))(x),
}


@pytest.mark.parametrize("scope", [contextlib.nullcontext, autograd.record])
@pytest.mark.parametrize("route", ROUTES)
def test_a_change_of_size_raises(route, scope):
    x = nd.ones((2, 4))
    x.attach_grad()
    message = r"Cannot reshape array of size 8 into shape \(1,\)"
    with scope(), pytest.raises(ValueError, match=message) as caught:
        ROUTES[route](x)
    assert isinstance(caught.value, mx.MXNetError)


@pytest.mark.parametrize("scope", [autograd.record, mx.contrib.autograd.train_section])
def test_gradient(scope):
    x = nd.ones((2, 3))
    x.attach_grad()
    with scope():
        y = x.reshape((3, 2)).reshape((-1,))
    y.backward(nd.array(range(6)))
    assert_array_equal(x.grad.asnumpy(), np.arange(6).reshape(2, 3))


def test_set_shape_keeps_the_values_if_the_size_is_equal():
    x = nd.array(range(6))
    view = x.reshape((2, 3))
    x.set_shape((3, 2))
    x[2] = 9
    assert_array_equal(view.asnumpy(), [[0, 1, 2], [3, 9, 9]])


@pytest.mark.parametrize("shape", [(2,), (4, 5), (0, 3)])
def test_set_shape_takes_new_zeros_otherwise(shape):
    x = nd.ones((6,), mx.cpu(1), "int32")
    view = x[:]
    x.set_shape(shape)
    assert_array_equal(x.asnumpy(), np.zeros(shape, "int32"), strict=True)
    assert x.context == mx.cpu(1)
    x[:] = 7
    assert_array_equal(view.asnumpy(), np.ones(6))


def test_set_shape_refuses_tracked_arrays_and_bad_shapes():
    x, plain = nd.ones((2,)), nd.ones((2,))
    x.attach_grad()
    with autograd.record():
        y = x * plain
    for array, shape in (x, (1, 2)), (y, (3,)), (plain, (-1,)), (plain, (2**40, 2**40)):
        with pytest.raises(mx.MXNetError):
            array.set_shape(shape)
        assert array.shape == (2,)
    plain.set_shape((5,))
    y.backward()
    assert_array_equal(x.grad.asnumpy(), [1, 1])
