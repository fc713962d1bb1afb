"""The store "dist_sync". Each rank has all the values, and runs the optimizer on them itself."""

from __future__ import annotations

from ..ndarray import NDArray
from . import _world
from .kvstore import Key, KVStore


def _named(arrays: dict[Key, NDArray]) -> _world.Named:
    return [(f"key {k!r}", x) for k, x in arrays.items()]


class DistributedKVStore(KVStore):
    """`init` takes rank 0's values, and `push` sums over the ranks.

    All ranks must make the same calls of these two, in the same order. `pull` is a rank's own.
    """

    def __init__(self, name: str = "dist_sync") -> None:
        super().__init__(name)
        self._world = _world.join()
        self.rank, self.num_workers = self._world.rank, self._world.size

    def _add_keys(self, values: dict[Key, NDArray]) -> None:
        self._world.meet("initializing keys", _named(values), compares_names=True)
        self._world.broadcast(list(values.values()))
        super()._add_keys(values)

    def _receive(self, sums: dict[Key, NDArray]) -> None:
        self._world.meet("pushing", _named(sums), compares_names=True)
        self._world.add_up(list(sums.values()))
        super()._receive(sums)
        values = [self._values[k] for k in sums]
        if self._updater is not None and self._world.have_drifted(values):
            self._world.broadcast(values)

    def _barrier(self) -> None:
        """Wait for all the ranks."""
        self._world.meet("at a barrier")
