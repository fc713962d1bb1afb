"""The methods of NDArray, and the functions of mx.nd that are not operators."""

import copy
import importlib
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import _fluent, autograd, nd
from mxlite.base import UnsupportedError

VALUES = np.arange(6, dtype="float32").reshape(2, 1, 3)


def test_repr():
    assert repr(nd.array([[1, 2]], mx.cpu(1))) == "\n[[1. 2.]]\n<NDArray 1x2 @cpu(1)>"


def test_as_a_python_value():
    x = nd.array([[1, -2], [3, 4]])
    assert (len(x), [row.asnumpy().tolist() for row in abs(x)]) == (2, [[1, 2], [3, 4]])
    assert x[0, 0] and not nd.zeros(1) and not x[:0]
    assert x[0, 1].asscalar() == -2
    for use in bool, nd.NDArray.asscalar:
        with pytest.raises(ValueError):
            use(x)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_duplicates_are_independent_and_untracked(duplicate):
    x = nd.array(VALUES, mx.cpu(1), "float64")
    x.attach_grad()
    with autograd.record():
        twin = duplicate(x)
        twin += 1
    assert (twin.context, twin.dtype, twin.grad) == (mx.cpu(1), np.float64, None)
    assert_array_equal(twin.asnumpy(), x.asnumpy() + 1)


def test_copies_and_conversions():
    x = nd.array([1.5, -2.5])
    assert x.astype("float32", copy=False) is x is x.as_in_context(mx.cpu()) is x.as_nd_ndarray()
    assert x.astype(np.int8).asnumpy().tolist() == [1, -2]
    assert x.copyto(nd.zeros(2, dtype="float64")).asnumpy().tolist() == [1.5, -2.5]
    assert x.as_in_context(mx.cpu(2)).context == mx.cpu(2)
    for y in x.copy(), x.astype("float32"), x.tostype("default"):
        y[:] = 0
    assert x.asnumpy().tolist() == [1.5, -2.5]
    for misuse in lambda: x.copyto(nd.zeros(3)), lambda: x.astype("complex64"):
        with pytest.raises(mx.MXNetError):
            misuse()


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize(
    ("name", "args", "shape"),
    [
        ("expand_dims", [-1], (2, 1, 3, 1)),
        ("expand_dims", [1], (2, 1, 1, 3)),
        ("flatten", [], (2, 3)),
        ("squeeze", [], (2, 3)),
        ("squeeze", [(-2,)], (2, 3)),
    ],
)
def test_methods_that_can_give_views(name, args, shape, inplace):
    x = nd.array(VALUES)
    y = getattr(x, name)(*args, inplace=inplace)
    assert_array_equal(y.asnumpy(), VALUES.reshape(shape), strict=True)
    y += 1
    assert_array_equal(x.asnumpy(), VALUES + inplace)


@pytest.mark.parametrize("inplace", [False, True])
def test_bad_axes_raise(inplace):
    x = nd.array(VALUES)
    for method, axis in (x.expand_dims, 4), (x.squeeze, 0), (x.squeeze, (1, 1)), (x.squeeze, 3):
        with pytest.raises(ValueError):
            method(axis, inplace)


def test_fluent_methods_call_their_operators():
    assert set(_fluent.METHODS) <= set(dir(nd.NDArray)) & set(dir(mx.sym.Symbol))
    x = nd.array(VALUES)
    assert_array_equal(x.flip(2).tile((1, 2, 1)).asnumpy(), np.tile(VALUES[..., ::-1], (1, 2, 1)))
    assert_array_equal(x.take(nd.array([2]), axis=2).asnumpy(), VALUES[..., 2:])


def test_methods_that_write():
    x = nd.zeros((2, 3))
    assert x.slice_assign(nd.ones((2, 1)), (None, 1), (None, 2), (None, None)) is x
    assert x.slice_assign_scalar(5, (1, 2), (2, None), (1, -2)) is x
    assert_array_equal(x.asnumpy(), [[0, 1, 0], [5, 1, 5]])
    x._at(0)._sync_copyfrom([7, 8, 9])
    x._slice(1, None)._full(3)
    assert_array_equal(x.asnumpy(), [[7, 8, 9], [3, 3, 3]])
    assert nd.onehot_encode(nd.array([2, 0]), x) is x
    assert_array_equal(x.asnumpy(), [[0, 0, 1], [1, 0, 0]])


def test_backward_marks_the_gradient_as_fresh():
    x = nd.ones(2)
    x.attach_grad()
    assert not x._fresh_grad
    with autograd.record():
        y = x * 2
    y.backward()
    assert x._fresh_grad
    x._fresh_grad = False
    assert not x._fresh_grad


NUMPY_NAMES = {"modulo": "mod", "lesser": "less", "lesser_equal": "less_equal"}


@pytest.mark.parametrize("name", nd.arithmetic.__all__)
def test_binary_functions_take_arrays_and_numbers(name):
    function, reference = getattr(nd, name), getattr(np, NUMPY_NAMES.get(name, name))
    left, right = np.array([[0.0], [2.0], [4.0]]), np.array([1.0, 2.0])
    for a, b in (left, right), (left, 2), (2, right), (4, 2), (0, 2):
        got = function(*[nd.array(x) if isinstance(x, np.ndarray) else x for x in (a, b)])
        assert isinstance(got, nd.NDArray) == bool(np.ndim(a) or np.ndim(b))
        assert np.asarray(got) == pytest.approx(reference(a, b).astype(float))
    for wrong in [1], right, None:
        with pytest.raises(TypeError):
            function(nd.ones(2), wrong)


def test_moveaxis():
    source = np.arange(24, dtype="float32").reshape(2, 3, 4)
    for axes in (0, -1), (2, 0), ([0, 1], [-1, -2]), ([], []):
        assert_array_equal(
            nd.moveaxis(nd.array(source), *axes).asnumpy(), np.moveaxis(source, *axes)
        )
    for axes in (3, 0), (0, -4), ([0, 0], [0, 1]), (0, [0, 1]):
        with pytest.raises(ValueError):
            nd.moveaxis(nd.array(source), *axes)


def test_concatenate():
    x = nd.array(VALUES)
    assert_array_equal(nd.concatenate([x, x[:1]]).asnumpy(), np.concatenate([VALUES, VALUES[:1]]))
    assert nd.concatenate([x], always_copy=False) is x is not nd.concatenate([x])


def test_sparse_arrays_can_be_named_but_not_made():
    x = nd.ones((2, 2))
    assert not isinstance(x, (nd.sparse.CSRNDArray, nd.sparse.RowSparseNDArray))
    assert not hasattr(nd.sparse, "misspelt")
    for make in nd.sparse.csr_matrix, nd.sparse.retain, nd.sparse.CSRNDArray:
        with pytest.raises(UnsupportedError):
            make(x)
    with pytest.raises(UnsupportedError):
        x.tostype("csr")


@pytest.mark.parametrize(
    "path", ["ndarray.array", "ndarray.concatenate", "ndarray.add", "utils.zeros"]
)
def test_submodule_paths(path):
    module, name = path.split(".")
    assert getattr(importlib.import_module(f"mxlite.ndarray.{module}"), name) is getattr(nd, name)
