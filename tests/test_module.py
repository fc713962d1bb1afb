"""Module, its relatives, checkpoints, callbacks and the examples that use them."""

import logging
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import nd, sym
from mxlite.io import DataBatch, DataDesc, NDArrayIter

RNG = np.random.default_rng(0)
X = RNG.normal(size=(48, 4)).astype("float32")
Y = (X @ RNG.normal(size=(4, 3))).argmax(1)
MOMENTUM = {"learning_rate": 0.5, "momentum": 0.5}
TWO = [mx.cpu(0), mx.cpu(1)]


def hidden(x):
    return sym.tanh(sym.FullyConnected(x, num_hidden=8, name="fc1"))


def head(x):
    return sym.SoftmaxOutput(sym.FullyConnected(x, num_hidden=3, name="fc2"), name="softmax")


def network():
    return head(hidden(sym.var("data")))


def batch(size, start=0):
    return DataBatch([nd.array(X[start : start + size])], [nd.array(Y[start : start + size])])


def first_weights():
    shapes = {"fc1_weight": (8, 4), "fc1_bias": (8,), "fc2_weight": (3, 8), "fc2_bias": (3,)}
    rng = np.random.default_rng(1)
    return {name: nd.array(rng.uniform(-0.5, 0.5, shape)) for name, shape in shapes.items()}


def ready(module=None, **binding):
    module = module or mx.mod.Module(network())
    module.bind([("data", (12, 4))], [("softmax_label", (12,))], **binding)
    if not module.params_initialized:
        module.set_params(first_weights(), {})
    module.init_optimizer(optimizer_params=MOMENTUM)
    return module


def train(module, starts=(0, 12, 24)):
    for start in starts:
        module.forward_backward(batch(12, start))
        module.update()
    return weights(module)


def weights(module):
    return np.concatenate([x.asnumpy().ravel() for _, x in sorted(module.get_params()[0].items())])


def expected_outputs(x):
    w = {name: value.asnumpy() for name, value in first_weights().items()}
    scores = np.exp(
        np.tanh(x @ w["fc1_weight"].T + w["fc1_bias"]) @ w["fc2_weight"].T + w["fc2_bias"]
    )
    return scores / scores.sum(1, keepdims=True)


def test_a_step_descends_the_mean_loss():
    module = ready()
    module.forward_backward(batch(12))
    module.update()
    slope = (expected_outputs(X[:12]) - np.eye(3)[Y[:12]]).mean(0)
    change = module.get_params()[0]["fc2_bias"] - first_weights()["fc2_bias"]
    assert_allclose(change.asnumpy(), -0.5 * slope, atol=1e-6)


@pytest.mark.parametrize("context", [mx.cpu(), TWO])
def test_shapes_follow_the_batches_on_the_same_weights(context):
    module = ready(mx.mod.Module(network(), context=context))
    shared = module._exec_group.param_arrays[0][0]
    for size in np.random.default_rng(2).integers(2, 16, 40):
        module.forward(batch(size))
        assert module.data_shapes == [("data", (size, 4))]
        assert module.label_shapes == [("softmax_label", (size,))]
        assert module.output_shapes == [("softmax_output", (size, 3))]
        assert_allclose(module.get_outputs()[0].asnumpy(), expected_outputs(X[:size]), atol=1e-6)
    module.reshape([("data", (5, 4))])
    assert (module.data_shapes, module.label_shapes) == ([("data", (5, 4))], None)
    assert module._exec_group.param_arrays[0][0] is shared
    assert_allclose(train(module), train(ready()), atol=1e-6)


def test_a_shape_that_needs_other_weights_is_refused_and_changes_nothing():
    module = ready()
    with pytest.raises(ValueError, match="fc1_weight"):
        module.forward(DataBatch([nd.ones((12, 5))]))
    assert module.data_shapes == [("data", (12, 4))]
    assert_array_equal(train(module), train(ready()))


def test_an_undeclared_label_follows_the_batch():
    module = mx.mod.Module(network(), label_names=None)
    module.bind([("data", (1, 4))], for_training=False)
    module.set_params(first_weights(), {}, allow_missing=True)
    got = module.predict(NDArrayIter(X, batch_size=7))
    assert_allclose(got.asnumpy(), expected_outputs(X), atol=1e-6)


def test_contexts_split_the_batch_and_agree_with_one():
    one = ready(inputs_need_grad=True)
    two = ready(mx.mod.Module(network(), context=TWO, work_load_list=[1, 2]), inputs_need_grad=True)
    assert_allclose(train(two), train(one), atol=1e-6)
    assert_allclose(
        two.get_input_grads()[0].asnumpy(), one.get_input_grads()[0].asnumpy(), atol=1e-6
    )
    assert [y.shape for y in two.get_outputs(merge_multi_context=False)[0]] == [(4, 3), (8, 3)]
    assert two.score(NDArrayIter(X, Y, 12), "acc") == one.score(NDArrayIter(X, Y, 12), "acc")


