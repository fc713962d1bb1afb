"""Forking, spawning, interrupting and exiting."""

import signal
import subprocess
import sys

import pytest
from processes import environment, run_python

CHILDREN = """
import multiprocessing, sys, threading
import mxlite as mx
from mxlite import nd

shared = nd.zeros((300, 300))

def work(x):
    shared[:] = 2
    return nd.dot(x, shared), mx.runtime.num_threads()

def keep_busy(stop):
    own = nd.ones((300, 300))
    while not stop.is_set():
        shared.__iadd__(nd.dot(own, own))

if __name__ == "__main__":
    stop, x = threading.Event(), nd.ones((300, 300))
    busy = [threading.Thread(target=keep_busy, args=(stop,)) for _ in range(2)]
    for thread in busy:
        thread.start()
    try:
        for _ in range(int(sys.argv[2])):
            work(x)
            with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
                y, threads = pool.apply(work, (x,))
            assert (y.asnumpy() == 600).all() and threads == 2
    finally:
        stop.set()
"""


@pytest.mark.parametrize(("method", "count"), [("fork", 10), ("spawn", 1), ("forkserver", 1)])
def test_children_work_while_threads_are_busy(tmp_path, method, count):
    (script := tmp_path / "children.py").write_text(CHILDREN)
    assert run_python(
        "-Wignore::DeprecationWarning", script, method, count, OMP_NUM_THREADS="2"
    ) == (0, "")


def test_the_process_exits_while_daemon_threads_are_in_calls():
    program = """
import threading, time
from mxlite import nd
x = nd.ones((300, 300))
def keep_busy():
    while True:
        x.__imul__(1), nd.dot(x, x), x[0, :2] + 1
for _ in range(4):
    threading.Thread(target=keep_busy, daemon=True).start()
time.sleep(0.1)
"""
    assert run_python("-c", program) == (0, "")


def test_the_process_exits_while_daemon_threads_are_in_custom_gradients():
    program = """
import threading, time
from mxlite import autograd, nd
class Double(autograd.Function):
    def forward(self, x):
        return x * 2
    def backward(self, head):
        time.sleep(0.001)
        return head * 2
def keep_busy(started):
    x = nd.ones((300, 300))
    x.attach_grad()
    while True:
        with autograd.record():
            y = Double()(x)
        y.backward()
        started.set()
class Lingering:  # gives the threads time to be ended
    def __del__(self, sleep=time.sleep):
        sleep(0.1)
time.lingering = Lingering()
for _ in range(4):
    threading.Thread(target=keep_busy, args=(started := threading.Event(),), daemon=True).start()
    started.wait()
"""
    assert run_python("-c", program) == (0, "")


TRAINING = """
import signal
import numpy as np
import mxlite as mx
from mxlite import autograd, gluon

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
data, labels = np.ones((256, 200), np.float32), np.zeros(256, np.float32)
net = gluon.nn.Dense(200)
net.initialize()
net.hybridize()

def with_gluon(steps, workers=0):
    loader = gluon.data.DataLoader(data, 64, num_workers=workers)
    trainer = gluon.Trainer(net.collect_params(), "adam")
    for step in range(steps):
        for x in loader:
            with autograd.record():
                y = net(x)
            y.backward()
            trainer.step(64)
            announce()

def with_module(steps):
    module = mx.mod.Module(mx.sym.SoftmaxOutput(net(mx.sym.var("data")), name="softmax"))
    batches = mx.io.NDArrayIter(data, labels, 64)
    module.fit(batches, num_epoch=steps, batch_end_callback=announce)

def announce(*_, said=[]):
    if not said:
        said.append(True)
        print("training", flush=True)

try:
    {train}(10**9{options})
except KeyboardInterrupt:
    {train}(1{options})
    print("stopped")
"""


@pytest.mark.parametrize(
    ("train", "options"), [("with_gluon", ""), ("with_gluon", ", 2"), ("with_module", "")]
)
def test_an_interrupt_stops_training_and_leaves_it_usable(train, options):
    command = [sys.executable, "-c", TRAINING.format(train=train, options=options)]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "training\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "stopped\n"
        finally:
            child.kill()


INTERRUPTS = """
import random, signal
import mxlite as mx

class Doubling(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] * 2)

@mx.operator.register("doubling")
class DoublingProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        return Doubling()

def interrupt(*_):
    sent.append(True)
    raise KeyboardInterrupt

x, data = mx.nd.ones((100, 100)), mx.sym.var("x")
graph = mx.nd.CachedOp(mx.sym.Custom(mx.sym.dot(data, data), op_type="doubling"))
step = lambda: {step}
step()
signal.signal(signal.SIGALRM, interrupt)
random.seed(0)
for _ in range(300):
    sent = []
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 5e-4))
        while not sent:
            step()
    except KeyboardInterrupt:
        continue
    print("lost")
"""


@pytest.mark.parametrize("step", ["(x[0], mx.nd.CachedOp('relu', 1), data + 1)", "graph(x)"])
def test_no_interrupt_is_lost(step):
    """Python only prints an exception that leaves a destructor, or a callback from C."""
    assert run_python("-c", INTERRUPTS.format(step=step)) == (0, "")
