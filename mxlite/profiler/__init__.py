"""Where the time goes: a table by operator, and a trace for Perfetto or chrome://tracing."""

from __future__ import annotations

import atexit
import os
from typing import Any

from ..base import MXAssertionError, MXValueError, UnsupportedError
from . import _session
from ._annotations import Counter, Domain, Event, Frame, Marker, Task, scope
from ._session import Config


def _check_process(profile_process: str) -> None:
    if profile_process == "server":
        raise UnsupportedError("there is no parameter server to profile")
    if profile_process != "worker":
        raise MXValueError(f"profile_process must be 'worker', not {profile_process!r}")


def set_config(*, profile_process: str = "worker", **kwargs: Any) -> None:
    """Choose what is taken down, and where it goes. A setting left out returns to its default.

    `profile_imperative`, `profile_symbolic`, `profile_api` and `profile_memory` stand for calls,
    steps of graphs, whole graphs and backward passes, and memory; `profile_all` is all of them.
    The trace goes to `filename`, every `dump_period` seconds if `continuous_dump` is on.
    `aggregate_stats` keeps the figures for `dumps`.
    """
    _check_process(profile_process)
    _session.current.configure(Config.parse(kwargs))


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """Start with "run", and end with "stop"."""
    _check_process(profile_process)
    if state not in ("run", "stop"):
        raise MXValueError(f"the profiler's state must be 'run' or 'stop', not {state!r}")
    _session.current.start() if state == "run" else _session.current.stop()


def pause(profile_process: str = "worker") -> None:
    """Leave out what happens until `resume`."""
    _check_process(profile_process)
    _session.current.set_paused(True)


def resume(profile_process: str = "worker") -> None:
    _check_process(profile_process)
    _session.current.set_paused(False)


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Bring the trace file up to date. If `finished`, stop; the next run then starts it afresh."""
    _check_process(profile_process)
    _session.current.dump(finished)


def dumps(
    reset: bool = False,
    format: str = "table",
    sort_by: str = "total",
    ascending: bool = False,
    *,
    detailed: bool = False,
) -> str:
    """The count and the times of each operator, as a "table" or as "json".

    It is empty unless `aggregate_stats` is on. `sort_by` is "total", "avg", "min", "max" or
    "count". With `detailed`, each node of a graph and each set of input shapes has its own row.
    """
    for name, value, choices in (
        ("reset", reset, (False, True)),
        ("format", format, ("table", "json")),
        ("sort_by", sort_by, ("total", "avg", "min", "max", "count")),
        ("ascending", ascending, (False, True)),
    ):
        if value not in choices:
            raise MXAssertionError(f"{name} must be one of {choices}, not {value!r}")
    statistics = _session.current.read_statistics(reset)
    if statistics is None:
        return ""
    report = statistics.report(sort_by, ascending, detailed)
    return report.as_table() if format == "table" else report.as_json()


def profiler_set_config(mode: str = "symbolic", filename: str = "profile.json") -> None:
    """The older `set_config`: `mode` is "symbolic" or "all"."""
    if mode not in ("symbolic", "all"):
        raise MXValueError(f"mode must be 'symbolic' or 'all', not {mode!r}")
    set_config(profile_imperative=mode == "all", filename=filename)


def profiler_set_state(state: str = "stop") -> None:
    """The older `set_state`."""
    set_state(state)


def dump_profile() -> None:
    """The older `dump`."""
    dump(True)


atexit.register(lambda: _session.current.close())
if os.environ.get("MXNET_PROFILER_AUTOSTART") == "1":
    set_config(profile_imperative=os.environ.get("MXNET_PROFILER_MODE") != "0")
    set_state("run")
