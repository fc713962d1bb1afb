"""Classify a few digits with the checkpoint that digits_module.py saved.

python examples/predict_checkpoint.py [PREFIX] [EPOCH]
"""

import sys

from sklearn.datasets import load_digits

import mxlite as mx


def main(prefix: str = "digits", epoch: str = "10") -> None:
    module = mx.mod.Module.load(prefix, int(epoch))
    module.bind([("data", (1, 1, 8, 8))], for_training=False)

    digits = load_digits()
    images, labels = digits.images[:5, None] / 16, digits.target[:5]
    # The module takes a batch of any size, on the same weights.
    for label, chances in zip(labels, module.predict(images).asnumpy(), strict=True):
        print(f"{label} is read as {chances.argmax()} with probability {chances.max():.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
