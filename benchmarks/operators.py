"""Times every row of the operator table, small and large, forward and backward, beside MXNet.

    python benchmarks/operators.py MXNET_PYTHON [OPERATOR ...]

MXNET_PYTHON is an interpreter that can import MXNet 1.9.1. The exit status is 1 if mxlite is slower
anywhere.
"""

import argparse
import importlib
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

from operator_table import ROWS  # noqa: E402
from operator_table.row import function  # noqa: E402


def best_seconds(step, wait, budget):
    """The best of several batches, each long enough to drown the clock's own cost."""

    def batch(calls):
        start = time.perf_counter()
        for _ in range(calls):
            step()
        wait()
        return (time.perf_counter() - start) / calls

    batch(2)
    calls = max(1, int(budget / 5 / batch(1)))
    return min(batch(calls) for _ in range(5))


def steps(mx, row, case):
    operator = function(mx.nd, row.name)
    inputs = [mx.nd.array(x, dtype=x.dtype) for x in case.draw(row.dtypes[0])]
    variables = [x for x, spec in zip(inputs, case.inputs, strict=True) if spec.is_data]

    def forward():
        return operator(*inputs, **case.attrs)

    def backward():
        with mx.autograd.record(case.train):
            outputs = forward()
        mx.autograd.backward(outputs, train_mode=case.train)

    with mx.autograd.pause(case.train):
        yield "forward", forward
    if variables and not row.no_gradient:
        for x in variables:
            x.attach_grad()
        yield "backward", backward


def measure(module, names, budget):
    """Print a line for each timing, and "next" before each operator."""
    mx = importlib.import_module(module)
    for name in names:
        print("next", flush=True)
        signal.alarm(15)  # MXNet hangs on some calls
        for size, case in ("small", ROWS[name].cases[0]), ("large", ROWS[name].large):
            try:
                for direction, step in steps(mx, ROWS[name], case) if case else ():
                    seconds = best_seconds(step, mx.nd.waitall, budget)
                    print(json.dumps([f"{name} {size} {direction}", seconds]), flush=True)
            except Exception as error:
                lacks_gradient = "has no gradient" in str(error)
                if module == "mxlite" and not lacks_gradient:
                    raise


def collect(python, module, names, budget):
    """MXNet's process ends on some calls; the run then goes on with the next operator."""
    times, environment = {}, {**os.environ, "OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)))}
    if module == "mxnet":
        environment["MXNET_ENFORCE_CYTHON"] = "0"
    while names:
        command = [python, __file__, python, "--worker", module, "--seconds", str(budget), *names]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        lines = done.stdout.splitlines()
        if done.returncode and (module == "mxlite" or "next" not in lines):
            sys.exit(done.stderr)
        times.update(json.loads(line) for line in lines if line.startswith('["'))
        names = names[lines.count("next") :]
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mxnet_python")
    parser.add_argument("operators", nargs="*", default=list(ROWS))
    parser.add_argument("--seconds", type=float, default=0.03, help="for each timing")
    parser.add_argument("--rounds", type=int, default=4, help="the best of each library counts")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()
    if args.worker:
        return measure(args.worker, args.operators, args.seconds)
    ours, theirs, names = {}, {}, args.operators
    for _ in range(args.rounds):  # a close result may be noise, so those are timed again
        for times, python, module in (
            (ours, sys.executable, "mxlite"),
            (theirs, args.mxnet_python, "mxnet"),
        ):
            for key, seconds in collect(python, module, names, args.seconds).items():
                times[key] = min(seconds, times.get(key, seconds))
        ratios = {key: theirs[key] / ours[key] for key in ours if key in theirs}
        names = sorted({key.split()[0] for key, ratio in ratios.items() if ratio < 1.2})
    print(f"{'microseconds':56}{'mxlite':>10}{'MXNet':>12}  speed-up")
    for key in sorted(ratios, key=ratios.get, reverse=True):
        print(f"{key:56}{ours[key] * 1e6:10.1f}{theirs[key] * 1e6:12.1f}{ratios[key]:9.2f}x")
    slower = sum(ratio < 1 for ratio in ratios.values())
    print(
        f"{len(ratios)} timings, geometric mean {statistics.geometric_mean(ratios.values()):.1f}x, "
        f"{slower} slower; MXNet could not run {len(ours) - len(ratios)} more"
    )
    return int(slower > 0)


if __name__ == "__main__":
    sys.exit(main())
