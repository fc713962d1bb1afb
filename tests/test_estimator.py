"""gluon.contrib.estimator."""

import os
import re

import numpy as np
import pytest

import mxlite as mx
from mxlite import autograd, gluon
from mxlite.gluon.contrib import estimator as est

X = np.random.default_rng(0).random((8, 3), np.float32)
Y = np.arange(8, dtype=np.float32) % 4
DATA = gluon.data.DataLoader(gluon.data.ArrayDataset(X, Y), batch_size=3)


def parts(ctx=None):
    net = gluon.nn.Dense(4, in_units=3)
    net.initialize(mx.init.Constant(0.1), ctx)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5, "momentum": 0.9})
    return {"net": net, "loss": gluon.loss.SoftmaxCELoss(prefix="ce0_"), "trainer": trainer}


def make(**options):
    return est.Estimator(**parts(options.get("context")) | options)


def weights(net):
    return net.weight.list_data()[0].asnumpy()


class Recorder(est.TrainBegin, est.EpochBegin, est.BatchBegin, est.BatchEnd, est.EpochEnd):
    log = ""

    def train_begin(self, estimator):
        self.log += "T"

    def epoch_begin(self, estimator):
        self.log += "["

    def batch_begin(self, estimator, batch):
        self.log += "("

    def batch_end(self, estimator, batch, pred, label, loss):
        self.log += f"{len(loss[0])})"

    def epoch_end(self, estimator):
        self.log += "]"


def test_fit_is_the_plain_loop_and_validates():
    net, loss, trainer = parts().values()
    for x, y in [*DATA, *DATA]:
        with autograd.record():
            loss(net(x), y).backward()
        trainer.step(len(x))
    model = make()
    model.fit(DATA, DATA, epochs=2)
    np.testing.assert_allclose(weights(model.net), weights(net), atol=1e-6)
    scores = net(mx.nd.array(X))
    assert dict(metric.get() for metric in model.val_metrics) == {
        "validation accuracy": np.mean(scores.asnumpy().argmax(1) == Y),
        "validation ce": pytest.approx(loss(scores, mx.nd.array(Y)).mean().asscalar()),
    }


def test_two_contexts_share_a_batch():
    data = gluon.data.DataLoader(gluon.data.ArrayDataset(X, Y), batch_size=4)
    models = make(), make(context=[mx.cpu(0), mx.cpu(1)])
    for model in models:
        model.fit(data, epochs=2)
    np.testing.assert_allclose(*(weights(model.net) for model in models), atol=1e-6)


@pytest.mark.parametrize(
    ("length", "more", "log"),
    [
        ({"epochs": 1}, [], "T[(3)(3)(2)]"),
        ({"batches": 4}, [], "T[(3)(3)(2)][(3)]"),
        ({"epochs": 5}, [est.StoppingHandler(max_batch=2)], "T[(3)(3)]"),
    ],
)
def test_events_come_in_order_until_the_limit(length, more, log):
    recorder = Recorder()
    make().fit(DATA, event_handlers=[recorder, *more], **length)
    assert recorder.log == log


def test_progress_is_logged(capsys):
    model = make()
    model.fit(DATA, epochs=1, event_handlers=est.LoggingHandler(2, model.train_metrics))
    line = r"\[Epoch 0\]\[Batch (\d)\]\[Samples (\d)\] time/interval: \S+s training accuracy: 0\.\d"
    assert re.findall(line, capsys.readouterr().out) == [("0", "3"), ("2", "8")]


def test_defaults_initialize_what_has_no_values():
    net = gluon.nn.Sequential()
    net.add(parts()["net"], gluon.nn.Dense(1, in_units=4))
    with pytest.warns(UserWarning, match="No trainer"):
        model = est.Estimator(net, gluon.loss.L2Loss(prefix="l2loss0_"), initializer=mx.init.One())
    assert [weights(layer).max() for layer in net] == [np.float32(0.1), 1]
    assert [metric.name for metric in model.train_metrics] == ["training l2loss"]
    with pytest.warns(UserWarning, match="already fully initialized"):
        make(initializer=mx.init.One())


