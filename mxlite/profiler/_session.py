"""The profiler's state, and the way of its events from the library to the trace and the table."""

from __future__ import annotations

import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from .. import operator
from .._library import lib, new_handle, read_json
from ..base import MXNetError, MXValueError
from ._statistics import Statistics
from ._trace import Trace

_WATCH_CALLS, _WATCH_MEMORY = 1, 2
_CUSTOM = ("Custom", "_backward_Custom")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
MEMORY = "Device Storage", "Memory: cpu/0"


class Config(NamedTuple):
    profile_all: bool = False
    profile_symbolic: bool = True
    profile_imperative: bool = True
    profile_memory: bool = True
    profile_api: bool = True
    filename: str = "profile.json"
    continuous_dump: bool = True
    dump_period: float = 1.0
    aggregate_stats: bool = False

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Config:
        settings = dict(cls._field_defaults)
        for key, value in given.items():
            if key not in settings:
                raise MXValueError(f"the profiler has no setting {key!r}: {', '.join(settings)}")
            try:
                if key == "filename":
                    settings[key] = os.fsdecode(value)
                elif key == "dump_period":
                    settings[key] = float(value)
                else:
                    settings[key] = _FLAGS[str(value).lower()]
            except (KeyError, TypeError, ValueError):
                raise MXValueError(f"the profiler's {key} cannot be {value!r}") from None
        if not 0 < settings["dump_period"] <= threading.TIMEOUT_MAX:
            raise MXValueError(f"dump_period must be positive, not {settings['dump_period']}")
        if settings["profile_all"]:
            settings |= {key: True for key in settings if key.startswith("profile_")}
        return cls(**settings)

    def shows(self, kind: str) -> bool:
        """Whether it asks for this kind of the library's calls."""
        return {
            "call": self.profile_imperative,
            "step": self.profile_symbolic,
            "gradient": self.profile_imperative or self.profile_symbolic,
            "whole": self.profile_api,
        }[kind]


class Session:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.config = Config()
        self.trace = Trace(self.config.filename)
        self.statistics = Statistics()
        self.is_active = False  # running, and not paused
        self._is_running = self._has_run = False
        self._stopped = threading.Event()
        # For each thread: when each CustomOp began, and the time of the calls that it has made.
        self._custom_names: dict[int, deque[tuple[int, str]]] = defaultdict(deque)
        self._custom_calls: dict[int, int] = defaultdict(int)

    def configure(self, config: Config) -> None:
        with self.lock:
            was_running, was_active = self._is_running, self.is_active
            self.stop()
            self.config = config
            self.trace.redirect(config.filename)
            if not config.aggregate_stats:
                self.statistics = Statistics()
            if was_running:
                self.start()
                self.set_paused(not was_active)

    def start(self) -> None:
        with self.lock:
            if self.config.continuous_dump and not self._is_running:
                self.trace.write()  # a file that cannot be written is better found now
                self._stopped = threading.Event()
                arguments = self._stopped, self.config.dump_period
                threading.Thread(target=self._keep_writing, args=arguments, daemon=True).start()
            self._is_running = self._has_run = True
            self.set_paused(False)

    def stop(self) -> None:
        with self.lock:
            was_running, self._is_running = self._is_running, False
            self.set_paused(True)
            self._stopped.set()
            self._collect()
            if was_running and self.config.continuous_dump:
                self.trace.write()

    def set_paused(self, is_paused: bool) -> None:
        with self.lock:
            config = self.config
            self.is_active = self._is_running and not is_paused
            calls = self.is_active and (config.shows("gradient") or config.shows("whole"))
            memory = self.is_active and config.profile_memory
            operator._announce = self._note_custom if calls else None
            lib.mxl_profiler_watch(calls * _WATCH_CALLS + memory * _WATCH_MEMORY)

    def dump(self, finished: bool) -> None:
        with self.lock:
            if not self._has_run:
                raise MXNetError("there is nothing to dump before set_state('run')")
            self.stop() if finished else self._collect()
            if self._is_running or self.trace.has_unwritten or not self.trace.is_finished:
                self.trace.write()
            if finished:
                self.trace.finish()

    def close(self) -> None:
        """At exit, nothing that was taken down is lost."""
        with self.lock:
            self.stop()
            if self.trace.has_unwritten:
                self.trace.write()

    def read_statistics(self, reset: bool) -> Statistics | None:
        with self.lock:
            self._collect()
            statistics = self.statistics
            self.statistics = Statistics() if reset else statistics.copy()
            return statistics if self.config.aggregate_stats else None

    def _keep_writing(self, stopped: threading.Event, period: float) -> None:
        while not stopped.wait(period):
            with self.lock, suppress(OSError):  # the events are kept, and stopping raises it
                if not stopped.is_set():
                    self._collect()
                    self.trace.write()

    def _note_custom(self, name: str) -> None:
        self._custom_names[threading.get_ident()].append((time.monotonic_ns(), name))

    def _collect(self) -> None:
        log = read_json(lib.mxl_profiler_take)
        self._collect_calls(log["labels"], log["calls"])
        self.trace.add_levels(*MEMORY, log["memory"][::2], log["memory"][1::2])
        self.statistics.add("Memory", *MEMORY, "", log["memory"][1::2])

    def _collect_calls(self, labels: list[dict[str, str]], numbers: list[int]) -> None:
        # A label has one depth in all but rare cases, so this makes few groups.
        groups: dict[tuple[int, int, int], tuple[list[int], list[int]]] = {}
        customs = {i for i, x in enumerate(labels) if x["name"] in _CUSTOM or x["node"] in _CUSTOM}
        for label, thread, depth, start, duration in zip(*[iter(numbers)] * 5, strict=True):
            if (group := groups.get(key := (label, thread, depth))) is None:
                group = groups[key] = [], []
            group[0].append(start)
            group[1].append(duration)
            if label in customs and depth < 2:
                self._add_custom(labels[label], thread, depth, start, duration)

        for (label, thread, depth), (starts, durations) in groups.items():
            kind, name, node, inputs = map(labels[label].get, ("kind", "name", "node", "inputs"))
            if not self.config.shows("gradient" if depth else str(kind)):
                continue
            domain = "part" if depth else "pass" if kind == "whole" else "operator"
            details = {"within" if depth else "node": node, "inputs": inputs}
            details = {key: value for key, value in details.items() if value}
            self.trace.add_calls(domain, str(name), details, thread, starts, durations)
            if not depth:  # or its time would count twice
                detail = " ".join(map(str, details.values()))
                self.statistics.add("Time", domain, str(name), detail, durations)

    def _add_custom(
        self, label: dict[str, str], thread: int, depth: int, start: int, duration: int
    ) -> None:
        """Splits a CustomOp's time between the operators that it calls, which end first, and it."""
        notes, owner = self._custom_names[thread], label["node" if depth else "name"]
        if owner not in _CUSTOM or not notes:
            return
        name = owner.removesuffix("Custom") + notes[0][1]
        if depth:
            self._custom_calls[thread] += duration
            part = label["name"]
        else:
            while notes and notes[0][0] <= start + duration:
                notes.popleft()
            part, duration = "pure_python", duration - self._custom_calls.pop(thread, 0)
        self.statistics.add("Time", "Custom Operator", f"{name}::{part}", "", [duration])


current = Session()


def _leave_to_parent() -> None:
    """A forked worker would gather events that nobody reads, or write over the parent's trace."""
    global current
    current = Session()
    current.set_paused(True)
    lib.mxl_text_free(new_handle(lib.mxl_profiler_take))


os.register_at_fork(after_in_child=_leave_to_parent)
