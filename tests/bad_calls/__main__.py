"""Makes numbered bad calls, and lists those that crash, hang or break a rule.

The number alone determines a call. To look into one: --first NUMBER --calls 1 --here
"""

import argparse
import ctypes
import mmap
import os
import random
import resource
import signal
import sys
import traceback
import warnings
from pathlib import Path

from operator_table import ROWS

import mxlite as mx

from . import calls, routes

M_ARENA_MAX = -8
SPARE_MEMORY = 64 << 20  # so that huge results are refused, not computed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--calls", type=int, default=10_000)
parser.add_argument("--first", type=int, default=0)
parser.add_argument("--op", nargs="+", default=ROWS, help="skip the calls to other operators")
parser.add_argument("--seconds", type=float, default=10, help="of CPU time, that count as a hang")
parser.add_argument("--here", action="store_true", help="stay in this process, for a debugger")
options = parser.parse_args()

TURNS = [name for name in sorted(ROWS) for _ in range(calls.weight(name))]
random.Random(0).shuffle(TURNS)


def numbered(number):
    rng = random.Random(number)
    call = calls.draw(TURNS[number % len(TURNS)], rng)
    (route,) = rng.choices(list(routes.ROUTES), list(routes.ROUTES.values()))
    return call, route, rng.getrandbits(31)


def report(number, fault):
    call, route, _ = numbered(number)
    print(f"{number}: {fault}: {route.__name__} {call}", flush=True)


def limit_memory():
    # A thread that starts late would take the spare memory for a malloc arena of its own.
    ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    mx.nd.ones(1 << 20).sum()  # starts the threads, whose stacks take address space too
    used = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_MEMORY, resource.RLIM_INFINITY))


# Shared with the worker, so that it outlasts a crash.
progress = memoryview(mmap.mmap(-1, 32)).cast("q")
NUMBER, RESULTS, ERRORS, FAULTS = range(4)


def work():
    limit_memory()
    while (number := progress[NUMBER]) < options.first + options.calls:
        signal.setitimer(signal.ITIMER_PROF, options.seconds)
        try:
            if TURNS[number % len(TURNS)] in options.op:
                progress[RESULTS if routes.make(*numbered(number)) else ERRORS] += 1
        except Exception as error:
            progress[FAULTS] += 1
            report(number, traceback.format_exc() if options.here else repr(error))
        mx.cpu().empty_cache()  # or idle blocks could leave NumPy no room under the limit
        progress[NUMBER] += 1


def supervise():
    while progress[NUMBER] < options.first + options.calls:
        if not (worker := os.fork()):
            work()
            os._exit(0)
        if code := os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]):
            progress[FAULTS] += 1
            report(progress[NUMBER], "hang" if code == -signal.SIGPROF else f"crash {code}")
            progress[NUMBER] += 1


warnings.simplefilter("ignore")
progress[NUMBER] = options.first
work() if options.here else supervise()
print(f"{progress[RESULTS]} results, {progress[ERRORS]} errors, {progress[FAULTS]} faults")
sys.exit(progress[FAULTS] > 0)
