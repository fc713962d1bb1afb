"""Keeps the copies of a model equal as it trains, for Trainer and Module."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import ndarray as nd
from ..ndarray import NDArray
from ._distributed import DistributedKVStore
from .kvstore import KVStore


class Weight(NamedTuple):
    """A parameter's arrays, one for each context of this process."""

    key: int
    name: str
    values: Sequence[NDArray]
    grads: Sequence[NDArray] = ()


def spread_first(arrays: Sequence[NDArray]) -> None:
    for other in arrays[1:]:
        other.detach()[:] = arrays[0].detach()


class Copies:
    """The copies in the contexts of one process."""

    def idle_everywhere(
        self, weights: Sequence[Weight], idle: set[int], optimizer: Any
    ) -> set[int]:
        """Begin a step. Of the keys with no new gradient here, gives those with none anywhere."""
        return idle

    def sum_grads(self, weights: Sequence[Weight]) -> None:
        """Give every copy the sum of the gradients of all."""
        self._sum_into_first(weights)
        for weight in weights:
            spread_first(weight.grads)

    def _sum_into_first(self, weights: Sequence[Weight]) -> None:
        for weight in weights:
            for grad in weight.grads[1:]:
                nd.elemwise_add(weight.grads[0], grad, out=weight.grads[0])

    def follow_first(
        self, updated: Sequence[Weight], everything: Callable[[], Sequence[Weight]]
    ) -> None:
        """End a step, in which the optimizer has changed the first context's values."""
        for weight in updated:
            spread_first(weight.values)


class CopiesInStore(Copies):
    """The copies that a store of the user's own reaches."""

    def __init__(self, store: Any) -> None:
        self._store = store
        self._known: set[int] = set()

    def idle_everywhere(
        self, weights: Sequence[Weight], idle: set[int], optimizer: Any
    ) -> set[int]:
        for weight in weights:
            if weight.key not in self._known:
                self._store.broadcast(weight.key, weight.values[0], list(weight.values))
                self._known.add(weight.key)
        return idle

    def sum_grads(self, weights: Sequence[Weight]) -> None:
        for weight in weights:
            self._store.pushpull(weight.key, list(weight.grads), priority=-weight.key)


class CopiesOnRanks(Copies):
    """The copies on all the ranks. Each runs the optimizer, and rank 0 has the last word."""

    def __init__(self, store: DistributedKVStore) -> None:
        self.world = store._world
        # A sample misses a difference in rows that it has none of, such as an embedding's.
        self._is_in_doubt = True

    def share_values(self, weights: Sequence[Weight]) -> None:
        """Give every copy rank 0's values."""
        self.world.meet("sharing weights", [(w.name, w.values[0]) for w in weights])
        self.world.broadcast([w.values[0] for w in weights])
        for weight in weights:
            spread_first(weight.values)

    def idle_everywhere(
        self, weights: Sequence[Weight], idle: set[int], optimizer: Any
    ) -> set[int]:
        grads = [(w.name, w.grads[0]) for w in weights]
        notes = self.world.meet("summing gradients", grads, (optimizer.rescale_grad, idle))
        optimizer.rescale_grad = notes[0][0]  # the last batches of an epoch may differ in size
        return set.intersection(*(keys for _, keys in notes))

    def _sum_into_first(self, weights: Sequence[Weight]) -> None:
        super()._sum_into_first(weights)
        self.world.add_up([w.grads[0] for w in weights])

    def follow_first(
        self, updated: Sequence[Weight], everything: Callable[[], Sequence[Weight]]
    ) -> None:
        # They drift if the optimizer adds noise, or has other settings or states on some rank.
        values = [w.values[0] for w in updated]
        self._is_in_doubt = self.world.have_drifted(values) or (
            self._is_in_doubt and self.world.have_drifted(values, in_full=True)
        )
        if self._is_in_doubt:
            self.share_values(everything())
        else:
            super().follow_first(updated, everything)


def is_builtin(store: Any) -> bool:
    """Training goes round the keys of these, but calls the methods of any other."""
    return type(store) in (KVStore, DistributedKVStore)


def copies_for(store: Any, num_contexts: int) -> Copies | None:
    """None if there is nothing to keep equal."""
    if not is_builtin(store):
        return None if store is None else CopiesInStore(store)
    if store.num_workers > 1:
        return CopiesOnRanks(store)
    return Copies() if num_contexts > 1 else None
