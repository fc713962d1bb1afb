"""Applies an optimizer to Parameters."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from .. import autograd
from .. import kvstore as kvstores
from .. import optimizer as optimizers
from .._files import Path
from ..base import MXAssertionError, MXValueError
from ..ndarray import NDArray
from .parameter import Parameter, ParameterDict


class Trainer:
    """Updates `params`, a ParameterDict, dict or list, with an optimizer or the one of that name.

    With several contexts, `kvstore` sums their gradients, and all get the result of one update. If
    it is None, each context is updated from its own gradients. `update_on_kvstore` changes nothing
    within one process.
    """

    _update_on_kvstore = False

    def __init__(
        self,
        params: Any,
        optimizer: Any,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: Any = "device",
        compression_params: Any = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        if isinstance(params, (Mapping, ParameterDict)):
            params = [params[name] for name in sorted(params.keys())]  # saved states rely on this
        if not isinstance(params, (list, tuple)) or not all(
            isinstance(p, Parameter) for p in params
        ):
            raise MXValueError("params must be a list or a dict of Parameters")
        kvstores.refuse_compression(compression_params)
        self._params = list(params)
        self._param2idx = {param.name: i for i, param in enumerate(params)}
        # One that is listed twice is still updated once.
        self._distinct = list({id(param): (i, param) for i, param in enumerate(params)}.values())
        self._contexts = self._check_contexts()
        self._kvstore = (
            kvstores.create(kvstore) if isinstance(kvstore, str) and kvstore else kvstore
        )
        self._in_kvstore: set[int] = set()
        self._init_optimizer(optimizer, optimizer_params or {})
        self._scale = self._optimizer.rescale_grad

    def _check_contexts(self) -> list[Any]:
        placed = [p for p in self._params if p._data is not None or p._deferred_init]
        for param in placed:
            if param.list_ctx() != placed[0].list_ctx():
                places = (f"{p.name} is in {p.list_ctx()}" for p in (placed[0], param))
                raise MXAssertionError(
                    f"parameters must share contexts, but {' and '.join(places)}"
                )
        return placed[0].list_ctx() if placed else []

    def _init_optimizer(self, optimizer: Any, optimizer_params: Mapping[str, Any]) -> None:
        param_dict = dict(enumerate(self._params))
        if not isinstance(optimizer, optimizers.Optimizer):
            optimizer = optimizers.create(optimizer, param_dict=param_dict, **optimizer_params)
        elif optimizer_params:
            raise MXAssertionError("optimizer_params can only go with the name of an optimizer")
        optimizer.param_dict = param_dict
        self._optimizer = optimizer
        self._updaters = [optimizers.get_updater(optimizer)]

    @property
    def optimizer(self) -> optimizers.Optimizer:
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        self._optimizer.set_learning_rate(lr)

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Update the parameters from their gradients, which are divided by `batch_size`.

        A gradient that backward has not written since the last step is stale. That raises
        UserWarning, or with `ignore_stale_grad` leaves its parameter as it is.
        """
        self._optimizer.rescale_grad = self._scale / batch_size
        self._update(ignore_stale_grad, sums_first=True)

    def allreduce_grads(self) -> None:
        """The first half of `step`: give each context the sum of the gradients of all."""
        self._sum_grads(*self._gather())

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """The second half of `step`, for use after `allreduce_grads` and any change to them."""
        self._optimizer.rescale_grad = self._scale / batch_size
        self._update(ignore_stale_grad)

    def _gather(self) -> tuple[list[int], list[NDArray], list[NDArray]]:
        """The indices of the trained parameters, and their arrays in one context after another."""
        indices: list[int] = []
        weights: list[NDArray] = []
        grads: list[NDArray] = []
        for index, param in self._distinct:
            if param._grad is not None:
                indices.append(index)
                weights += param._data
                grads += param._grad
            elif param.grad_req != "null":
                param.list_data()  # says why it has no arrays
        if indices and len(weights) != len(indices) * len(self._contexts):
            self._contexts = self._check_contexts()
        return indices, weights, grads

    def _sum_grads(self, indices: list[int], weights: list[NDArray], grads: list[NDArray]) -> None:
        count, store = len(self._contexts), self._kvstore
        if not store or (count == 1 and type(store) is kvstores.KVStore):
            return
        for position, index in enumerate(indices):
            own = slice(position * count, (position + 1) * count)
            if index not in self._in_kvstore:
                store.broadcast(index, weights[own][0], weights[own])
                self._in_kvstore.add(index)
            store.pushpull(index, grads[own])

    def _update(self, ignore_stale_grad: bool = False, sums_first: bool = False) -> None:
        indices, weights, grads = self._gather()
        count = len(self._contexts)
        if stale := set(autograd._take_fresh_grads(weights)):
            if not ignore_stale_grad:
                self._refuse_stale(indices, weights, stale)
            kept = [
                p for p in range(len(indices)) if not stale >= {*range(p * count, (p + 1) * count)}
            ]
            places = [p * count + k for p in kept for k in range(count)]
            for place in stale.intersection(places if sums_first else ()):
                grads[place][:] = 0  # another context's gradient is fresh
            indices = [indices[p] for p in kept]
            weights, grads = [weights[i] for i in places], [grads[i] for i in places]
        if sums_first:
            self._sum_grads(indices, weights, grads)
        if count == 1:
            self._updaters[0](indices, grads, weights)
        elif self._kvstore:
            self._updaters[0](indices, grads[::count], weights[::count])
            for place, weight in enumerate(weights):
                weight.detach()[:] = weights[place - place % count].detach()
        else:
            while len(self._updaters) < count:  # each starts from any states that were loaded
                self._updaters.append(optimizers.get_updater(self._optimizer))
                self._updaters[-1].states = copy.deepcopy(self._updaters[0].states)
            for k in range(count):
                self._updaters[k](indices, grads[k::count], weights[k::count])

    def _refuse_stale(self, indices: list[int], weights: list[NDArray], stale: set[int]) -> None:
        for place, weight in enumerate(weights):
            weight._exchange_fresh_grad(int(place not in stale))
        name = self._params[indices[min(stale) // len(self._contexts)]].name
        raise UserWarning(
            f"backward has not written the gradient of {name} in {weights[min(stale)].context} "
            f"since the last step, so the loss may not depend on it; if that is meant, pass "
            f"ignore_stale_grad=True"
        )

    def save_states(self, fname: Path) -> None:
        """Save the optimizer and its states, such as momentum."""
        self._updaters[0]._save(fname, dump_optimizer=True)

    def load_states(self, fname: Path) -> None:
        """Load what `save_states` saved, here or in MXNet. No code in the file is run."""
        self._updaters[0]._load(fname)
        self._optimizer = self._updaters[0].optimizer
        del self._updaters[1:]