@pytest.mark.parametrize(
    "bad",
    [
        lambda: make(loss="l2"),
        lambda: make(trainer="sgd"),
        lambda: make(train_metrics="acc"),
        lambda: make(initializer="xavier"),
        lambda: make(batch_processor=3),
        lambda: make().fit(DATA),
        lambda: make().fit(DATA, epochs=1, batches=1),
        lambda: make().fit(DATA, epochs=1.5),
        lambda: make().fit(list(DATA), epochs=1),
        lambda: make().fit(gluon.data.DataLoader([], batch_size=1), batches=1),
        lambda: make().fit(DATA, epochs=1, event_handlers=[print]),
        lambda: make().fit(DATA, epochs=1, event_handlers=est.MetricHandler(mx.metric.MSE())),
        lambda: est.LoggingHandler("batch"),
        lambda: est.EarlyStoppingHandler(mx.metric.MSE(), mode="best"),
    ],
)
def test_bad_arguments_raise(bad):
    with pytest.raises(ValueError):
        bad()


@pytest.mark.parametrize(
    ("values", "options", "last"),
    [
        ([5, 4, 4, 3], {}, 2),
        ([5, 4, 4, 3, 3, 3, 1], {"patience": 2}, 5),
        ([5, 4.95, 4.92, 1], {"patience": 2, "min_delta": 0.1}, 2),
        ([5, 4, 1], {"patience": 2, "baseline": 3}, 1),
        ([1, 2, 1, 3], {"mode": "max"}, 2),
    ],
)
def test_early_stopping_waits_for_a_better_value(values, options, last):
    monitor = mx.metric.Loss()
    handler = est.EarlyStoppingHandler(monitor, **options)
    stops = []
    for value in values:
        monitor.reset()
        monitor.update(None, mx.nd.array([value]))
        stops.append(handler.epoch_end(None))
    assert stops.index(True) == last


def test_checkpoints_keep_the_last_and_the_best(tmp_path):
    model = make()
    model.net.hybridize()
    best = {"monitor": model.val_metrics[1], "save_best": True}
    handler = est.CheckpointHandler(tmp_path, "m", max_checkpoints=2, **best)
    model.fit(DATA, DATA, epochs=3, event_handlers=handler)
    names = [
        f"m-{x}.{y}" for x in ("best", "epoch1batch6", "epoch2batch9") for y in ("params", "states")
    ]
    assert sorted(os.listdir(tmp_path)) == ["m-best.json", *names, "m-symbol.json"]
    assert handler.best <= model.val_metrics[1].get()[1]
    model.net.load_parameters(tmp_path / "m-best.params")
    model.evaluate(DATA)
    assert model.val_metrics[1].get()[1] == pytest.approx(handler.best)


@pytest.mark.parametrize(
    ("unit", "lengths", "periods", "last"),
    [
        ("epochs", (1, 2, 4), {}, "epoch3batch12"),
        ("batches", (3, 6, 12), {"epoch_period": None, "batch_period": 3}, "epoch3batch11"),
    ],
)
def test_a_resumed_training_ends_where_a_whole_one_does(tmp_path, unit, lengths, periods, last):
    handler = est.CheckpointHandler(tmp_path, resume_from_checkpoint=True, **periods)
    for length in lengths:
        resumed = make()
        resumed.fit(DATA, event_handlers=handler, **{unit: length})
    whole = make()
    whole.fit(DATA, epochs=4)
    np.testing.assert_allclose(weights(resumed.net), weights(whole.net), atol=1e-6)
    assert (tmp_path / f"model-{last}.params").exists()
    with pytest.raises(ValueError, match="nothing left"):
        make().fit(DATA, event_handlers=handler, **{unit: lengths[-1]})


def test_the_best_weights_survive_a_resumed_training_that_is_worse(tmp_path):
    def train(epochs, rate):
        model = make()
        best = {"monitor": model.val_metrics[1], "save_best": True}
        handler = est.CheckpointHandler(tmp_path, resume_from_checkpoint=True, **best)
        setter = est.EpochBegin()
        setter.epoch_begin = lambda estimator: estimator.trainer.set_learning_rate(rate)
        model.fit(DATA, DATA, epochs=epochs, event_handlers=[handler, setter])
        return handler.best, (tmp_path / "model-best.params").read_bytes()

    assert train(2, 0.1) == train(4, -10)


def test_handlers_may_share_a_folder_as_those_of_ranks_do(tmp_path):
    handlers = [est.CheckpointHandler(tmp_path, max_checkpoints=1) for _ in range(2)]
    make().fit(DATA, epochs=2, event_handlers=handlers)
    assert sorted(os.listdir(tmp_path)) == [f"model-epoch1batch6.{x}" for x in ("params", "states")]