def test_layouts_say_where_the_batch_axis_is():
    with mx.AttrScope(__layout__="TNC"):
        graph = sym.var("data") * 2
    module = mx.mod.Module(graph, label_names=None, context=TWO)
    module.bind([DataDesc("data", (3, 8, 2), layout="TNC")], inputs_need_grad=True)
    module.init_params()
    x = nd.array(X.ravel()[:48].reshape(3, 8, 2))
    module.forward(DataBatch([x]))
    module.backward([x])
    assert module.get_outputs(False)[0][0].shape == (3, 4, 2)
    for result in *module.get_outputs(), *module.get_input_grads():
        assert_array_equal(result.asnumpy(), 2 * x.asnumpy())


def test_fixed_parameters_and_states():
    graph = head(hidden(sym.var("data")) + sym.var("state"))
    module = ready(mx.mod.Module(graph, fixed_param_names=["fc1_weight"], state_names=["state"]))
    module.set_states(value=1)
    train(module)
    same = {
        name for name, x in first_weights().items() if (x == module.get_params()[0][name]).min()
    }
    assert same == {"fc1_weight"}
    assert_array_equal(module.get_states()[0].asnumpy(), np.ones((12, 8)))


def test_set_params_checks_names_and_shapes_before_it_writes():
    module, zeros = ready(), {name: x * 0 for name, x in first_weights().items()}
    for args, allow_missing in [
        ({"fc1_bias": zeros["fc1_bias"]}, False),
        (zeros | {"fc3_bias": nd.ones(1)}, True),
        (zeros | {"fc2_weight": nd.ones(1)}, False),
    ]:
        with pytest.raises(ValueError):
            module.set_params(args, {}, allow_missing)
    assert_array_equal(weights(module), weights(ready()))


def test_shared_and_rebound_modules_keep_the_weights():
    module, reader = ready(), mx.mod.Module(network())
    reader.bind([("data", (2, 4))], for_training=False, shared_module=module)
    before, after = weights(reader), train(module)
    assert not np.array_equal(before, after)
    assert_array_equal(weights(reader), after)
    module.bind([("data", (3, 4))], for_training=False, force_rebind=True)
    assert_array_equal(weights(module), after)


def test_training_resumes_from_a_checkpoint(tmp_path):
    module = ready()
    train(module, [0])
    module.save_checkpoint(tmp_path / "net", 1, save_optimizer_states=True)
    resumed = ready(mx.mod.Module.load(tmp_path / "net", 1, load_optimizer_states=True))
    assert_array_equal(train(resumed, [12, 24]), train(ready()))


def test_fit_learns_logs_and_saves(tmp_path, caplog):
    mx.random.seed(0)
    module = mx.mod.Module(head(sym.BatchNorm(hidden(sym.var("data")), name="bn")))
    with caplog.at_level(logging.INFO):
        module.fit(
            NDArrayIter(X, Y, 12),
            NDArrayIter(X, Y, 16),
            epoch_end_callback=mx.callback.do_checkpoint(tmp_path / "net", 10),
            batch_end_callback=[mx.callback.Speedometer(12, 2)],
            initializer=mx.init.Xavier(),
            optimizer_params=MOMENTUM,
            num_epoch=20,
        )
    assert "Epoch[19] Batch [0-2]\tSpeed" in caplog.text
    assert float(caplog.messages[-1].removeprefix("Epoch[19] Validation-accuracy=")) > 0.9
    _, _, states = mx.model.load_checkpoint(tmp_path / "net", 20)
    assert_array_equal(
        states["bn_moving_var"].asnumpy(), module.get_params()[1]["bn_moving_var"].asnumpy()
    )
    assert sorted(os.listdir(tmp_path)) == ["net-0010.params", "net-0020.params", "net-symbol.json"]


def test_fit_begins_again_on_a_used_iterator():
    data, module = NDArrayIter(X[:36], Y[:36], 12), ready()
    module.score(data, "acc")
    module.fit(data, num_epoch=1)
    assert_array_equal(weights(module), train(ready()))


def test_a_monitor_follows_a_reshape():
    module = ready()
    monitor = mx.mon.Monitor(1, lambda x: nd.array([len(x)]), "fc1_(output|bias)", sort=True)
    module.install_monitor(monitor)
    for step, size in enumerate([12, 5, 12], 1):
        monitor.tic()
        module.forward(batch(size))
        assert monitor.toc() == [(step, "fc1_bias", "8.0\t"), (step, "fc1_output", f"{size}.0\t")]


