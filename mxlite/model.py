"""Checkpoints, and the steps of training with a KVStore for programs that have their own Module."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from . import kvstore as kvstores
from . import ndarray as nd
from . import symbol as sym
from ._arguments import refuse
from ._files import Path
from .base import MXValueError
from .ndarray import NDArray

Params = dict[str, NDArray]
Replicas = Sequence[Sequence[Any]]  # for each parameter, its arrays in all the contexts


class BatchEndParam(NamedTuple):
    """What batch-end callbacks are given."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: Any


def _params_file(prefix: Any, epoch: int, extension: str = "params") -> str:
    return f"{prefix}-{int(epoch):04d}.{extension}"


def _write_params(path: Path, arg_params: Mapping[str, Any], aux_params: Mapping[str, Any]) -> None:
    groups = {"arg": arg_params, "aux": aux_params}
    nd.save(path, {f"{kind}:{name}": x for kind in groups for name, x in groups[kind].items()})


def _read_params(path: Path) -> tuple[Params, Params]:
    groups: dict[str, Params] = {"arg": {}, "aux": {}}
    saved = nd.load(path) or {}
    if not isinstance(saved, dict):
        raise MXValueError(f"{path} is not a checkpoint, as its arrays have no names")
    for key, x in saved.items():
        kind, _, name = key.partition(":")
        if kind not in groups:
            raise MXValueError(f"{path} is not a checkpoint, as {key!r} lacks arg: or aux:")
        groups[kind][name] = x
    return groups["arg"], groups["aux"]


def save_checkpoint(
    prefix: Any,
    epoch: int,
    symbol: Any,
    arg_params: Mapping[str, NDArray],
    aux_params: Mapping[str, NDArray],
    remove_amp_cast: bool = True,
) -> None:
    """Write `prefix-0001.params` for epoch 1, and `prefix-symbol.json` unless `symbol` is None."""
    _write_params(_params_file(prefix, epoch), arg_params, aux_params)
    if symbol is not None:
        symbol.save(f"{prefix}-symbol.json", remove_amp_cast=remove_amp_cast)
    logging.info('Saved checkpoint to "%s"', _params_file(prefix, epoch))


def load_params(prefix: Any, epoch: int) -> tuple[Params, Params]:
    """The arguments and the auxiliary states of a checkpoint, by name."""
    return _read_params(_params_file(prefix, epoch))


def load_checkpoint(prefix: Any, epoch: int) -> tuple[sym.Symbol, Params, Params]:
    """The graph, the arguments and the auxiliary states that `save_checkpoint` wrote."""
    return sym.load(f"{prefix}-symbol.json"), *load_params(prefix, epoch)


def _create_kvstore(kvstore: Any, num_device: int, arg_params: Any) -> tuple[Any, bool]:
    """The store, if one is needed, and whether the optimizer should run on it."""
    if isinstance(kvstore, str):
        store = kvstores.create(kvstore)
        kvstore = None if num_device == 1 and type(store) is kvstores.KVStore else store
    elif kvstore is not None and not isinstance(kvstore, kvstores.KVStoreBase):
        refuse("kvstore", "a KVStore, its type or None", kvstore)
    return kvstore, isinstance(kvstore, kvstores.KVStore)


def _initialize_kvstore(
    kvstore: Any,
    param_arrays: Replicas,
    arg_params: Mapping[str, NDArray],
    param_names: Sequence[str],
    update_on_kvstore: bool,
) -> None:
    for name, weights in zip(param_names, param_arrays, strict=True):
        kvstore.broadcast(name, arg_params[name], weights if update_on_kvstore else [])


def _update_params_on_kvstore(
    param_arrays: Replicas, grad_arrays: Replicas, kvstore: Any, param_names: Sequence[str]
) -> None:
    for name, weights, grads in zip(param_names, param_arrays, grad_arrays, strict=True):
        if grads[0] is not None:
            kvstore.pushpull(name, grads, out=weights)


def _update_params(
    param_arrays: Replicas,
    grad_arrays: Replicas,
    updater: Any,
    num_device: int,
    kvstore: Any = None,
    param_names: Any = None,
) -> None:
    """Sum the gradients if there is a store, and update each context under indices of its own."""
    trained = [i for i, grads in enumerate(grad_arrays) if grads[0] is not None]
    if kvstore:
        kvstore.pushpull([param_names[i] for i in trained], [grad_arrays[i] for i in trained])
    for k in range(num_device):
        grads, weights = ([arrays[i][k] for i in trained] for arrays in (grad_arrays, param_arrays))
        updater([i * num_device + k for i in trained], grads, weights)


if TYPE_CHECKING:
    from ._feed_forward import FeedForward  # noqa: F401


def __getattr__(name: str) -> Any:
    """FeedForward is made of a Module, which in turn imports this file."""
    if name != "FeedForward":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._feed_forward import FeedForward

    return FeedForward
