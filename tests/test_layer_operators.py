"""Extreme values and side effects of the activations, normalisations and losses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, nd


def with_gradient(function, values):
    x = nd.array(values, dtype=getattr(values, "dtype", "float32"))
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward()
    return y.asnumpy(), x.grad.asnumpy()


@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_of_extreme_values(axis):
    x = np.array([[-np.inf, 0, 0], [3e38, 3e38, 0], [-1e4, -1e4, -2e4], [np.nan, 0, 0]])
    want = np.array([[0, 0.5, 0.5], [0.5, 0.5, 0], [0.5, 0.5, 0], [np.nan] * 3])
    got = nd.softmax(nd.array(x.swapaxes(1, axis)), axis=axis, temperature=0.3)
    assert_array_equal(got.asnumpy(), want.swapaxes(1, axis))


@pytest.mark.parametrize("shape", [(1 << 20, 1), (1 << 20, 2)])
def test_long_sums_stay_accurate(shape):
    got = nd.L2Normalization(nd.full((1, *shape), 0.1), mode="channel").asnumpy()
    assert_allclose(got, 2**-10, rtol=1e-5)


def test_masked_places_do_not_spoil_the_gradient():
    def masked_log(x):
        return nd.log(nd.softmax(x, nd.array([2], dtype="int32"), use_length=True))

    assert_array_equal(with_gradient(masked_log, [[1, 1, np.nan]])[1], [[0, 0, 0]])


def test_softrelu_at_both_ends():
    x = np.array([-50, -20, 0, 20, 1e30], "float32")
    y = nd.Activation(nd.array(x), act_type="softrelu").asnumpy()
    assert_allclose(y, np.logaddexp(x, 0), rtol=1e-6)


def test_rrelu_draws_its_slopes_in_training():
    mx.random.seed(0)
    y, gradient = with_gradient(lambda x: nd.LeakyReLU(x, act_type="rrelu")[0], [-1] * 1000)
    assert_array_equal(gradient, -y)
    assert 0.125 <= gradient.min() < 0.135 and 0.324 < gradient.max() <= 0.334


def test_layer_norm_of_data_far_from_zero():
    y = nd.LayerNorm(nd.array([[1e6 - 1, 1e6 + 1]]), nd.ones(2), nd.zeros(2))
    assert_allclose(y.asnumpy(), [[-1, 1]], rtol=1e-4)


def test_a_label_of_another_shape_serves_only_for_prediction():
    def predict(x):
        return nd.SoftmaxOutput(x, nd.zeros(2), multi_output=True)

    assert_array_equal(predict(nd.zeros((2, 2, 3))).asnumpy(), np.full((2, 2, 3), 0.5))
    with pytest.raises(ValueError, match=r"label must have the shape \(2, 3\)"):
        with_gradient(predict, np.zeros((2, 2, 3)))


@pytest.mark.parametrize(
    ("name", "data", "attrs", "label"),
    [
        ("SoftmaxOutput", (4, 3), {}, (4,)),
        ("SoftmaxOutput", (4, 3, 2, 5), {"multi_output": True}, (4, 10)),
        ("SoftmaxOutput", (4, 3, 2), {"preserve_shape": True}, (4, 3)),
        ("LinearRegressionOutput", (4, 3), {}, (4, 3)),
        ("LinearRegressionOutput", (4, 1), {}, (4,)),
        ("SVMOutput", (4, 3), {}, (4,)),
    ],
)
def test_losses_infer_their_label(name, data, attrs, label):
    loss = getattr(mx.sym, name)(mx.sym.var("data"), **attrs)
    assert loss.infer_shape(data=data)[0] == [data, label]


def test_sparseness_average_moves_only_in_training():
    x, average = nd.array([[0.1, 0.2], [0.3, 0.8]]), nd.array([0.5, 0.5])
    nd.IdentityAttachKLSparseReg(x, average)
    with autograd.train_mode():
        nd.IdentityAttachKLSparseReg(x, average)
    assert_allclose(average.asnumpy(), [0.47, 0.5], rtol=1e-6)


def test_ctc_of_labels_that_do_not_fit():
    loss, gradient = with_gradient(lambda x: nd.CTCLoss(x, nd.array([[1, 1]])), np.zeros((2, 1, 3)))
    assert loss == np.inf and not gradient.any()


def test_ctc_of_a_long_sequence_does_not_underflow():
    rng = np.random.default_rng(0)
    x, label = rng.normal(size=(1000, 1, 9)), nd.array(rng.integers(1, 9, (1, 150)))
    x[..., 0] += 10
    wide, narrow = (with_gradient(lambda x: nd.CTCLoss(x, label), v) for v in (x, x.astype("f")))
    assert np.isfinite(wide[0])
    assert_allclose(narrow[0], wide[0], rtol=1e-5)
    assert_allclose(narrow[1], wide[1], atol=2e-3)
