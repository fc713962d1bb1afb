"""Memory stays flat, and comes back. MXLITE_TEST_SCALE=100 makes every run that much longer."""

import gc
import os
import weakref

import numpy as np
import pytest
from processes import resident_megabytes

import mxlite as mx
from mxlite import autograd, gluon, nd
from mxlite.gluon import nn

SCALE = int(os.environ.get("MXLITE_TEST_SCALE", "1"))


@pytest.fixture(autouse=True)
def without_the_cycle_collector():
    """It counts objects and not their bytes, so it may run too late for arrays."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def growth(step, count):
    """In megabytes, over `count` steps that follow a third as many."""
    count *= SCALE
    for i in range(count // 3):
        step(i)
    before = resident_megabytes()
    for i in range(count // 3, count // 3 + count):
        step(i)
    return resident_megabytes() - before


def test_small_calls_with_ever_new_scalars():
    a, b, index = nd.ones((4, 4)), nd.ones((4, 4)), nd.array([1, 2])

    def ten_calls(i):
        c = (a + b) * (i + 0.5)
        c += 1
        c[i % 4] = i
        nd.clip(c, 0, i).sum(axis=1).reshape(2, 2).asnumpy()
        return nd.full((2,), i), c[index]

    assert growth(ten_calls, 10_000) < 0.5


def test_errors_and_abandoned_tapes():
    x = nd.ones((20, 20))
    x.attach_grad()

    def step(i):
        with autograd.record():
            y = nd.tanh(x * x)
        try:
            y.reshape(401 + i)
        except mx.MXNetError:
            return

    assert growth(step, 3000) < 0.5


def network():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(8, 3), nn.BatchNorm(), nn.Activation("relu"), nn.GlobalAvgPool2D())
    net.add(nn.Dense(100), nn.Dropout(0.5), nn.Dense(3))
    net.initialize()
    return net


def training_step(net):
    schedule = mx.lr_scheduler.PolyScheduler(10**7, 0.01)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"lr_scheduler": schedule})

    def step(shape):
        with autograd.record():
            loss = net(nd.random.normal(shape=shape)) ** 2
        loss.backward()
        trainer.step(shape[0])

    return step


def module_step():
    net = network()
    module = mx.mod.Module(mx.sym.SoftmaxOutput(net(mx.sym.var("data")), name="softmax"))
    module.bind([("data", (1, 3, 8, 8))], [("softmax_label", (1,))])
    module.init_params()
    module.init_optimizer(optimizer="adam")
    metric = mx.metric.Accuracy()

    def step(shape):
        batch = mx.io.DataBatch([nd.random.normal(shape=shape)], [nd.zeros(shape[0])])
        module.forward_backward(batch)
        module.update()
        module.update_metric(metric, batch.label)

    return step


def hybridized():
    net = network()
    net.hybridize()
    return net


STEPS = {
    "imperative": lambda: training_step(network()),
    "hybridized": lambda: training_step(hybridized()),
    "module": module_step,
}


@pytest.mark.parametrize("kind", STEPS)
def test_training(kind):
    step = STEPS[kind]()
    assert growth(lambda _: step((4, 3, 8, 8)), 300) < 1


@pytest.mark.parametrize("kind", [*STEPS, "prediction"])
def test_ever_new_shapes(kind):
    net = hybridized()
    step = STEPS[kind]() if kind in STEPS else lambda shape: net(nd.ones(shape))
    shapes = np.random.default_rng(0).integers([1, 3, 4, 4], [9, 4, 32, 32], (400 * SCALE, 4))
    assert growth(lambda i: step(tuple(shapes[i].tolist())), 300) < 8


def test_symbols_and_executors_that_are_made_and_dropped():
    def step(i):
        graph = mx.sym.FullyConnected(mx.sym.var(f"x{i}") * i, num_hidden=4)
        executor = mx.sym.load_json(graph.tojson()).simple_bind(mx.cpu(), **{f"x{i}": (2, 3)})
        executor.forward(is_train=True)
        executor.backward(nd.ones((2, 4)))

    assert growth(step, 300) < 0.5


def trained_block(is_hybrid):
    net = nn.HybridSequential()
    net.add(nn.Dense(1500, "relu"), nn.Dense(1500))
    net.initialize("ones")
    net.hybridize(is_hybrid)
    step = training_step(net)
    step((2, 1500))
    for _ in range(3):  # so that its packed weights are kept
        net(nd.ones((8, 1500)))
    return net, step


def trained_module():
    graph = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3000)
    module = mx.mod.Module(mx.sym.SoftmaxOutput(graph, name="softmax"))
    data = mx.io.NDArrayIter(np.ones((4, 1500)), np.zeros(4), 2)
    module.fit(data, data, optimizer="adam", num_epoch=1, batch_end_callback=lambda _: None)
    return module, data


@pytest.mark.parametrize(
    "make", [lambda: trained_block(False), lambda: trained_block(True), trained_module]
)
def test_dropping_a_model_frees_it(make):
    mx.cpu().empty_cache()
    before = resident_megabytes()
    model, trainer = make()
    assert resident_megabytes() - before > 60
    reference = weakref.ref(model)
    del model, trainer
    mx.cpu().empty_cache()
    assert reference() is None and resident_megabytes() - before < 8
