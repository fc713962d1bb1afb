"""Optimizers, their saved states and Trainer."""

import os
import pickle
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, gluon, nd, optimizer

SHAPES = (7, 19), (1, 1), (300, 200)
SETTINGS = {"learning_rate": 0.05, "rescale_grad": 0.5, "clip_gradient": 0.7}
DETERMINISTIC = sorted(optimizer.Optimizer.opt_registry.keys() - {"sgld"})


def make(name, **settings):
    settings |= {"momentum": 0.9} if hasattr(optimizer.create(name), "momentum") else {}
    wd = 0 if name == "groupadagrad" else 0.01
    return optimizer.get_updater(optimizer.create(name, wd=wd, **SETTINGS, **settings))


def draw(seed, dtype="float32"):
    rng = np.random.default_rng(seed)
    return [nd.array(rng.normal(size=shape).astype("float16"), dtype=dtype) for shape in SHAPES]


def train(updater, weights, steps, together=True):
    for step in steps:
        columns = [0, 1, 2], draw(step + 1, weights[0].dtype), weights
        for arguments in [columns] if together else zip(*columns, strict=True):
            updater(*arguments)
    return np.concatenate([w.asnumpy().ravel() for w in weights])


def momentum(w, g, lr, wd, t, s):
    s[0] = 0.9 * s[0] - lr * (g(0) + wd * w)
    return w + s[0]


def nesterov(w, g, lr, wd, t, s):
    new = w + 0.81 * s[0] - 1.9 * lr * (g(0) + wd * w)
    s[0] = 0.9 * s[0] - lr * (g(0) + wd * new)
    return new


def adam(w, g, lr, wd, t, s):
    s[:] = 0.9 * s[0] + 0.1 * g(wd * w), 0.999 * s[1] + 0.001 * g(wd * w) ** 2
    return w - lr * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * s[0] / (np.sqrt(s[1]) + 1e-8)


def adamax(w, g, lr, wd, t, s):
    s[:] = 0.9 * s[0] + 0.1 * g(wd * w), np.maximum(0.999 * s[1], abs(g(wd * w)))
    return w - lr / (1 - 0.9**t) * s[0] / s[1]


def adagrad(w, g, lr, wd, t, s):
    s[0] += g(0) ** 2
    return w - lr * (g(0) / np.sqrt(s[0] + 1e-7) + wd * w)


def adadelta(w, g, lr, wd, t, s):
    s[0] = 0.9 * s[0] + 0.1 * g(0) ** 2
    step = g(0) * np.sqrt(s[1] + 1e-5) / np.sqrt(s[0] + 1e-5)
    s[1] = 0.9 * s[1] + 0.1 * step**2
    return w - step - wd * w


def rmsprop(w, g, lr, wd, t, s):
    s[0] = 0.9 * s[0] + 0.1 * g(wd * w) ** 2
    return w - lr * g(wd * w) / np.sqrt(s[0] + 1e-8)


RULES = {"sgd": momentum, "nag": nesterov} | {
    f.__name__: f for f in (adam, adamax, adagrad, adadelta, rmsprop)
}


@pytest.mark.parametrize("name", RULES)
def test_steps_follow_the_formula(name):
    weights, states = [w.asnumpy() for w in draw(0, "float64")], [[0, 0] for _ in SHAPES]
    for t in range(1, 6):
        for i, grad in enumerate(draw(t, "float64")):

            def g(decay, grad=grad):
                return np.clip(0.5 * grad.asnumpy() + decay, -0.7, 0.7)

            weights[i] = RULES[name](weights[i], g, 0.05, 0.01, t, states[i])
    got = train(make(name), draw(0, "float64"), range(5))
    assert_allclose(got, np.concatenate([w.ravel() for w in weights]), atol=1e-10)


@pytest.mark.parametrize("name", sorted(optimizer.Optimizer.opt_registry.keys() - {"test"}))
def test_every_optimizer_descends(name):
    mx.random.seed(0)
    updater, weight = (
        optimizer.get_updater(optimizer.create(name, learning_rate=0.05)),
        nd.full((4, 4), 5),
    )
    for _ in range(30):
        updater(0, weight.copy(), weight)
    assert abs(weight.asnumpy()).mean() < 4.995


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_lists_single_weights_and_resuming_agree(name):
    wanted = train(make(name), draw(0), range(4))
    assert_array_equal(train(make(name), draw(0), range(4), together=False), wanted)
    first, second, weights = make(name), make("test"), draw(0)
    train(first, weights, range(2))
    second.set_states(first.get_states(dump_optimizer=True))
    assert_array_equal(train(second, weights, range(2, 4)), wanted)


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_multi_precision_rounds_the_float32_result(name):
    got = train(make(name, multi_precision=True), draw(0, "float16"), range(3))
    assert_array_equal(got, train(make(name), draw(0), range(3)).astype("float16"))


