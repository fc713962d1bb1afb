"""Applies an optimizer to Parameters."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, NoReturn

from .. import autograd
from .. import kvstore as kvstores
from .. import optimizer as optimizers
from .._files import Path
from ..base import MXAssertionError, MXValueError
from ..kvstore._copies import CopiesOnRanks, Weight, copies_for, is_builtin
from ..kvstore.base import refuse_compression
from ..ndarray import NDArray
from ._first_weights import share_first_weights
from .parameter import Parameter, ParameterDict


class Trainer:
    """Updates `params`, a ParameterDict, dict or list, with an optimizer or the one of that name.

    With several contexts, or the ranks of "dist_sync", `kvstore` sums their gradients, and all get
    the result of one update. If it is None, each context is updated from its own gradients. The
    optimizer always runs here, so `update_on_kvstore` changes no result.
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
        refuse_compression(compression_params)
        self._params = list(params)
        self._param2idx = {param.name: i for i, param in enumerate(params)}
        # One that is listed twice is still updated once.
        self._distinct = list({id(param): (i, param) for i, param in enumerate(params)}.values())
        self._contexts = self._check_contexts()
        self._kvstore_params = {"kvstore": kvstore, "update_on_kvstore": update_on_kvstore}
        is_name = kvstore and isinstance(kvstore, str)
        self._kvstore: Any = kvstores.create(kvstore) if is_name else kvstore or None
        self._kv_initialized = False
        self._copies: Any = copies_for(self._kvstore, len(self._contexts))
        self._init_optimizer(optimizer, optimizer_params or {})
        self._scale = self._optimizer.rescale_grad
        if isinstance(self._copies, CopiesOnRanks):
            self._watchers = share_first_weights(self._copies, self._distinct)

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

    def _init_kvstore(self) -> None:
        """Settle how gradients are summed, now that the parameters are in their contexts."""
        store, settings = self._kvstore, self._kvstore_params
        if settings["update_on_kvstore"] and store and not store.is_capable(store.OPTIMIZER):
            raise MXValueError(
                f"{type(store).__name__} has no optimizer for update_on_kvstore=True"
            )
        if isinstance(settings["kvstore"], str) and is_builtin(store):
            store._set_updater(self._updaters[0])  # for its own methods that save and load states
        self._contexts = self._check_contexts()
        self._copies = copies_for(store, len(self._contexts))
        self._kv_initialized = True

    @property
    def _distributed(self) -> bool:
        return isinstance(self._copies, CopiesOnRanks)

    @property
    def _params_to_init(self) -> list[Parameter]:
        """Those that have no values yet, and so cannot have been shared."""
        return [param for param in self._params if param._data is None]

    def _init_params(self) -> None:
        """Under "dist_sync", give all ranks rank 0's present values."""
        if self._distributed:
            self._copies.share_values(self._placed())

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
        self._check_and_rescale_grad(self._scale / batch_size)
        self._prepare()
        if self._copies is not None and not ignore_stale_grad:
            indices, weights, _ = self._gather()  # before the sums change the gradients
            if stale := [place for place, weight in enumerate(weights) if not weight._fresh_grad]:
                self._refuse_stale(indices, weights, stale[0])
        self._allreduce_grads()
        self._update(ignore_stale_grad)

    def allreduce_grads(self) -> None:
        """The first half of `step`: give each context and rank the sum of the gradients of all."""
        self._prepare()
        self._allreduce_grads()

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """The second half of `step`, for use after `allreduce_grads` and any change to them."""
        self._check_and_rescale_grad(self._scale / batch_size)
        self._prepare()
        self._update(ignore_stale_grad)

    def _prepare(self) -> None:
        # reset_ctx or load_parameters may have moved the parameters since the last step.
        contexts = self._params[0]._ctx_list if self._params else ()
        if not self._kv_initialized or (contexts and contexts != self._contexts):
            self._init_kvstore()

    def _check_and_rescale_grad(self, scale: float) -> None:
        self._optimizer.rescale_grad = scale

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
        if len(weights) != len(indices) * len(self._contexts):
            self._init_kvstore()  # says which are in other contexts
        return indices, weights, grads

    def _placed(self) -> list[Weight]:
        return [Weight(i, p.name, p._data, p._grad or ()) for i, p in self._distinct if p._data]

    def _allreduce_grads(self) -> None:
        """Subclasses that have their own transport override this."""
        if self._copies is None:
            return
        trained = [weight for weight in self._placed() if weight.grads]
        fresh = {weight.key: [x._fresh_grad for x in weight.values] for weight in trained}
        idle = {key for key, flags in fresh.items() if not any(flags)}
        idle = self._copies.idle_everywhere(trained, idle, self._optimizer)
        if len(idle) < len(trained):  # else they were all written by something other than backward
            trained = [weight for weight in trained if weight.key not in idle]
            for key, _, values, grads in trained:
                for value, grad, is_fresh in zip(values, grads, fresh[key], strict=True):
                    if not is_fresh:  # it gets what the other copies have
                        grad[:], value._fresh_grad = 0, True
        with autograd.pause():
            self._copies.sum_grads(trained)

    def _update(self, ignore_stale_grad: bool = False) -> None:
        indices, weights, grads = self._gather()
        count = len(self._contexts)
        stale = autograd._take_fresh_grads(weights)
        if stale and not ignore_stale_grad:
            for place, weight in enumerate(weights):
                weight._fresh_grad = place not in stale
            self._refuse_stale(indices, weights, stale[0])
        if count == 1 and not stale and self._copies is None:
            self._updaters[0](indices, grads, weights)
            return
        skipped = set(stale)
        separate = count if self._copies is None else 1
        while len(self._updaters) < separate:  # each starts from any states that were loaded
            self._updaters.append(optimizers.get_updater(self._optimizer))
            self._updaters[-1].states = copy.deepcopy(self._updaters[0].states)
        for context in range(separate):
            places = [
                place for place in range(context, len(weights), count) if place not in skipped
            ]
            updated = [indices[place // count] for place in places]
            self._updaters[context](
                updated, [grads[i] for i in places], [weights[i] for i in places]
            )
        if self._copies is not None:
            keys = set(updated)
            self._copies.follow_first([w for w in self._placed() if w.key in keys], self._placed)

    def _refuse_stale(self, indices: list[int], weights: list[NDArray], place: int) -> NoReturn:
        name = self._params[indices[place * len(indices) // len(weights)]].name
        raise UserWarning(
            f"backward has not written the gradient of {name} in {weights[place].context} "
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
