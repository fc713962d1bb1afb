"""A cached graph gives what the same operators give one by one, whatever its passes did."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, nd


class Network:
    """A random network with branches and shared values. One seed gives the same one for any F."""

    def __init__(self, seed, parameter):
        self.rng, self.parameter = np.random.default_rng(seed), parameter

    def build(self, F, x, channels):
        values = [(x, channels)]
        for _ in range(self.rng.integers(4, 12)):
            x, channels = values[-1] if self.rng.random() < 0.75 else self.pick(values)
            layer = self.pick([self.convolve] * 2 + [self.normalize, self.activate, self.merge] * 2)
            values.append(layer(F, x, channels, values))
        x, channels = values[-1]
        pooled = F.Pooling(x, global_pool=True, pool_type=self.pick(["avg", "max"]))
        weight, bias = self.parameter((5, channels)), self.parameter((5,))
        dense = F.FullyConnected(pooled, weight, bias, num_hidden=5)
        dense, _ = self.pick([self.normalize, self.activate])(F, dense, 5, [])
        return [dense, self.pick(values)[0]]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def convolve(self, F, x, channels, values):
        size, groups = self.pick([1, 3]), self.pick([1, 1, channels])
        filters = channels if groups > 1 else self.pick([channels, 3, 18])
        weight, bias = self.parameter((filters, channels // groups, size, size)), None
        if self.rng.random() < 0.5:
            bias = self.parameter((filters,))
        window = {"kernel": (size, size), "pad": (size // 2,) * 2, "no_bias": bias is None}
        return F.Convolution(
            x, weight, bias, num_filter=filters, num_group=groups, **window
        ), filters

    def normalize(self, F, x, channels, values):
        vectors = [self.parameter((channels,), is_state=i > 1) for i in range(4)]
        return F.BatchNorm(x, *vectors, fix_gamma=self.pick([False, True])), channels

    def activate(self, F, x, channels, values):
        options = [
            lambda: F.Activation(x, act_type=self.pick(["relu", "tanh"])),
            lambda: F.relu(x),
            lambda: F.clip(x, -0.2, 0.4),
            lambda: F.LeakyReLU(x, slope=0.1),
            lambda: F.LeakyReLU(x, self.parameter((channels,)), act_type="prelu"),
            lambda: F.identity(x) * 0.5,
            lambda: F.softmax(x, axis=1),
        ]
        return self.pick(options)(), channels

    def merge(self, F, x, channels, values):
        other = self.pick([y for y, count in values if count == channels])
        options = [
            lambda: x + other,
            lambda: other + x,
            lambda: F.broadcast_mul(x, self.parameter((1, channels, 1, 1))),
            lambda: F.broadcast_add(x, F.ones((1, channels, 1, 1), dtype="float64") * 2),
            lambda: F.slice_axis(F.concat(x, other), axis=1, begin=1, end=channels + 1),
            lambda: F.Pooling(x, kernel=(3, 3), pad=(1, 1), pool_type="avg"),
        ]
        return self.pick(options)(), channels


def run(seed, mode, hybrid):
    """Three calls, with new weights before the last; gives every output, gradient and state."""
    rng = np.random.default_rng(seed)
    arrays, states = {"x": nd.array(rng.normal(size=(2, 4, 5, 6)), dtype="float64")}, set()

    def declare(shape, is_state=False):
        name = f"p{len(arrays)}"
        values = rng.uniform(0.5, 1, shape) if is_state else rng.normal(0, 0.4, shape)
        arrays[name] = nd.array(values, dtype="float64")
        states.update([name] * is_state)
        return mx.sym.var(name)

    symbol = mx.sym.Group(Network(seed, declare).build(mx.sym, mx.sym.var("x"), 4))
    op, names = nd.CachedOp(symbol), symbol.list_inputs()
    variables = [arrays[name] for name in names if name not in states]
    for x in variables:
        x.attach_grad()

    def call():
        if hybrid:
            return op(*[arrays[name] for name in names])
        parameters = iter(list(arrays.values())[1:])
        return Network(seed, lambda *_, **__: next(parameters)).build(nd, arrays["x"], 4)

    seen = []
    for step in range(3):
        for x in variables if step == 2 else ():
            x *= 0.75
        with mode():
            outputs = call()
            if autograd.is_recording():
                autograd.backward([y * y for y in outputs])
        seen += [x.asnumpy() for x in [*outputs, *[x.grad for x in variables]]]
    return seen + [arrays[name].asnumpy() for name in names]


MODES = {
    "predict": autograd.predict_mode,
    "train": autograd.train_mode,
    "record": autograd.record,
    "record-predict": lambda: autograd.record(train_mode=False),
}


@pytest.mark.parametrize("mode", MODES)
def test_random_graphs_match_eager_execution(mode):
    for seed in range(100):
        pairs = zip(run(seed, MODES[mode], True), run(seed, MODES[mode], False), strict=True)
        for got, want in pairs:
            assert_allclose(got, want, rtol=1e-8, atol=1e-9, err_msg=f"seed {seed}")


def elementwise_values(F, seed, inputs):
    rng, values = np.random.default_rng(seed), list(inputs)
    options = [
        lambda a, b: a * b,
        lambda a, b: F.broadcast_sub(a, b),
        lambda a, b: 1 - F.tanh(a),
        lambda a, b: F.clip(a + 3, 0, 3.5) / 6,
        lambda a, b: F.Activation(a, act_type=str(rng.choice(["sigmoid", "softrelu"]))),
        lambda a, b: F.LeakyReLU(a, act_type="elu"),
        lambda a, b: F.broadcast_add(a, F.mean(b, axis=0, keepdims=True)),
    ]
    for _ in range(rng.integers(2, 30)):
        a, b = values[-rng.integers(1, 3)], values[rng.integers(len(values))]
        values.append(options[rng.integers(len(options))](a, b))
    return [values[-1], values[rng.integers(len(values))]]


@pytest.mark.parametrize("shape", [(2, 3), (37, 1001)])
def test_chains_of_elementwise_steps_give_the_same_bits(shape):
    arrays = {name: nd.random.uniform(-1, 1, shape) for name in "xy"}
    for seed in range(100):
        symbol = mx.sym.Group(elementwise_values(mx.sym, seed, map(mx.sym.var, arrays)))
        results = nd.CachedOp(symbol)(*[arrays[name] for name in symbol.list_inputs()])
        for got, want in zip(results, elementwise_values(nd, seed, arrays.values()), strict=True):
            assert_array_equal(got.asnumpy(), want.asnumpy(), err_msg=f"seed {seed}")


def test_results_are_separate_from_inputs_constants_and_each_other():
    x = mx.sym.var("x")
    doubled = x * 2
    op = nd.CachedOp(mx.sym.Group([x, x.reshape((-1,)), doubled, doubled, mx.sym.ones((2,))]))
    data = nd.array([1, 2])
    for _ in range(2):
        outputs = op(data)
        for y, want in zip(outputs, [[1, 2], [1, 2], [2, 4], [2, 4], [1, 1]], strict=True):
            assert_array_equal(y.asnumpy(), want)
            y[:] = 9


def test_joined_weights_follow_their_parts():
    parts = [mx.sym.var("a").reshape((-1,)), mx.sym.var("b")]
    op = nd.CachedOp(mx.sym._internal._rnn_param_concat(*parts, dim=0) + 0)
    a, b = nd.zeros((1, 2)), nd.ones((1,))
    for value in range(3):
        a[0, 1] = value
        for _ in range(4):
            assert_array_equal(op(a, b).asnumpy(), [0, value, 1])
    assert_array_equal(op(a, b * 5).asnumpy(), [0, 2, 5])


def test_results_go_to_the_context_of_the_inputs():
    op = nd.CachedOp(mx.sym.ones((2,)) + mx.sym.var("x"))
    assert op(nd.ones((2,), mx.cpu(1))).context == mx.cpu(1)


def test_an_error_names_its_node():
    op = nd.CachedOp(mx.sym.dot(mx.sym.var("a"), mx.sym.var("b"), name="scores"))
    with pytest.raises(ValueError, match=r"dot: the inner sizes differ.*'scores'"):
        op(nd.ones((2, 3)), nd.ones((2, 3)))


def test_an_input_that_is_passed_through_is_not_tracked_outside_recording():
    op = nd.CachedOp(mx.sym.Dropout(mx.sym.var("x"), p=0.5))
    x = nd.ones((1,))
    x.attach_grad()
    assert op(x).grad is None
    with autograd.record():
        h = x * 2
        with autograd.pause():
            constant = op(h)
        y = h * constant
    y.backward()
    assert x.grad.asscalar() == 4
