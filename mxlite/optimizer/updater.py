"""An optimizer together with the states of its weights."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from typing import Any

from .._files import Path, atomic_write, open_saved
from ..base import MXValueError
from .base import Index, Optimizer


class Updater:
    """`updater(index, grad, weight)` makes one step, for one weight or for lists of them."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[Index, Any] = {}

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        if not isinstance(index, (list, tuple)):
            index, grad, weight = [index], [grad], [weight]
        if not index:
            return
        optimizer, known = self.optimizer, self.states
        optimizer._set_current_context(weight[0]._device[1])
        try:
            states = [known[i] for i in index]
        except KeyError:
            for i, each in zip(index, weight, strict=True):
                if i not in known:
                    known[i] = optimizer.create_state_multi_precision(i, each)
            states = [known[i] for i in index]
        optimizer._update_all(index, weight, grad, states)

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """The states, and the optimizer itself if asked, as a pickle."""
        return pickle.dumps((self.states, self.optimizer) if dump_optimizer else self.states, 4)

    def set_states(self, states: bytes) -> None:
        """Take what `get_states` gave, here or in MXNet. No code in it is run."""
        self._restore(states, "the bytes")

    def _restore(self, states: bytes, source: str) -> None:
        from ._unpickler import load_states

        loaded = load_states(states, source, getattr(self.optimizer, "lr_scheduler", None))
        has_optimizer = isinstance(loaded, tuple) and len(loaded) == 2
        values, optimizer = loaded if has_optimizer else (loaded, self.optimizer)
        if not isinstance(values, Mapping) or (
            has_optimizer and not isinstance(optimizer, Optimizer)
        ):
            raise MXValueError(f"the pickle in {source} is not one of optimizer states")
        optimizer.param_dict = self.optimizer.param_dict
        self.states, self.optimizer = dict(values), optimizer

    def _save(self, path: Path, dump_optimizer: bool) -> None:
        states = self.get_states(dump_optimizer)
        with atomic_write(path, len(states)) as file:
            file.write(states)

    def _load(self, path: Path) -> None:
        with open_saved(path) as file:
            self._restore(file.read(), str(path))


def get_updater(optimizer: Optimizer) -> Updater:
    return Updater(optimizer)
