"""What a hybrid block keeps between calls, and how it learns that this is out of date."""

from __future__ import annotations

import os
import threading
from typing import Any, Protocol
from weakref import WeakSet

# Threads may share a block from its first call on, so tracing and deferred initialization take
# turns. Blocks share children and parameters, hence one lock for all of them.
lock = threading.RLock()
os.register_at_fork(after_in_child=lock._at_fork_reinit)  # type: ignore[attr-defined]


class GraphCache:
    """A copy of it is empty, so that a copied block traces itself anew."""

    def __init__(self) -> None:
        self.traces: dict[Any, Any] = {}  # by mode and input format
        self.calls: dict[Any, Any] = {}  # traces with their parameters' arrays, also by device
        self.weights: dict[Any, Any] = {}  # the block's own arrays, by device

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphCache, ()

    def forget_arrays(self) -> None:
        self.calls.clear()
        self.weights.clear()

    def clear(self) -> None:
        self.forget_arrays()
        self.traces.clear()


class Dependent(Protocol):
    def forget_arrays(self) -> None: ...

    def clear(self) -> None: ...


class Dependents:
    """The caches that were filled from one block or parameter. It does not keep them alive."""

    def __init__(self) -> None:
        self._caches: WeakSet[Dependent] = WeakSet()

    def __reduce__(self) -> tuple[Any, ...]:
        return Dependents, ()

    def add(self, cache: Dependent) -> None:
        self._caches.add(cache)

    def forget_arrays(self) -> None:
        for cache in self._caches:
            cache.forget_arrays()

    def forget_graphs(self) -> None:
        for cache in self._caches:
            cache.clear()
