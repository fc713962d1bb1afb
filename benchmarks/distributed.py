"""Throughput of ResNet-18 training on single-threaded ranks of this machine, against one process.

Every rank has a batch of its own, of the same size as the one process has.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import mxlite as mx
from mxlite import autograd, gluon, nd

WARM_UP_STEPS = 2


def train(args: argparse.Namespace) -> None:
    """What a rank runs. Rank 0 prints the median seconds of a whole step, and of `Trainer.step`."""
    store = mx.kv.create(args.kvstore)
    mx.random.seed(store.rank)
    net = gluon.model_zoo.vision.resnet18_v1()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    settings = {"learning_rate": 0.01, "momentum": 0.9}
    trainer = gluon.Trainer(net.collect_params(), "sgd", settings, store)
    images = nd.random.normal(shape=(args.batch, 3, args.size, args.size))
    labels = nd.random.randint(0, 1000, args.batch).astype("float32")
    cross_entropy, losses, times = gluon.loss.SoftmaxCrossEntropyLoss(), [], []
    for _ in range(WARM_UP_STEPS + args.steps):
        start = time.perf_counter()
        with autograd.record():
            loss = cross_entropy(net(images), labels)
        loss.backward()
        middle = time.perf_counter()
        trainer.step(args.batch * store.num_workers)
        times.append((time.perf_counter() - start, time.perf_counter() - middle))
        losses.append(loss.mean().asscalar())

    if not losses[-1] < losses[0]:
        raise RuntimeError(f"the loss did not fall: {losses}")
    for key, param in enumerate(net.collect_params(".*weight").values()):
        first = nd.zeros_like(param.data())
        store.broadcast(key, param.data(), first)
        np.testing.assert_array_equal(param.data().asnumpy(), first.asnumpy())
    if store.rank == 0:
        print(json.dumps(np.median(times[WARM_UP_STEPS:], axis=0).tolist()))


def measure(ranks: int, mpiexec: str) -> list[float]:
    command = [sys.executable, __file__, *sys.argv[1:], "--kvstore"]
    launcher = [mpiexec, "-n", str(ranks)]
    command = [*command, "local"] if ranks == 1 else [*launcher, *command, "dist_sync"]
    return json.loads(subprocess.check_output(command, env={**os.environ, "OMP_NUM_THREADS": "1"}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--batch", type=int, default=16, help="images on each rank")
    parser.add_argument("--size", type=int, default=96, help="the side of an image")
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--rounds", type=int, default=9, help="the two are timed in turn")
    parser.add_argument("--mpiexec", default=str(Path(sys.executable).with_name("mpiexec")))
    parser.add_argument("--kvstore", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.kvstore:
        return train(args)

    rounds = [[measure(n, args.mpiexec) for n in (1, args.ranks)] for _ in range(args.rounds)]
    throughputs = []
    print("ranks  images/s  step, ms  of which Trainer.step")
    for ranks, results in zip((1, args.ranks), zip(*rounds, strict=True), strict=True):
        step, update = map(statistics.median, zip(*results, strict=True))
        throughputs.append(ranks * args.batch / step)
        print(f"{ranks:5}  {throughputs[-1]:8.1f}  {step * 1e3:8.1f}  {update * 1e3:21.1f}")
    print(
        f"{args.ranks} ranks have {throughputs[1] / throughputs[0]:.2f} times the throughput of 1"
    )


if __name__ == "__main__":
    main()
