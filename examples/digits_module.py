"""Train a small network on scikit-learn's handwritten digits with Module.fit.

python examples/digits_module.py [PREFIX]    saves PREFIX-symbol.json and PREFIX-0010.params
"""

import logging
import sys

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import mxlite as mx

EPOCHS, BATCH_SIZE = 10, 32


def network() -> mx.sym.Symbol:
    x = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), pad=(1, 1), num_filter=16)
    x = mx.sym.relu(mx.sym.BatchNorm(x, fix_gamma=False))
    x = mx.sym.Pooling(x, kernel=(2, 2), stride=(2, 2), pool_type="max")
    x = mx.sym.relu(mx.sym.FullyConnected(x, num_hidden=64))
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=10), name="softmax")


def main(prefix: str = "digits") -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    mx.random.seed(0)
    digits = load_digits()
    images, held_images, labels, held_labels = train_test_split(
        digits.images[:, None] / 16, digits.target, test_size=12 * BATCH_SIZE, random_state=0
    )
    held_out = mx.io.NDArrayIter(held_images, held_labels, BATCH_SIZE)

    module = mx.mod.Module(network())
    module.fit(
        mx.io.NDArrayIter(images, labels, BATCH_SIZE, shuffle=True),
        eval_data=held_out,
        initializer=mx.init.Xavier(),
        optimizer="adam",
        optimizer_params={"learning_rate": 0.002},
        epoch_end_callback=mx.callback.do_checkpoint(prefix, period=EPOCHS),
        num_epoch=EPOCHS,
    )
    print(f"held-out accuracy: {dict(module.score(held_out, 'acc'))['accuracy']:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
