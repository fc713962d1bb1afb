"""Initializers, their registry, and learning rate schedules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import initializer as init
from mxlite import lr_scheduler, nd


def filled(initializer, shape, name="fc_weight", attrs=None):
    x = nd.full(shape, 7)
    initializer(init.InitDesc(name, attrs), x)
    return x.asnumpy()


def test_the_name_decides_unless_the_variable_has_an_initializer():
    wanted = {"weight": 3, "bias": 0, "gamma": 1, "beta": 0, "moving_mean": 0, "moving_var": 1}
    assert {name: filled(init.Constant(3), 1, f"a_{name}")[0] for name in wanted} == wanted
    assert filled(init.Zero(), 1, "a_bias", {"__init__": init.Constant(5).dumps()}) == 5
    with pytest.raises(ValueError, match="a_state"):
        filled(init.Zero(), 1, "a_state")


@pytest.mark.parametrize(
    ("initializer", "deviation"),
    [
        (init.Uniform(0.3), 0.3 / 3**0.5),
        (init.Normal(0.2), 0.2),
        (init.Xavier(), (1 / (48 * 9)) ** 0.5),
        (init.Xavier("gaussian", "in", 2), (2 / (32 * 9)) ** 0.5),
        (init.MSRAPrelu("out", 0.5), (1.6 / (64 * 9)) ** 0.5),
        (init.Orthogonal(2), 2 / (32 * 9) ** 0.5),
    ],
)
def test_random_weights_have_their_spread_and_follow_the_seed(initializer, deviation):
    def drawn(source, numpy_seed):
        mx.random.seed(1)
        np.random.seed(numpy_seed)
        return filled(source, (64, 32, 3, 3))

    weights = drawn(initializer, 0)
    assert weights.std() == pytest.approx(deviation, rel=0.03)
    assert_array_equal(drawn(init.create(initializer.dumps()), 1), weights)


@pytest.mark.parametrize("shape", [(3, 8), (8, 3), (4, 4)])
def test_orthogonal(shape):
    assert_allclose(np.linalg.svd(filled(init.Orthogonal(2), shape))[1], 2, rtol=1e-5)


def test_patterns():
    line = np.array([1, 3, 3, 1]) / 4
    assert_allclose(filled(init.Bilinear(), (2, 1, 4, 4))[1, 0], np.outer(line, line))
    assert_allclose(filled(init.Bilinear(), (1, 1, 5, 5))[0, 0, 2], np.array([1, 2, 3, 2, 1]) / 3)
    assert_array_equal(filled(init.LSTMBias(2), 8), [0, 0, 2, 2, 0, 0, 0, 0])
    fused = filled(init.FusedRNN(init.Constant(3), 2, 1, "lstm"), 56)
    assert_array_equal(fused, [3] * 40 + [0, 0, 1, 1, 0, 0, 0, 0] * 2)
    with pytest.raises(ValueError, match="does not fit"):
        filled(init.FusedRNN(init.One(), 2, 1, "lstm"), 57)


def test_mixed_and_load():
    mixed = init.Mixed(["a_", ".*"], [init.One(), init.Constant(2)])
    loader = init.Load({"arg:c_weight": nd.array([9])}, mixed)
    assert [filled(loader, 1, f"{layer}_weight")[0] for layer in "abc"] == [1, 2, 9]
    with pytest.raises(ValueError, match="shape"):
        filled(loader, 2, "c_weight")


def test_a_registered_subclass_is_made_from_any_description():
    @init.register
    class Ramp(init.Initializer):
        def __init__(self, step=1):
            super().__init__(step=step)
            self.step = step

        def _init_weight(self, name, arr):
            arr[:] = np.arange(arr.size) * self.step

    descriptions = Ramp(2), Ramp(2).dumps(), {"initializer": "ramp", "step": 2}
    assert [*map(init.create, descriptions), init.create("RAMP", 2)] == [Ramp(2)] * 4
    assert_array_equal(filled(Ramp(2), 3), [0, 2, 4])
    with pytest.raises(ValueError, match="xavier"):
        init.create("xaver")


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (
            lr_scheduler.FactorScheduler(2, 0.5, 0.2, base_lr=1),
            [1, 1, 1, 0.5, 0.5, 0.25, 0.25, 0.2],
        ),
        (lr_scheduler.MultiFactorScheduler([2, 3], 0.1, 1, 2), [0, 0.5, 1, 0.1, 0.01, 0.01]),
        (lr_scheduler.PolyScheduler(3, 1, 2, 0.2, 1, 0.5, "constant"), [0.5, 1, 0.4, 0.2, 0.2]),
        (lr_scheduler.CosineScheduler(3, 1), [1, 0.75, 0.25, 0, 0]),
    ],
)
def test_schedules(schedule, rates):
    assert_allclose([schedule(update) for update in range(len(rates))], rates, atol=1e-12)


def test_a_schedule_can_begin_late():
    assert lr_scheduler.FactorScheduler(10, 0.5, base_lr=1)(31) == 0.125
    assert lr_scheduler.MultiFactorScheduler([5, 10, 40], 0.5, 1)(31) == 0.25