def test_buckets_share_weights_and_optimizer_states(tmp_path):
    def generate(length):
        steps = sym.split(sym.var("data"), length, axis=1, squeeze_axis=True)
        return head(hidden(sym.add_n(*steps) / length)), ["data"], ["softmax_label"]

    def repeated(length, start):
        data, labels = (
            nd.array(X[start : start + 12, None].repeat(length, 1)),
            batch(12, start).label,
        )
        shapes = {
            "provide_data": [("data", data.shape)],
            "provide_label": [("softmax_label", (12,))],
        }
        return DataBatch([data], labels, bucket_key=length, **shapes)

    module = mx.mod.BucketingModule(generate, 4)
    module.bind([("data", (12, 4, 4))], [("softmax_label", (12,))])
    module.set_params(first_weights(), {})
    module.init_optimizer(optimizer_params=MOMENTUM)
    for length, start in (2, 0), (4, 12), (3, 24):
        module.forward_backward(repeated(length, start))
        module.update()
    assert_allclose(weights(module), train(ready()), atol=1e-6)

    module.save_checkpoint(tmp_path / "net", 1)
    loaded = mx.mod.BucketingModule.load(tmp_path / "net", 1, generate, 4)
    loaded.bind([("data", (12, 4, 4))], for_training=False)
    for each in module, loaded:
        each.forward(repeated(2, 0), is_train=False)
    assert_allclose(loaded.get_outputs()[0].asnumpy(), module.get_outputs()[0].asnumpy(), atol=1e-6)


def test_a_chain_with_a_python_loss_trains_as_the_whole_graph():
    def slope(scores, labels):
        return nd.softmax(scores) - nd.one_hot(labels, 3)

    chain = mx.mod.SequentialModule()
    chain.add(mx.mod.Module(hidden(sym.var("data")), label_names=None))
    scores = sym.FullyConnected(sym.var("x"), num_hidden=3, name="fc2")
    chain.add(mx.mod.Module(scores, ["x"], None), auto_wiring=True)
    chain.add(mx.mod.PythonLossModule(grad_func=slope), take_labels=True, auto_wiring=True)
    assert_allclose(train(ready(chain)), train(ready()), atol=1e-6)


def test_feed_forward(tmp_path):
    options = {"arg_params": first_weights(), "num_epoch": 1, **MOMENTUM}
    model = mx.model.FeedForward.create(network(), NDArrayIter(X, Y, 12), **options)
    model.save(tmp_path / "net")
    module = ready()
    train(module, [0, 12, 24, 36])
    got = mx.model.FeedForward.load(tmp_path / "net", 1, numpy_batch_size=7).predict(X)
    assert_allclose(got, module.predict(X).asnumpy(), atol=1e-6)
    assert model.score(NDArrayIter(X, Y, 12)) == np.mean(got.argmax(1) == Y)


@pytest.mark.parametrize("on_store", [False, True])
def test_the_steps_that_other_modules_are_made_of(on_store):
    store, _ = mx.model._create_kvstore("local", 2, {})
    arrays, grads = [[nd.zeros(1), nd.zeros(1)]], [[nd.array([1]), nd.array([2])]]
    sgd = mx.optimizer.SGD(learning_rate=1)
    mx.model._initialize_kvstore(store, arrays, {"w": nd.zeros(1)}, ["w"], on_store)
    if on_store:
        store.set_optimizer(sgd)
        mx.model._update_params_on_kvstore(arrays, grads, store, ["w"])
    else:
        mx.model._update_params(arrays, grads, mx.optimizer.get_updater(sgd), 2, store, ["w"])
    assert [x.asscalar() for x in arrays[0]] == [-3, -3]


def test_the_examples_train_and_then_predict(tmp_path):
    root = Path(__file__).parents[1]

    def run(name):
        command, env = [sys.executable, root / "examples" / name], {"PYTHONPATH": str(root)}
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | env, text=True)

    assert float(run("digits_module.py").split()[-1]) > 0.95
    readings = [line.split()[4] for line in run("predict_checkpoint.py").splitlines()]
    assert readings == list("01234")


@pytest.mark.parametrize("by_name", [False, True])
def test_states_that_mxnet_saved_from_several_contexts_reach_their_weights(tmp_path, by_name):
    module = ready(mx.mod.Module(network(), context=[mx.cpu(0), mx.cpu(1)]))
    names = module._param_names
    numbered = {2 * i + k: nd.array([i]) for i in range(len(names)) for k in range(2)}
    named = {name: nd.array([i]) for i, name in enumerate(names)}
    (tmp_path / "states").write_bytes(pickle.dumps(named if by_name else numbered))
    module.load_optimizer_states(tmp_path / "states")
    loaded = {index: x.asscalar() for index, x in module._updater.states.items()}
    assert loaded == {i: i for i in range(len(names))}
