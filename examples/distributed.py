"""Train on scikit-learn's digits with several ranks: mpiexec -n 2 python examples/distributed.py"""

import argparse
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import mxlite as mx
from mxlite import autograd, gluon, nd
from mxlite.gluon import nn

BATCH_SIZE = 16  # on each rank


def last_saved_epoch(folder: Path | None) -> int:
    """The states are saved last, so an epoch that has them is whole."""
    return max((int(path.stem) for path in folder.glob("*.states")), default=0) if folder else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument(
        "--checkpoints", type=Path, help="a shared folder to save in and resume from"
    )
    args = parser.parse_args()
    store = mx.kv.create("dist_sync")
    mx.random.seed(store.rank)

    digits = load_digits()
    images = (digits.data / 16).astype("float32")
    train_x, test_x, train_y, test_y = train_test_split(images, digits.target, random_state=0)
    # Every rank must take the same number of steps, so the parts are of equal length.
    length = len(train_x) // store.num_workers
    part = slice(store.rank * length, (store.rank + 1) * length)
    dataset = gluon.data.ArrayDataset(train_x[part], train_y[part])
    batches = gluon.data.DataLoader(dataset, BATCH_SIZE, shuffle=True)

    net = nn.HybridSequential()
    net.add(nn.Dense(128, "relu"), nn.Dense(10))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    if done := last_saved_epoch(args.checkpoints):
        net.load_parameters(args.checkpoints / f"{done}.params")
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.005}, kvstore=store)
    if done:
        trainer.load_states(args.checkpoints / f"{done}.states")

    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()
    for epoch in range(done + 1, args.epochs + 1):
        for x, y in batches:
            with autograd.record():
                loss = cross_entropy(net(x), y)
            loss.backward()
            trainer.step(len(x) * store.num_workers)  # the gradients are summed over the ranks
        if store.rank > 0:
            continue
        predicted = net(nd.array(test_x)).argmax(axis=1).asnumpy()
        print(f"epoch {epoch}: test accuracy {(predicted == test_y).mean():.3f}", flush=True)
        if args.checkpoints:
            args.checkpoints.mkdir(parents=True, exist_ok=True)
            net.save_parameters(args.checkpoints / f"{epoch}.params")
            trainer.save_states(args.checkpoints / f"{epoch}.states")


if __name__ == "__main__":
    main()