@pytest.mark.parametrize("name", ["adam", "adamax", "lars", "lamb", "rmsprop", "ftml"])
def test_a_zero_gradient_gives_no_nan(name):
    weight = nd.ones(3)
    optimizer.get_updater(optimizer.create(name))(0, nd.zeros(3), weight)
    assert_allclose(weight.asnumpy(), 1)


def test_multipliers_come_from_the_symbol_the_names_and_the_setters():
    graph = mx.sym.FullyConnected(
        mx.sym.var("x"), mx.sym.var("a_weight", lr_mult=3), num_hidden=1, name="a"
    )
    sgd = optimizer.SGD(
        learning_rate=1, wd=1, sym=graph, param_idx2name={0: "a_weight", 1: "a_bias"}
    )
    assert (sgd._get_lrs([0, 1]), sgd._get_wds([0, 1])) == ([3, 1], [1, 0])
    sgd.set_lr_mult({1: 5})
    sgd.set_wd_mult({"a_bias": 2})
    assert (sgd._get_lrs([0, 1]), sgd._get_wds([0, 1])) == ([3, 5], [1, 2])


def test_overridden_methods_are_used():
    class Doubled(optimizer.SGD):
        def update(self, index, weight, grad, state):
            super().update(index, weight, grad * 2, state)

    class ByIndex(optimizer.SGD):
        def _get_lr(self, index):
            return index

    for cls, wanted in (Doubled, [-2, -2]), (ByIndex, [0, -1]):
        weights = [nd.zeros(1), nd.zeros(1)]
        optimizer.get_updater(cls(learning_rate=1))([0, 1], [nd.ones(1)] * 2, weights)
        assert [w.asscalar() for w in weights] == wanted


def test_update_operators_at_their_edges():
    a, b, g = nd.array([1]), nd.array([2]), nd.zeros(1)
    nd.multi_sgd_update(a, g, b, g, lrs=(1, 1), wds=(0, 0), num_weights=2, out=[b, a])
    assert (a.asscalar(), b.asscalar()) == (2, 1)
    mean, var = nd.zeros(1), nd.zeros(1)
    nd.contrib.adamw_update(a, b, mean, var, np.inf, lr=1, eta=1, out=a)
    assert (a.asscalar(), mean.asscalar()) == (2, 0)
    nd.contrib.multi_adamw_update([a], [b], [mean], [var], 1, [1], [0], [1], out=[a])
    assert mean.asscalar() == pytest.approx(0.1)
    verdict = nd.zeros(1)
    assert nd.all_finite(a, init_output=False, out=verdict).asscalar() == 0
    nd.reset_arrays(a, b, num_arrays=2)
    assert (a.asscalar(), b.asscalar()) == (0, 0)


# ---- Saved states ----


def test_states_in_mxnets_form_load():
    array = struct.pack("<Iiiqiii2f", 0xF993FAC9, 0, 1, 2, 1, 0, 0, 1.5, 2.5)
    saved = b"".join(
        [
            b"\x80\x03}K\x00cmxnet.ndarray.ndarray\nNDArray\nN\x85Rq\x00}Vhandle\n",
            b"cbuiltins\nbytearray\nC%c%b\x85Rsbs" % (len(array), array),
            b"K\x01h\x00s",  # the same array again
            b"cmxnet.optimizer.optimizer\nSGD\n)\x81}Vlr\nK\x07sb\x86.",
        ]
    )
    updater = make("adam")
    updater.set_states(saved)
    assert_array_equal(updater.states[0].asnumpy(), [1.5, 2.5])
    assert updater.states[1] is updater.states[0]
    assert (type(updater.optimizer), updater.optimizer.lr) == (optimizer.SGD, 7)


class Halving(mx.lr_scheduler.LRScheduler):
    def __call__(self, num_update):
        return self.table[0, 1] * self.base_lr


def test_states_keep_numpy_values_and_imported_subclasses():
    schedule = Halving(np.float32(0.25))
    schedule.table = np.asfortranarray([[1, 0.5], [2, 3]])
    updater = make("adam")
    updater.set_states(optimizer.get_updater(optimizer.SGD(lr_scheduler=schedule)).get_states(True))
    assert updater.optimizer.learning_rate == 0.125


class Decaying:
    def __call__(self, step):
        return 0.5**step


