"""The interface of stores, and how one is found by its name."""

from __future__ import annotations

from typing import Any, NoReturn

from .. import autograd, registry
from .. import ndarray as nd
from .._arguments import refuse
from .._files import Path
from ..base import MXValueError, UnsupportedError, _as_list

# On the CPU, the types in each of these do the same.
_LOCAL_TYPES = (
    *("local", "local_update_cpu", "local_allreduce_cpu", "local_allreduce_device", "device"),
)
_DISTRIBUTED_TYPES = ("dist_sync", "dist_sync_device", "dist_device_sync", "dist")


class KVStoreBase:
    """The base of stores. For a Trainer or a Module, `broadcast` and `pushpull` are enough."""

    OPTIMIZER = "optimizer"
    kv_registry: dict[str, Any] = {}

    @staticmethod
    def register(klass: Any) -> Any:
        """A class decorator that lets `create` find a subclass by its name."""
        return registry.get_register_func(KVStoreBase, "kvstore")(klass)

    def _undefined(self, name: str) -> NoReturn:
        raise NotImplementedError(f"{type(self).__name__} does not define {name}")

    @property
    def type(self) -> str:
        """The name that `create` takes."""
        self._undefined("type")

    @property
    def rank(self) -> int:
        """The number of this process among the workers, from 0."""
        self._undefined("rank")

    @property
    def num_workers(self) -> int:
        self._undefined("num_workers")

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """Copy rank 0's `value` into `out` on every rank."""
        self._undefined("broadcast")

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """Write the sum of `value` over the ranks into `out`, or by default into `value`."""
        self._undefined("pushpull")

    def is_capable(self, capability: str) -> bool:
        """For `OPTIMIZER`, whether the store has the three methods that follow."""
        self._undefined("is_capable")

    def set_optimizer(self, optimizer: Any) -> None:
        self._undefined("set_optimizer")

    def save_optimizer_states(self, fname: Path, dump_optimizer: bool = False) -> None:
        self._undefined("save_optimizer_states")

    def load_optimizer_states(self, fname: Path) -> None:
        self._undefined("load_optimizer_states")


registry._REGISTRY[KVStoreBase] = KVStoreBase.kv_registry


def check_capability(capability: str) -> None:
    if capability.lower() != KVStoreBase.OPTIMIZER:
        raise MXValueError(f"there is no capability {capability!r}")


def refuse_compression(compression_params: Any) -> None:
    if compression_params:
        raise UnsupportedError("gradient compression is not supported")


@KVStoreBase.register
class TestStore(KVStoreBase):
    """The smallest store that training can use. It keeps nothing, and has no use for keys."""

    __test__ = False
    type, rank, num_workers = "teststore", 0, 1

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        with autograd.pause():
            for x in _as_list(out):
                x[:] = value

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        with autograd.pause():
            self.broadcast(key, nd.add_n(*_as_list(value)), value if out is None else out)

    @staticmethod
    def is_capable(capability: str) -> bool:
        check_capability(capability)
        return False


def create(name: str = "local") -> Any:
    """A store of the type "local", "device" or "dist_sync", or of a registered class."""
    if not isinstance(name, str):
        refuse("the type of a KVStore", "a string", name)
    kind = name.lower()
    if kind in KVStoreBase.kv_registry:
        return KVStoreBase.kv_registry[kind]()
    if kind in _LOCAL_TYPES:
        from .kvstore import KVStore

        return KVStore(kind)
    if kind in _DISTRIBUTED_TYPES:
        from ._distributed import DistributedKVStore

        return DistributedKVStore(kind)
    if "async" in kind or kind in ("nccl", "horovod", "byteps"):
        raise UnsupportedError(f"the KVStore {name!r} is not supported; use 'dist_sync' or 'local'")
    known = ", ".join((*_LOCAL_TYPES, *_DISTRIBUTED_TYPES, *KVStoreBase.kv_registry))
    raise MXValueError(f"there is no KVStore {name!r}; there are {known}")
