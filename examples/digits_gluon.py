"""Train a small convolutional network on scikit-learn's 8x8 digits, with Gluon."""

import argparse

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import mxlite as mx
from mxlite import autograd, gluon, nd
from mxlite.gluon import nn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--export", metavar="PREFIX", help="where to save the trained network")
    args = parser.parse_args()
    mx.random.seed(0)

    digits = load_digits()
    images = (digits.images[:, None] / 16).astype("float32")
    train_x, test_x, train_y, test_y = train_test_split(images, digits.target, random_state=0)
    batches = gluon.data.DataLoader(gluon.data.ArrayDataset(train_x, train_y), 32, shuffle=True)

    net = nn.HybridSequential()
    net.add(nn.Conv2D(16, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D())
    net.add(nn.Dense(64, "relu"), nn.Dense(10))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.005})

    for epoch in range(1, args.epochs + 1):
        for x, y in batches:
            with autograd.record():
                loss = cross_entropy(net(x), y)
            loss.backward()
            trainer.step(len(x))
        predicted = net(nd.array(test_x)).argmax(axis=1).asnumpy()
        print(f"epoch {epoch}: test accuracy {(predicted == test_y).mean():.3f}")

    if args.export:
        net.export(args.export)


if __name__ == "__main__":
    main()
