"""Each layer and loss against NumPy, and hybridized against not."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxlite as mx
from mxlite import autograd, nd
from mxlite.base import UnsupportedError
from mxlite.gluon import contrib, loss, nn

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(2, 4, 6, 6))
PRED, OTHER, THIRD = RNG.normal(size=(3, 5, 4))
SIGNS, SHARES = np.sign(OTHER), RNG.dirichlet(np.ones(4), 5)
CLASSES = np.array([0, 3, 1, 2, 2])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(x):
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def normalized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def windows(x):
    return x.reshape(2, 4, 3, 2, 3, 2)


def run_both_ways(block, *arrays):
    """The output in training. Hybridizing must change neither it nor the gradients."""
    inputs = [nd.array(x) for x in arrays]
    inputs[0].attach_grad()
    mx.random.seed(0)
    block.initialize(mx.init.Normal(0.5))
    results = []
    for hybrid in False, True:
        block.hybridize(hybrid)
        with autograd.record():
            y = block(*inputs)
        y.backward(nd.arange(y.size).cos().reshape(y.shape))
        learned = [p for p in block.collect_params().values() if p.grad_req != "null"]
        results.append([x.asnumpy() for x in (y, inputs[0].grad, *(p.grad() for p in learned))])
    for eager, traced in zip(*results, strict=True):
        assert_allclose(traced, eager, rtol=1e-4, atol=1e-5)
    return results[0][0]


def side_by_side(*blocks):
    block = contrib.nn.HybridConcurrent(axis=1)
    block.add(*blocks)
    return block


LAYERS = [
    (nn.Activation("tanh"), np.tanh),
    (nn.LeakyReLU(0.1), lambda x: np.maximum(x, 0.1 * x)),
    (nn.PReLU(), lambda x: np.maximum(x, 0.25 * x)),
    (nn.ELU(2), lambda x: np.where(x > 0, x, 2 * np.expm1(x))),
    (nn.SELU(), lambda x: 1.050701 * np.where(x > 0, x, 1.673263 * np.expm1(x))),
    (nn.GELU(), lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2),
    (nn.Swish(2), lambda x: x * sigmoid(2 * x)),
    (nn.Flatten(), lambda x: x.reshape(2, -1)),
    (nn.Dropout(0), lambda x: x),
    (nn.BatchNorm(), lambda x: normalized(x, (0, 2, 3))),
    (nn.BatchNormReLU(axis=3), lambda x: normalized(x, (0, 1, 2)).clip(0)),
    (contrib.nn.SyncBatchNorm(), lambda x: normalized(x, (0, 2, 3))),
    (nn.InstanceNorm(axis=2), lambda x: normalized(x, (1, 3))),
    (nn.LayerNorm(), lambda x: normalized(x, 3)),
    (nn.GroupNorm(2), lambda x: normalized(x.reshape(4, -1), 1).reshape(x.shape)),
    (nn.MaxPool2D(), lambda x: windows(x).max((3, 5))),
    (nn.AvgPool2D(), lambda x: windows(x).mean((3, 5))),
    (nn.GlobalMaxPool2D(), lambda x: x.max((2, 3), keepdims=True)),
    (nn.GlobalAvgPool2D(), lambda x: x.mean((2, 3), keepdims=True)),
    (nn.ReflectionPad2D(2), lambda x: np.pad(x, [(0, 0), (0, 0), (2, 2), (2, 2)], "reflect")),
    (
        contrib.nn.PixelShuffle2D(2),
        lambda x: x.reshape(2, 2, 2, 6, 6).transpose(0, 3, 1, 4, 2).reshape(2, 1, 12, 12),
    ),
    (
        side_by_side(contrib.nn.Identity(), nn.HybridLambda("sin")),
        lambda x: np.concatenate([x, np.sin(x)], 1),
    ),
]


@pytest.mark.parametrize(("layer", "reference"), LAYERS, ids=[x.name for x, _ in LAYERS])
def test_layer(layer, reference):
    assert_allclose(run_both_ways(layer, IMAGES), reference(IMAGES), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("flatten", [False, True])
def test_dense(flatten):
    layer = nn.Dense(3, "tanh", flatten=flatten, bias_initializer="ones")
    y = run_both_ways(layer, IMAGES)
    rows = IMAGES.reshape(2, -1) if flatten else IMAGES
    assert_allclose(y, np.tanh(rows @ layer.weight.data().asnumpy().T + 1), atol=1e-5)


def test_embedding_follows_a_cast():
    layer = nn.Embedding(4, 3)
    layer.initialize()
    layer.cast("float64")
    y = layer(nd.array(CLASSES))
    assert y.dtype == np.float64
    assert_allclose(y, layer.weight.data().asnumpy()[CLASSES])


@pytest.mark.parametrize(
    ("layer", "rank", "weight", "output"),
    [
        (nn.Conv1D(6, 3, 2, 1), 1, (6, 4, 3), (3,)),
        (nn.Conv2D(6, (3, 1), dilation=2, groups=2), 2, (6, 2, 3, 1), (1, 5)),
        (nn.Conv3D(6, 2, use_bias=False), 3, (6, 4, 2, 2, 2), (4, 4, 4)),
        (nn.Conv1DTranspose(6, 3, 2, output_padding=1), 1, (4, 6, 3), (12,)),
        (nn.Conv2DTranspose(6, 3, padding=1, groups=2), 2, (4, 3, 3, 3), (5, 5)),
        (nn.Conv3DTranspose(6, 2, activation="relu"), 3, (4, 6, 2, 2, 2), (6, 6, 6)),
    ],
)
def test_convolution_shapes(layer, rank, weight, output):
    x = np.random.default_rng(1).normal(size=(2, 4, *[5] * rank))
    assert run_both_ways(layer, x).shape == (2, 6, *output)
    assert layer.weight.shape == weight


@pytest.mark.parametrize("name", ["DeformableConvolution", "ModulatedDeformableConvolution"])
def test_a_deformable_convolution_starts_as_a_plain_one(name):
    layer = getattr(contrib.cnn, name)(3, 3, padding=1, use_bias=False)
    y = run_both_ways(layer, IMAGES)
    inputs = nd.array(IMAGES), layer.deformable_conv_weight.data()
    plain = nd.Convolution(*inputs, kernel=(3, 3), pad=(1, 1), num_filter=3, no_bias=True)
    assert_allclose(y, plain, rtol=1e-4, atol=1e-4)


def test_dropout_acts_only_in_training():
    layer, x = nn.Dropout(0.5, axes=(1,)), nd.ones((200, 3))
    layer.hybridize()
    assert_allclose(layer(x), x)
    with autograd.train_mode():
        assert {tuple(row) for row in layer(x).asnumpy()} == {(0, 0, 0), (2, 2, 2)}


def test_bad_settings():
    for make in (
        lambda: nn.Conv2D(2, (3, 3, 3)),
        lambda: nn.Conv2D(2, 3, layout="NCW"),
        lambda: nn.LeakyReLU(-1),
        lambda: nn.Lambda("no_such_operator"),
        lambda: loss.CTCLoss("NCT"),
    ):
        with pytest.raises(AssertionError):
            make()
    with pytest.raises(ValueError, match="groups"):
        nn.Conv2D(3, 1, groups=2)
    with pytest.raises(UnsupportedError):
        nn.Embedding(2, 2, sparse_grad=True)


def binary(p, label, pos_weight=1):
    return -(pos_weight * label * np.log(p) + (1 - label) * np.log(1 - p)).mean(1)


def sdml(a, b):
    labels = np.where(np.eye(5), 0.7, 0.3 / 4)
    return (labels * (np.log(labels) - log_softmax(-((a[:, None] - b) ** 2).sum(2)))).sum(1)


def cosine(a, b, sign):
    cos = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    return np.where(sign == 1, 1 - cos, (cos + 0.2).clip(0))[:, None]


def poisson(log_rate, n):
    stirling = [k * np.log(k) - k + np.log(2 * np.pi * k) / 2 if k > 1 else 0 for k in n]
    return [np.mean(np.exp(log_rate) - n * log_rate + stirling)]


def huber(p, y):
    return np.where(abs(p - y) > 0.5, abs(p - y) - 0.25, (p - y) ** 2).mean(1)


LOSSES = [
    (loss.L2Loss(3), (PRED, OTHER), lambda p, y: 1.5 * ((p - y) ** 2).mean(1)),
    (loss.L1Loss(batch_axis=1), (PRED, OTHER, SHARES), lambda p, y, w: (abs(p - y) * w).mean(0)),
    (loss.HuberLoss(0.5), (PRED, OTHER), huber),
    (loss.HingeLoss(2), (PRED, SIGNS), lambda p, y: (2 - p * y).clip(0).mean(1)),
    (loss.SquaredHingeLoss(), (PRED, SIGNS), lambda p, y: ((1 - p * y).clip(0) ** 2).mean(1)),
    (loss.LogisticLoss(), (PRED, SIGNS), lambda p, y: np.log1p(np.exp(-p * y)).mean(1)),
    (loss.SigmoidBCELoss(True), (sigmoid(PRED), SHARES), binary),
    (
        loss.SigmoidBCELoss(),
        (PRED, SHARES, [[2]], SHARES[:1]),
        lambda p, y, _, pos_weight: 2 * binary(sigmoid(p), y, pos_weight),
    ),
    (loss.SoftmaxCELoss(), (PRED, CLASSES), lambda p, y: -log_softmax(p)[range(5), y]),
    (
        loss.SoftmaxCELoss(sparse_label=False),
        (PRED, SHARES),
        lambda p, y: -(log_softmax(p) * y).sum(1),
    ),
    (loss.KLDivLoss(False), (PRED, SHARES), lambda p, y: (y * (np.log(y) - log_softmax(p))).sum(1)),
    (
        loss.TripletLoss(),
        (PRED, OTHER, THIRD),
        lambda a, b, c: (((a - b) ** 2 - (a - c) ** 2).sum(1) + 1).clip(0),
    ),
    (loss.CosineEmbeddingLoss(margin=-0.2), (PRED, OTHER, SIGNS[:, 0]), cosine),
    (loss.PoissonNLLLoss(compute_full=True), (PRED[:, 0], CLASSES), poisson),
    (loss.SDMLLoss(), (PRED, OTHER), sdml),
    (
        loss.CTCLoss(),
        (PRED[:, None], np.zeros((5, 1))),
        lambda p, _: -log_softmax(p)[:, 0, 0],
    ),
]


@pytest.mark.parametrize(("block", "inputs", "reference"), LOSSES, ids=[x[0].name for x in LOSSES])
def test_loss(block, inputs, reference):
    assert_allclose(run_both_ways(block, *inputs), reference(*inputs), rtol=1e-4, atol=1e-5)


def test_binary_cross_entropy_at_zero_and_far_from_it():
    logits = nd.array([[0], [200], [-200]])
    logits.attach_grad()
    with autograd.record():
        value = loss.SigmoidBCELoss()(logits, nd.ones(3))
    value.backward()
    assert_allclose(value, [np.log(2), 0, 200], atol=1e-6)
    assert_allclose(logits.grad, [[-0.5], [0], [-1]], atol=1e-6)
