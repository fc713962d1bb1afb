"""A file of Chrome's trace events that grows, and is complete JSON after every write."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

_HEAD = (
    b'{"displayTimeUnit": "ms", "traceEvents": [\n'
    b'{"name": "process_name", "ph": "M", "pid": 0, "args": {"name": "mxlite"}}'
)
_TAIL = b"\n]}\n"


class Trace:
    """Its methods take times in nanoseconds of the monotonic clock."""

    def __init__(self, filename: str) -> None:
        self._path = os.path.abspath(filename)
        self._origin = time.monotonic_ns()
        self._threads: dict[int, int] = {}
        self._unwritten: list[str] = []
        self._end = 0  # where the tail is in the file; 0 if the next write begins a new one
        self.is_finished = False
        self._claimed = self._path  # or the name that this process uses instead
        self._lock: int | None = None

    @property
    def has_unwritten(self) -> bool:
        return bool(self._unwritten)

    def redirect(self, filename: str) -> None:
        if (path := os.path.abspath(filename)) != self._path:
            self._path = path
            self._release()

    def finish(self) -> None:
        self.is_finished = True
        self._release()

    def _release(self) -> None:
        lock, self._lock, self._end = self._lock, None, 0
        if lock is not None:
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_UN)  # closing leaves it with forked processes
            os.close(lock)

    def _claim(self) -> None:
        """Ranks and subprocesses have the same settings, and would write into each other's file."""
        self._release()
        self._claimed, self._lock = self._path, os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
        with suppress(OSError):  # not all file systems have locks
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if os.path.isfile(self._path):
                    stem, extension = os.path.splitext(self._path)
                    self._claimed = f"{stem}.{os.getpid()}{extension}"

    def write(self) -> None:
        if not (continues := self._end and os.path.isfile(self._claimed)):
            self._claim()
        with open(self._claimed, "r+b" if continues else "wb") as file:
            file.seek(self._end) if continues else file.write(_HEAD)
            file.writelines(map(str.encode, self._unwritten))
            end = file.tell()
            file.write(_TAIL)
        self._end, self._unwritten, self.is_finished = end, [], False

    def _opening(self, domain: str, name: str, phase: str, thread: int, **more: Any) -> str:
        """An event's text up to its time."""
        number = self._threads.setdefault(thread, len(self._threads))
        members = {"name": name, "cat": domain, "ph": phase, "pid": 0, "tid": number, **more}
        return f',\n{json.dumps(members)[:-1]}, "ts": '

    def add(self, domain: str, name: str, phase: str, thread: int, at: int, **more: Any) -> None:
        opening = self._opening(domain, name, phase, thread, **more)
        self._unwritten.append(f"{opening}{(at - self._origin) / 1000:.3f}}}")

    def add_calls(
        self,
        domain: str,
        name: str,
        details: Mapping[str, Any],
        thread: int,
        starts: Sequence[int],
        durations: Sequence[int],
    ) -> None:
        opening, origin = self._opening(domain, name, "X", thread, args=details), self._origin
        self._unwritten += [
            f'{opening}{(start - origin) / 1000:.3f}, "dur": {duration / 1000:.3f}}}'
            for start, duration in zip(starts, durations, strict=True)
        ]

    def add_levels(
        self, domain: str, name: str, times: Sequence[int], levels: Sequence[int]
    ) -> None:
        key, origin = json.dumps(name), self._origin
        opening = f',\n{{"name": {key}, "cat": {json.dumps(domain)}, "ph": "C", "pid": 0, "ts": '
        self._unwritten += [
            f'{opening}{(at - origin) / 1000:.3f}, "args": {{{key}: {level}}}}}'
            for at, level in zip(times, levels, strict=True)
        ]