class Delayed:
    def __init__(self, schedule, steps):
        self.schedules, self.steps = [schedule], steps

    def __call__(self, step):
        return self.schedules[0](max(step - self.steps, 0))


def test_a_schedule_of_any_class_loads_where_one_is_in_use():
    def updater(schedule):
        return optimizer.get_updater(optimizer.SGD(lr_scheduler=schedule))

    saved, resumed = (
        updater(Delayed(Decaying(), 3)).get_states(True),
        updater(Delayed(Decaying(), 0)),
    )
    resumed.set_states(saved)
    assert resumed.optimizer.lr_scheduler(5) == 0.25
    with pytest.raises(ValueError, match="Delayed"):
        updater(Decaying()).set_states(saved)


def test_loading_states_runs_no_code_and_a_failure_changes_nothing(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    updater = make("sgd")
    train(updater, draw(0), range(1))
    states, good = updater.states, updater.get_states()
    sets_class_attribute = b"\x80\x02cmxnet.optimizer\nSGD\nN}Vupdate\nNs\x86b."
    others = {0: MakesFolder()}, {0: np.array([None])}, [1]
    for bad in *map(pickle.dumps, others), sets_class_attribute, good[:-9], b"":
        with pytest.raises(ValueError, match="optimizer states"):
            updater.set_states(bad)
    assert updater.states is states
    assert not (tmp_path / "made").exists()


# ---- Trainer ----


def parameters(contexts=None):
    params = [gluon.Parameter(name, shape=(2,), init="zeros") for name in "ab"]
    for param in params:
        param.initialize(ctx=contexts)
    return params


def differentiate(*params):
    """Gives the gradient k + 1 in context k."""
    with autograd.record():
        heads = [x * (k + 1) for param in params for k, x in enumerate(param.list_data())]
    autograd.backward(heads)


def values(param):
    return [x.asnumpy()[0] for x in param.list_data()]


def test_trainer_follows_changes_to_its_parameters():
    a, b = parameters()
    trainer = gluon.Trainer([a, b, a], "sgd", {"learning_rate": 1})
    differentiate(a, b)
    trainer.step(2)
    a.lr_mult, b.grad_req = 4, "null"
    a.cast("float64")
    trainer.set_learning_rate(0.5)
    differentiate(a)
    trainer.step(1)
    assert (values(a), values(b)) == ([-2.5], [-0.5])


def test_stale_gradients_are_refused_or_skipped():
    a, b = parameters()
    trainer = gluon.Trainer([a, b], "sgd", {"learning_rate": 1})
    differentiate(a)
    with pytest.raises(UserWarning, match="gradient of b"):
        trainer.step(1)
    assert values(a) == [0]
    for _ in range(2):
        trainer.step(1, ignore_stale_grad=True)
    assert (values(a), values(b)) == ([-1], [0])


@pytest.mark.parametrize(("kvstore", "wanted"), [("device", [-7.5, -7.5]), (None, [-2.5, -5])])
def test_trainer_with_two_contexts(kvstore, wanted):
    a, b = parameters([mx.cpu(0), mx.cpu(1)])
    trainer = gluon.Trainer([a, b], "sgd", {"learning_rate": 1, "momentum": 0.5}, kvstore)
    differentiate(a, b)
    trainer.step(1)
    differentiate(a, b)
    trainer.allreduce_grads()
    trainer.update(1)
    assert values(a) == values(b) == wanted


def test_trainer_resumes_from_saved_states(tmp_path):
    a, b = parameters()
    first = gluon.Trainer([a], "sgd", {"learning_rate": 1, "momentum": 0.5})
    differentiate(a)
    first.step(1)
    first.save_states(tmp_path / "states")
    second = gluon.Trainer([b], "adam")
    second.load_states(tmp_path / "states")
    b.lr_mult = 2
    differentiate(b)
    second.step(1)
    assert values(b) == [-2.5]


@pytest.mark.parametrize(("name", "count"), [("adamw_update", 4), ("mp_adamw_update", 5)])
def test_adamw_as_a_symbol_agrees_with_arrays(name, count):
    def arrays():
        return {f"x{i}": nd.array([i + 1, 2]) for i in range(count)}

    step = getattr(mx.sym.contrib, name)(*map(mx.sym.var, arrays()), 0.5, 0.1, 1, wd=0.2, name="s")
    expected = getattr(nd.contrib, name)(*arrays().values(), 0.5, 0.1, 1, wd=0.2)
    assert step.name == "s"
    result = nd.CachedOp(step)(*arrays().values())
    assert result.asnumpy().tolist() == expected.asnumpy().tolist()
