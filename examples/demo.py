"""Train a small convolutional net on handwritten digits, save it, reload it and predict."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from sklearn.datasets import load_digits

import mxlite as mx

TIME_INVOKE = """
import timeit
from mxlite import nd
op, args, invoke = nd.CachedOp("elemwise_add", 2), [nd.ones(16), nd.ones(16)], nd.invoke
print(min(timeit.repeat("invoke(op, args)", number=10_000, globals=globals())) / 10_000)
"""


def network():
    x = mx.sym.var("data")
    for filters in 32, 64:
        x = mx.sym.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=filters, no_bias=True)
        x = mx.sym.Activation(mx.sym.BatchNorm(x, fix_gamma=False), act_type="relu")
    x = mx.sym.Pooling(x, kernel=(2, 2), stride=(2, 2), pool_type="max")
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=10), name="softmax")


def train(images, labels, prefix, epochs):
    module = mx.mod.Module(network())
    module.fit(
        mx.io.NDArrayIter(images, labels, batch_size=32, shuffle=True),
        initializer=mx.init.Xavier(),
        optimizer_params={"learning_rate": 0.02, "momentum": 0.9},
        num_epoch=epochs,
    )
    module.save_checkpoint(prefix, epochs)


def predict(images, prefix, epoch):
    batches = mx.io.NDArrayIter(images, batch_size=100)
    module = mx.mod.Module.load(prefix, epoch, label_names=None)
    module.bind(batches.provide_data, for_training=False)
    return module.predict(batches).asnumpy().argmax(axis=1)


def invoke_seconds(cython):
    """The front end is chosen at import, so each is timed in a process of its own."""
    variables = {"MXNET_ENABLE_CYTHON": str(int(cython)), "MXNET_ENFORCE_CYTHON": "1"}
    command = [sys.executable, "-c", TIME_INVOKE]
    return float(subprocess.check_output(command, env=os.environ | variables))


def main():
    mx.random.seed(0)
    np.random.seed(0)
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype("float32")
    held_out, training = np.split(np.random.permutation(len(images)), [len(images) // 5])

    with tempfile.TemporaryDirectory() as folder:
        prefix, start = os.path.join(folder, "digits"), time.perf_counter()
        train(images[training], digits.target[training], prefix, epochs=8)
        print(f"trained on {len(training)} digits in {time.perf_counter() - start:.1f} s")
        guesses = predict(images[held_out], prefix, epoch=8)

    print(f"held-out accuracy: {np.mean(guesses == digits.target[held_out]):.1%}")
    print(f"instruction set: {mx.runtime.isa()}, on {mx.runtime.num_threads()} threads")
    for name in "cython", "ctypes":
        print(f"one invoke under {name}: {invoke_seconds(name == 'cython') * 1e9:.0f} ns")


if __name__ == "__main__":
    main()
