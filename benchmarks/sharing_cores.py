"""The work that processes get done on the same cores, against one that has them to itself."""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from typing import Any

import mxlite as mx
from mxlite import autograd, gluon, nd


def additions() -> Callable[[], Any]:
    x = nd.ones(100_000)  # just enough for two threads, which is the worst case
    return lambda: x + x


def mlp_training() -> Callable[[], Any]:
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(256, "relu"), gluon.nn.Dense(128, "relu"), gluon.nn.Dense(10))
    net.initialize()
    net.hybridize()
    trainer, x = gluon.Trainer(net.collect_params(), "adam"), nd.random.normal(shape=(64, 784))

    def step() -> None:
        with autograd.record():
            loss = net(x) ** 2
        loss.backward()
        trainer.step(len(x))

    return step


def resnet18_prediction() -> Callable[[], Any]:
    net, x = gluon.model_zoo.vision.resnet18_v1(), nd.ones((1, 3, 224, 224))
    net.initialize(mx.init.Constant(0.001))
    net.hybridize()
    return lambda: net(x)


WORKLOADS = additions, mlp_training, resnet18_prediction


def work(start: Any, seconds: float, rates: Any) -> None:
    for position, make in enumerate(WORKLOADS):
        step, count = make(), 0
        for _ in range(3):
            step()
        start.wait()
        began = time.perf_counter()
        while (elapsed := time.perf_counter() - began) < seconds:
            step()
            count += 1
        with rates.get_lock():
            rates[position] += count / elapsed


def total_rates(processes: int, seconds: float) -> list[float]:
    start, rates = multiprocessing.Barrier(processes), multiprocessing.Array("d", len(WORKLOADS))
    workers = [
        multiprocessing.Process(target=work, args=(start, seconds, rates)) for _ in range(processes)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return list(rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1, help="for each workload")
    args = parser.parse_args()
    alone, together = total_rates(1, args.seconds), total_rates(args.processes, args.seconds)
    print(f"{'steps/s':20} {'alone':>9} {'together':>9}  ratio")
    for make, one, all_ in zip(WORKLOADS, alone, together, strict=True):
        print(f"{make.__name__:20} {one:9.0f} {all_:9.0f}  {all_ / one:5.2f}")


if __name__ == "__main__":
    main()
