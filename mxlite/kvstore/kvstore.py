"""A store of arrays by key that sums what is pushed to it, within one process."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import autograd
from .. import ndarray as nd
from .._arguments import refuse
from .._files import Path
from ..base import MXAssertionError, MXTypeError, MXValueError, UnsupportedError, integer_types
from ..ndarray import NDArray
from ..optimizer import Optimizer, Updater
from .base import KVStoreBase, check_capability, refuse_compression

Key = int | str | np.integer


def _pairs(keys: Any, values: Any) -> Iterator[tuple[Key, NDArray]]:
    if isinstance(keys, (list, tuple)):
        if isinstance(values, NDArray) or len(keys) != len(values):
            raise MXAssertionError(f"each of the {len(keys)} keys needs an array or a list of them")
        for pair in zip(keys, values, strict=True):
            yield from _pairs(*pair)
        return
    if not isinstance(keys, (str, *integer_types)):
        refuse("a key", "an integer or a string", keys)
    for x in values if isinstance(values, (list, tuple)) else [values]:
        if not isinstance(x, NDArray):
            refuse("a value", "an NDArray", x)
        yield keys, x


class KVStore(KVStoreBase):
    """Its methods take a key or a list of keys, and for each key an array or a list of arrays.

    Keys are all integers or all strings. Calls finish at once, so `priority` has no effect.
    """

    type, rank, num_workers = "local", 0, 1

    def __init__(self, name: str = "local") -> None:
        self.type = name
        self._values: dict[Key, NDArray] = {}
        self._updater: Any = None

    def is_capable(self, capability: str) -> bool:
        check_capability(capability)
        return True

    def init(self, key: Any, value: Any) -> None:
        """Give new keys their first values."""
        given = dict(reversed(list(_pairs(key, value))))  # the first array of each key
        if len({isinstance(k, str) for k in (*given, *list(self._values)[:1])}) > 1:
            raise MXTypeError("the keys of a KVStore must be all integers or all strings")
        if repeated := given.keys() & self._values.keys():
            raise MXValueError(f"the key {repeated.pop()!r} has been initialized already")
        self._add_keys({k: x.detach().copy() for k, x in given.items()})

    def _add_keys(self, values: dict[Key, NDArray]) -> None:
        self._values.update(values)

    def _grouped(self, key: Any, value: Any) -> dict[Key, list[NDArray]]:
        groups: dict[Key, list[NDArray]] = {}
        for k, x in _pairs(key, value):
            if k not in self._values:
                raise MXValueError(f"the key {k!r} has not been initialized")
            if x.shape != self._values[k].shape:
                shapes = f"{self._values[k].shape}, not {x.shape}"
                raise MXValueError(f"the key {k!r} has the shape {shapes}")
            groups.setdefault(k, []).append(x)
        return groups

    def push(self, key: Any, value: Any, priority: int = 0) -> None:
        """Sum each key's arrays. The sum goes to the updater, or else replaces the value."""
        with autograd.pause():
            self._receive({k: nd.add_n(*arrays) for k, arrays in self._grouped(key, value).items()})

    def _receive(self, sums: dict[Key, NDArray]) -> None:
        if self._updater is None:
            self._values.update(sums)
            return
        for k, total in sums.items():
            self._updater(k, total, self._values[k])

    def pull(
        self, key: Any, out: Any = None, priority: int = 0, ignore_sparse: bool = True
    ) -> None:
        """Copy each key's value into its arrays in `out`."""
        with autograd.pause():
            for k, arrays in self._grouped(key, out).items():
                for x in arrays:
                    x[:] = self._values[k]

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """Push, and then pull into `out`, or by default into `value`."""
        self.push(key, value)
        self.pull(key, value if out is None else out)

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """Initialize, and then pull into `out`."""
        self.init(key, value)
        self.pull(key, out)

    def row_sparse_pull(self, *args: Any, **kwargs: Any) -> None:
        raise UnsupportedError("sparse storage is not supported")

    def set_gradient_compression(self, compression_params: Any) -> None:
        refuse_compression(True)

    def set_optimizer(self, optimizer: Optimizer) -> None:
        """From now on, what is pushed is a gradient with which this optimizer updates the value."""
        self._set_updater(Updater(optimizer))

    def _set_updater(self, updater: Callable[[Key, NDArray, NDArray], None]) -> None:
        self._updater = updater

    def _barrier(self) -> None:
        """There is no other worker to wait for."""

    def _optimizer_updater(self) -> Updater:
        if not isinstance(self._updater, Updater):
            raise MXAssertionError("the KVStore has no optimizer; call set_optimizer first")
        return self._updater

    def save_optimizer_states(self, fname: Path, dump_optimizer: bool = False) -> None:
        self._optimizer_updater()._save(fname, dump_optimizer)

    def load_optimizer_states(self, fname: Path) -> None:
        self._optimizer_updater()._load(fname)
