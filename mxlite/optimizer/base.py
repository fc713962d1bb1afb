"""What all optimizers share: the registry, update counts, and each weight's rate and decay."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import registry
from .._arguments import refuse
from ..ndarray import NDArray

Index = int | str


class Optimizer:
    """The base of optimizers. A subclass defines `update`, and `create_state` if it needs any.

    A gradient is multiplied by `rescale_grad`, and then bounded by `clip_gradient`. Each weight's
    learning rate and weight decay are multiplied by its `lr_mult` and `wd_mult`. These come from
    its Gluon Parameter in `param_dict`, else from `set_lr_mult` and `set_wd_mult`, else from its
    variable in `sym`. With `multi_precision`, float16 weights are updated through float32 copies.
    """

    opt_registry: dict[str, type] = {}
    aggregate_num = 0  # a subclass that sets this is given lists of up to so many weights
    _decayed_suffixes: tuple[str, ...] = ("_weight", "_gamma")
    _master_position = 0  # in a multi-precision state; the weight's own state is the other item

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: Mapping[Index, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Any = None,
        sym: Any = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: Mapping[Index, Any] | None = None,
    ) -> None:
        if not isinstance(param_idx2name or {}, Mapping):
            refuse("param_idx2name", "a dict", param_idx2name)
        self.rescale_grad, self.wd, self.clip_gradient = rescale_grad, wd, clip_gradient
        self.lr: Any = 0.01 if learning_rate is None and lr_scheduler is None else learning_rate
        self.lr_scheduler = lr_scheduler
        if lr_scheduler is not None and learning_rate is not None:
            if (previous := getattr(lr_scheduler, "base_lr", learning_rate)) != learning_rate:
                message = "The optimizer's learning_rate %s replaces the scheduler's base_lr %s"
                logging.getLogger(__name__).warning(message, learning_rate, previous)
            lr_scheduler.base_lr = learning_rate
        self.multi_precision = multi_precision
        self.num_update = self.begin_num_update = begin_num_update
        self._index_update_count: dict[Index, int] = {}
        self._all_index_update_counts = {0: self._index_update_count}
        self.idx2name, self.param_dict = dict(param_idx2name or {}), param_dict or {}
        self.sym_info = () if sym is None else (sym.attr_dict(), sym.list_arguments())
        self.set_lr_mult({})
        self.set_wd_mult({})

    def __getstate__(self) -> dict[str, Any]:
        """Parameters are saved apart, and a Trainer puts its own back."""
        return {key: value for key, value in vars(self).items() if key != "param_dict"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.multi_precision, self.param_dict = False, {}
        self._all_index_update_counts = {0: state.get("_index_update_count", {})}
        vars(self).update(state)

    @staticmethod
    def register(klass: Any) -> Any:
        """A class decorator that lets `create` find a subclass by its name."""
        return _register(klass)

    @staticmethod
    def create_optimizer(name: str, **kwargs: Any) -> Any:
        """An instance of the registered class of this name, in any case."""
        return _create(name, **kwargs)

    # ---- For subclasses to define ----

    def create_state(self, index: Index, weight: NDArray) -> Any:
        """What `update` keeps for this weight between calls."""

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Change the weight and its state in place."""
        raise NotImplementedError(f"{type(self).__name__} must define update")

    # ---- Mixed precision ----

    def _has_master(self, weight: NDArray) -> bool:
        return self.multi_precision and weight.dtype == np.float16

    def create_state_multi_precision(self, index: Index, weight: NDArray) -> Any:
        """As `create_state`, paired with the float32 copy if the weight has one."""
        if not self._has_master(weight):
            return self.create_state(index, weight)
        master = weight.astype("float32")
        state = self.create_state(index, master)
        return (state, master) if self._master_position else (master, state)

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """As `update`, for a state from `create_state_multi_precision`."""
        is_list = isinstance(weight, (list, tuple))
        if is_list and self.multi_precision and any(map(self._has_master, weight)):
            for each in zip(index, weight, grad, state, strict=True):
                Optimizer.update_multi_precision(self, *each)
        elif is_list or not self._has_master(weight):
            self.update(index, weight, grad, state)
        else:
            master, own = state[self._master_position], state[1 - self._master_position]
            self.update(index, master, grad.astype("float32"), own)
            weight[:] = master

    def _update_all(
        self, indices: Sequence[Index], weights: Sequence[Any], grads: Sequence[Any], states: Any
    ) -> None:
        """What an Updater calls."""
        columns = indices, weights, grads, states
        if self.aggregate_num <= 0:
            for each in zip(*columns, strict=True):
                self.update_multi_precision(*each)
            return
        for dtype in dict.fromkeys(weight.dtype for weight in weights):
            alike = [i for i, weight in enumerate(weights) if weight.dtype == dtype]
            for start in range(0, len(alike), self.aggregate_num):
                chosen = alike[start : start + self.aggregate_num]
                self.update_multi_precision(*([column[i] for i in chosen] for column in columns))

    # ---- Rates ----

    @property
    def learning_rate(self) -> float:
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        if self.lr_scheduler is not None:
            raise UserWarning("the learning rate cannot be set, as lr_scheduler decides it")
        self.lr = lr

    def _from_symbol(self, key: str) -> dict[Index, float]:
        attrs, names = self.sym_info or ({}, ())
        return {name: float(attrs[name][key]) for name in names if key in attrs.get(name, ())}

    def set_lr_mult(self, args_lr_mult: Mapping[Index, float]) -> None:
        """Set the multipliers of the learning rate, by index or by name."""
        self.lr_mult = {**self._from_symbol("__lr_mult__"), **args_lr_mult}

    def set_wd_mult(self, args_wd_mult: Mapping[Index, float]) -> None:
        """Set the multipliers of the weight decay, by index or by name.

        The default is 0 for the names in `param_idx2name` that do not end in _weight or _gamma.
        """
        exempt = [n for n in self.idx2name.values() if not n.endswith(self._decayed_suffixes)]
        self.wd_mult: dict[Index, float] = dict.fromkeys(exempt, 0.0)
        self.wd_mult.update({**self._from_symbol("__wd_mult__"), **args_wd_mult})

    def _multiplier(self, table: Mapping[Any, float], index: Index) -> float:
        return table[index] if index in table else table.get(self.idx2name.get(index), 1.0)

    def _get_lrs(self, indices: Iterable[Index]) -> list[float]:
        lr, params, table = self.learning_rate, self.param_dict, self.lr_mult
        if not params and not table:
            return [lr for _ in indices]
        return [
            lr * (params[i].lr_mult if i in params else self._multiplier(table, i)) for i in indices
        ]

    def _get_wds(self, indices: Iterable[Index]) -> list[float]:
        wd, params, table = self.wd, self.param_dict, self.wd_mult
        if wd == 0:
            return [0.0 for _ in indices]
        return [
            wd * (params[i].wd_mult if i in params else self._multiplier(table, i)) for i in indices
        ]

    def _get_lr(self, index: Index) -> float:
        return self._get_lrs([index])[0]

    def _get_wd(self, index: Index) -> float:
        return self._get_wds([index])[0]

    # ---- Counts ----

    def _set_current_context(self, device_id: int) -> None:
        """Copies of a weight in several contexts are counted apart."""
        self._index_update_count = self._all_index_update_counts.setdefault(device_id, {})

    def _update_count(self, index: Index | Sequence[Index]) -> None:
        counts, first = self._index_update_count, self.begin_num_update
        for i in index if isinstance(index, (list, tuple, range)) else (index,):
            counts[i] = count = counts.get(i, first) + 1
            if count > self.num_update:
                self.num_update = count

    # ---- For updates written with array arithmetic ----

    def _begin(self, index: Index) -> tuple[float, float, int]:
        """Counts an update, and gives its learning rate, weight decay and number."""
        self._update_count(index)
        return self._get_lr(index), self._get_wd(index), self._index_update_count[index]

    def _clip(self, grad: NDArray) -> NDArray:
        bound = self.clip_gradient
        return grad if bound is None else grad.clip(-bound, bound)


registry._REGISTRY[Optimizer] = Optimizer.opt_registry
_register = registry.get_register_func(Optimizer, "optimizer")
_create = registry.get_create_func(Optimizer, "optimizer")
register, create = Optimizer.register, Optimizer.create_optimizer
