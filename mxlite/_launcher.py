"""What a process that mpiexec started must do before it has joined the job, if it ever does."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_SIGKILL = 9
_FORWARDING_SECONDS = 0.5


def job_size() -> int:
    """The number of workers that the launcher of MPICH, Open MPI or MXNet says it has started."""
    names = "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "DMLC_NUM_WORKER"
    return max(int(os.environ.get(name) or 1) for name in names)


def say_last_words(message: str) -> None:
    """A launcher drops the output that it has not passed on by the time that the job is ended."""
    with suppress(OSError, ValueError):  # a stream may be closed
        print(f"mxlite: {message}", file=sys.stderr, flush=True)
        sys.stdout.flush()
    time.sleep(_FORWARDING_SECONDS)


def end_job_on_exception(rank: int | str, end: Callable[[], Any]) -> None:
    """Report an uncaught exception as usual, and then call `end`. It replaces an earlier `end`."""
    report, process = getattr(sys.excepthook, "report", sys.excepthook), os.getpid()

    def hook(*exception: Any) -> None:
        try:
            report(*exception)
            if os.getpid() == process:
                say_last_words(f"rank {rank} failed, which ends the job")
        finally:
            if os.getpid() == process:
                end()

    vars(hook)["report"] = report
    sys.excepthook = hook


def watch_start() -> None:
    """Before MPI has started, MPICH's launcher only notices a rank that dies by a signal."""
    if "MPI_LOCALNRANKS" in os.environ and job_size() > 1:
        rank = os.environ.get("PMI_RANK", "?")
        end_job_on_exception(rank, lambda: os.kill(os.getpid(), _SIGKILL))
