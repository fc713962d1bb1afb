"""Broadcasting and reshape codes against NumPy, and inference from partly known shapes."""

import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import autograd, nd, sym

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def numbered(shape):
    return np.arange(math.prod(shape), dtype="float32").reshape(shape)


@quick
@given(
    npst.mutually_broadcastable_shapes(
        num_shapes=2, min_dims=1, max_dims=5, min_side=0, max_side=4
    ),
    st.sampled_from([operator.add, operator.sub, operator.mul, operator.lt]),
)
def test_arithmetic_broadcasts(shapes, function):
    a, b = map(numbered, shapes.input_shapes)
    want = function(a, b).astype("float32")
    assert_array_equal(function(nd.array(a), nd.array(b)).asnumpy(), want, strict=True)


@quick
@given(npst.mutually_broadcastable_shapes(num_shapes=2, min_dims=1, max_dims=5, max_side=4))
def test_broadcast_to_and_its_gradient(shapes):
    source, head = numbered(shapes.input_shapes[0]), numbered(shapes.result_shape)
    want = np.broadcast_to(source, head.shape)
    x = nd.array(source)
    x.attach_grad()
    with autograd.record():
        y = x.broadcast_to(head.shape)
    y.backward(nd.array(head))
    assert_array_equal(y.asnumpy(), want, strict=True)
    assert_array_equal(x.broadcast_like(y).asnumpy(), want, strict=True)
    sums = np.bincount(want.astype(int).ravel(), head.ravel())
    assert_array_equal(x.grad.asnumpy(), sums.reshape(x.shape))


@st.composite
def reshapes(draw):
    """A shape, codes, and the shape that they give, built together from left to right."""
    shape, codes, result = [], [], []
    kinds = draw(
        st.lists(st.sampled_from(["keep", "say", "merge", "split"]), min_size=1, max_size=4)
    )
    if draw(st.booleans()):
        kinds[draw(st.integers(0, len(kinds) - 1))] = "infer"
    for kind in kinds + ["rest"] * draw(st.booleans()):
        a, b = draw(st.integers(1, 3)), draw(st.integers(1, 3))
        split = draw(st.sampled_from([[a, b], [a, -1], [-1, b]]))
        before, code, after = {
            "keep": ([a], [0], [a]),
            "say": ([a], [a], [a]),
            "infer": ([a], [-1], [a]),
            "merge": ([a, b], [-3], [a * b]),
            "split": ([a * b], [-4, *split], [a, b]),
            "rest": ([a, b], [-2], [a, b]),
        }[kind]
        shape, codes, result = shape + before, codes + code, result + after
    return shape, codes, result


@quick
@given(reshapes(), st.booleans())
def test_reshape_codes(example, reverse):
    shape, codes, result = (tuple(x[::-1] if reverse else x) for x in example)
    source = numbered(shape)
    x = nd.array(source)
    for y in x.reshape(codes, reverse=reverse), nd.reshape(x, codes, reverse):
        assert_array_equal(y.asnumpy(), source.reshape(result), strict=True)
    assert sym.reshape(sym.var("x"), codes, reverse).infer_shape(x=shape)[1] == [result]


@quick
@given(
    npst.array_shapes(max_dims=3, max_side=4), st.lists(st.integers(-5, 6), min_size=1, max_size=4)
)
def test_no_codes_change_the_size(shape, codes):
    try:
        y = nd.ones(shape).reshape(codes)
    except mx.MXNetError as error:
        assert isinstance(error, ValueError)
    else:
        assert y.size == math.prod(shape)


@pytest.mark.parametrize(
    ("function", "partial", "result", "whole"),
    [
        (lambda x: sym.expand_dims(x, 1), (0, 3), (5, 1, 3), (5, 3)),
        (lambda x: sym.squeeze(x, 1), (0, 0, 3), (5, 3), (5, 1, 3)),
        (lambda x: sym.swapaxes(x, 0, 1), (0, 3), (3, 5), (5, 3)),
        (lambda x: sym.slice_axis(x, 1, 0, 2), (0, 3), (5, 2), (5, 3)),
        (lambda x: sym.slice(x, (None, 1), (None, 3)), (0, 3), (5, 2), (5, 3)),
        (lambda x: sym.flip(x, 0), (0, 3), (5, 3), (5, 3)),
        (lambda x: sym.repeat(x, 2, 1), (0, 3), (5, 6), (5, 3)),
        (lambda x: sym.concat(x, sym.var("z", shape=(0, 2))), (0, 0), (5, 6), (5, 4)),
        (lambda x: sym.stack(x, x, axis=1), (0, 3), (5, 2, 3), (5, 3)),
        (lambda x: sym.split(x, 3)[1], (0, 0), (5, 2), (5, 6)),
        (lambda x: sym.split(x, 3, squeeze_axis=True)[0], (0, 0, 2), (5, 2), (5, 3, 2)),
        (lambda x: sym.Embedding(x, input_dim=9, output_dim=2), (0, 3), (5, 3, 2), (5, 3)),
    ],
)
def test_an_input_follows_from_the_output(function, partial, result, whole):
    total = sym.elemwise_add(function(sym.var("x", shape=partial)), sym.var("y"))
    arguments, outputs, _ = total.infer_shape(y=result)
    assert (arguments[0], outputs) == (whole, [result])


@pytest.mark.parametrize("directions", [1, 2])
def test_input_weights_follow_from_the_size_of_rnn_parameters(directions):
    weights = [sym.var(f"w{i}", shape=(4, 0)).reshape(-1) for i in range(directions)]
    joined = sym._internal._rnn_param_concat(*weights, sym.var("bias", shape=(5,)), dim=0)
    arguments = sym.elemwise_add(joined, sym.var("y")).infer_shape(y=(12 * directions + 5,))[0]
    assert arguments[:directions] == [(4, 3)] * directions


def test_embedding_gives_its_weight_a_dtype():
    rows = sym.Embedding(sym.var("x"), input_dim=9, output_dim=2, dtype="float16")
    assert rows.infer_type(x="int32")[:2] == ([np.int32, np.float16], [np.float16])


@pytest.mark.parametrize("where", [3, (1, 4)])
def test_split_v2(where):
    source = numbered((2, 6))
    x = nd.array(source)
    graph = sym.var("x").split_v2(where, axis=1)
    for parts in nd.split_v2(x, where, 1), x.split_v2(where, axis=-1), graph.eval(x=x):
        for part, want in zip(parts, np.split(source, where, 1), strict=True):
            assert_array_equal(part.asnumpy(), want, strict=True)


@pytest.mark.parametrize("where", [0, 4, (4, 1), (7,), 1.5])
def test_bad_splits_raise(where):
    with pytest.raises(mx.MXNetError):
        nd.split_v2(nd.ones((6,)), where)
