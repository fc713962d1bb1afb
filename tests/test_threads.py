"""Threads that share arrays and networks. `make sanitize-threads` runs these too."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import autograd, gluon, nd
from mxlite.gluon import nn

LARGE = 40_000


def together(*tasks):
    start = threading.Barrier(len(tasks))

    def run(task):
        start.wait()
        return task()

    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(run, tasks))


def repeat(count, task):
    return lambda: [task() for _ in range(count)]


def convolutional():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(16, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D())
    net.add(nn.Conv2D(16, 3), nn.PReLU(), nn.Dense(10))
    return net, (3, 16, 16)


def recurrent():
    net = nn.HybridSequential()
    net.add(gluon.rnn.LSTM(32, layout="NTC"), nn.LayerNorm(), nn.Dense(10))
    return net, (6, 40)


@pytest.mark.parametrize("make", [convolutional, recurrent])
@pytest.mark.parametrize("differentiates", [False, True])
def test_eight_threads_share_a_hybridized_network(make, differentiates):
    mx.random.seed(0)
    net, shape = make()
    net.initialize(mx.init.Xavier())
    net.hybridize()

    def answer(x):
        if not differentiates:
            return net(x).asnumpy()
        x = x.detach()
        x.attach_grad()
        with autograd.record(train_mode=False):
            y = net(x)
        return autograd.grad(y, [x], train_mode=False)[0].asnumpy()

    batches = [nd.random.normal(shape=(size, *shape)) for size in (1, 2, 3, 5, 8, 13, 21, 34)]
    results = together(*[repeat(5, lambda x=x: answer(x)) for x in batches])
    for x, found in zip(batches, results, strict=True):
        assert_array_equal(found, [answer(x)] * 5)


def test_threads_train_networks_of_their_own():
    def trained():
        net = nn.Dense(200, in_units=200)
        net.initialize(mx.init.Constant(0.01))
        net.hybridize()
        trainer = gluon.Trainer(net.collect_params(), "adam")
        for _ in range(5):
            with autograd.record():
                loss = net(data) ** 2
            loss.backward()
            trainer.step(1)
        return net.weight.data().asnumpy()

    data = nd.sin(nd.arange(2000)).reshape(10, 200)
    assert_array_equal(together(*[trained] * 4), [trained()] * 4)


def test_updates_of_every_kind_and_size_all_count():
    total, ones, shared = nd.zeros(LARGE), nd.ones(LARGE), nd.zeros(LARGE)
    autograd.mark_variables(shared, total, "add")
    sgd, ends = mx.optimizer.SGD(learning_rate=1), (total[:8], total[8:])

    def accumulate():
        with autograd.record():
            y = shared * 1
        y.backward()

    updates = (
        lambda: total.__iadd__(1),
        lambda: [end.__iadd__(1) for end in ends],
        lambda: nd.add_n(total, ones, out=total),
        lambda: nd.sgd_update(total, ones, lr=-1, out=total),
        lambda: sgd.update(0, total, -ones, None),
        accumulate,
    )
    together(*[repeat(100, update) for update in updates])
    assert_array_equal(total.asnumpy(), 100 * len(updates))


def test_a_call_never_sees_half_of_a_write():
    x, picks = nd.zeros((160, 250)), nd.array([0, 159])
    add, look = nd.CachedOp(mx.sym.var("x") + 0), nd.ones((1, 250))
    readers = (
        lambda: x,
        lambda: x[::159, 0],
        lambda: x + 1,
        lambda: add(x),
        lambda: nd.take(x, picks),
        lambda: nd.FullyConnected(look, x, no_bias=True, num_hidden=160),
    )
    writers = lambda: x.__iadd__(1) is None, lambda: x.__setitem__(..., 3)
    tasks = [lambda read=read: np.ptp(read().asnumpy()) for read in readers]
    assert not np.any(together(*[repeat(50, task) for task in (*tasks, *writers)]))


def test_a_graph_with_states_never_sees_half_of_a_short_write():
    small, name = nd.ones(15_000), mx.sym.var("small")
    outputs = [name.max() - name.min(), mx.sym.BatchNorm(mx.sym.var("x"))]
    graph = nd.CachedOp(mx.sym.Group(outputs))
    inputs = [small, nd.ones((LARGE // 4, 4)), *[nd.ones(4) for _ in range(4)]]
    is_done = threading.Event()

    def read():
        try:
            with autograd.train_mode():
                return [graph(*inputs)[0].asscalar() for _ in range(500)]
        finally:
            is_done.set()

    def write():
        while not is_done.is_set():
            nd.sin(small, out=small)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        assert not any(together(read, write)[0])
    finally:
        sys.setswitchinterval(interval)


def test_backward_uses_what_forward_saw_while_another_thread_writes():
    x, weight = nd.ones(LARGE), nd.ones(LARGE)

    def error():
        own = x.detach()
        own.attach_grad()
        with autograd.record():
            y = own * weight
        y.backward()
        return nd.abs(own.grad - y).max().asscalar()

    errors, _ = together(repeat(50, error), repeat(200, lambda: weight.__iadd__(1)))
    assert not any(errors)


def test_training_passes_all_move_the_running_statistics():
    def running_mean(run):
        net = nn.BatchNorm(momentum=0.99, in_channels=5000)
        net.initialize()
        net.hybridize()

        def forward():
            with autograd.train_mode():
                net(nd.ones((4, 5000)))

        run(*[repeat(20, forward)] * 4)
        return net.running_mean.data().asnumpy()

    assert_array_equal(running_mean(together), running_mean(lambda *tasks: [t() for t in tasks]))


def test_a_file_never_holds_half_of_a_write(tmp_path):
    x = nd.zeros(LARGE)

    def spread():
        nd.save(tmp_path / "x", x)
        return np.ptp(nd.load(tmp_path / "x")[0].asnumpy())

    spreads, _ = together(repeat(20, spread), repeat(300, lambda: x.__iadd__(1)))
    assert not any(spreads)


def test_a_custom_operator_may_wait_for_a_thread_that_writes_its_input():
    x = nd.zeros(LARGE)

    class Waiting(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            together(lambda: x.__iadd__(1))
            self.assign(out_data[0], req[0], in_data[0])

    @mx.operator.register("waits_for_a_writer")
    class WaitingProp(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            return Waiting()

    graph = nd.CachedOp(mx.sym.Custom(mx.sym.var("x"), op_type="waits_for_a_writer") * 2)
    assert_array_equal(graph(x).asnumpy(), 2)


def lets_another_thread_run(call, attempts):
    """Python is kept from switching threads, so the other runs only if the call lets it."""
    woken, has_run = threading.Event(), []
    other = threading.Thread(target=lambda: has_run.append(woken.wait()))
    interval = sys.getswitchinterval()
    call()  # a first call may import modules
    sys.setswitchinterval(1000)
    try:
        other.start()
        woken.set()
        deadline = time.monotonic() + 30
        for _ in attempts:
            if has_run or time.monotonic() > deadline:
                break
            call()
        return bool(has_run)
    finally:
        sys.setswitchinterval(interval)
        other.join()


def calls_on(shape):
    x, y, values = nd.ones(shape), nd.ones(shape), np.ones(shape, np.float32)
    graph, updater = (
        nd.CachedOp(mx.sym.exp(mx.sym.var("x"))),
        mx.optimizer.get_updater(mx.optimizer.Adam()),
    )
    y.attach_grad()
    with autograd.record():
        z = nd.tanh(y)
    return {
        "operator": lambda: nd.dot(x, x),
        "graph": lambda: graph(x),
        "in place": lambda: x.__imul__(1),
        "out": lambda: nd.sgd_update(x, y, lr=0, out=x),
        "optimizer": lambda: updater(0, y, x),
        "backward": lambda: z.backward(retain_graph=True),
        "assignment": lambda: x.__setitem__(..., y),
        "filling": lambda: x.__setitem__(..., 1),
        "strided copy": lambda: x[:, ::2],
        "to NumPy": x.asnumpy,
        "from NumPy": lambda: nd.array(values),
    }


@pytest.mark.parametrize("name", calls_on((1, 1)))
def test_large_calls_release_the_gil(name):
    assert lets_another_thread_run(calls_on((400, 400))[name], iter(int, 1))


@pytest.mark.parametrize("name", ["operator", "graph", "in place", "assignment"])
def test_small_calls_keep_it(name):
    assert not lets_another_thread_run(calls_on((4, 4))[name], range(1000))
