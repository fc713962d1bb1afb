"""What a program adds to the profile itself: spans of time, counters and markers."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import TypeVar

from .._arguments import refuse
from ..base import MXNetError, MXValueError
from . import _session
from ._trace import Trace

_MARKER_SCOPES = {"global": "g", "process": "p", "thread": "t", "task": "t", "marker": "t"}
_span_ids = count(1)
_scope_name = ContextVar("scope_name", default="")
_AnySpan = TypeVar("_AnySpan", bound="_Span")


class _Named:
    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            refuse(f"the name of a {type(self).__name__}", "a string", name)
        self.name = name

    def __str__(self) -> str:
        return self.name


class Domain(_Named):
    """A heading for tasks, frames, counters and markers."""

    def new_task(self, name: str) -> Task:
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        return Frame(self, name)

    def new_counter(self, name: str, value: int | None = None) -> Counter:
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        return Marker(self, name)


class _InDomain(_Named):
    def __init__(self, domain: Domain, name: str) -> None:
        if not isinstance(domain, Domain):
            refuse("domain", "a Domain", domain)
        super().__init__(name)
        self.domain = domain


class _Span(_InDomain):
    """The time from `start` to `stop`, or of a `with` block."""

    _suffix = ""
    _started: int | None = None

    def start(self) -> None:
        self._started = time.monotonic_ns()

    def stop(self) -> None:
        end, start, self._started = time.monotonic_ns(), self._started, None
        if start is None:
            raise MXNetError(f"{self.name!r} cannot be stopped, as it has not been started")
        session, domain = _session.current, self.domain.name + self._suffix
        if session.is_active:
            with session.lock:
                session.statistics.add("Time", domain, self.name, "", [end - start])
                self._draw(session.trace, domain, start, end)

    def _draw(self, trace: Trace, domain: str, start: int, end: int) -> None:
        """On a track of its own, since it may overlap others without nesting."""
        identity = next(_span_ids)
        for phase, at in ("b", start), ("e", end):
            trace.add(domain, self.name, phase, threading.get_ident(), at, id=identity)

    def __enter__(self: _AnySpan) -> _AnySpan:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


class Task(_Span):
    """A piece of work, which may overlap others or end on another thread."""


class Frame(_Span):
    """One turn of something that repeats, such as a batch."""

    _suffix = ",frame"


class Event(_Span):
    """A span on one thread, drawn above the operators that run within it."""

    def __init__(self, name: str) -> None:
        super().__init__(Domain("event"), name)

    def _draw(self, trace: Trace, domain: str, start: int, end: int) -> None:
        trace.add_calls(domain, self.name, {}, threading.get_ident(), [start], [end - start])


@contextmanager
def scope(name: str = "<unk>:", append_mode: bool = True) -> Iterator[None]:
    """An Event around a block. With `append_mode`, its name follows those of the blocks outside."""
    event = Event(name)
    outer = _scope_name.get() if append_mode else ""
    event.name = ":".join(filter(None, (outer, name.removesuffix(":"))))
    token = _scope_name.set(event.name)
    try:
        with event:
            yield
    finally:
        _scope_name.reset(token)


class Counter(_InDomain):
    """A whole number that is plotted over time."""

    def __init__(self, domain: Domain, name: str, value: int | None = None) -> None:
        super().__init__(domain, name)
        self._value = 0
        if value is not None:
            self.set_value(value)

    def set_value(self, value: int) -> None:
        session = _session.current
        with session.lock:
            self._value = int(value)
            if session.is_active:
                names = self.domain.name, self.name
                session.statistics.add("Counter", *names, "", [self._value])
                session.trace.add_levels(*names, [time.monotonic_ns()], [self._value])

    def increment(self, delta: int = 1) -> None:
        with _session.current.lock:
            self.set_value(self._value + int(delta))

    def decrement(self, delta: int = 1) -> None:
        self.increment(-delta)

    def __iadd__(self, delta: int) -> Counter:
        self.increment(delta)
        return self

    def __isub__(self, delta: int) -> Counter:
        self.decrement(delta)
        return self


class Marker(_InDomain):
    """A moment."""

    def mark(self, scope: str = "process") -> None:
        """`scope` is how far its line reaches: "thread", "process" or "global"."""
        if scope not in _MARKER_SCOPES:
            raise MXValueError(f"scope must be one of {list(_MARKER_SCOPES)}, not {scope!r}")
        session, at = _session.current, time.monotonic_ns()
        if session.is_active:
            with session.lock:
                place = self.domain.name, self.name, "i", threading.get_ident(), at
                session.trace.add(*place, s=_MARKER_SCOPES[scope])
