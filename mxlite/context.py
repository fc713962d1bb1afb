"""Devices. mxlite computes on the CPU; `cpu(0)`, `cpu(1)`, ... are labels on one memory."""

from __future__ import annotations

from ._library import lib
from ._scope import Scope, Stack
from .base import MXValueError, UnsupportedError


class Context(Scope):
    """A device. In a `with` block it is the default for new arrays."""

    devtype2str = {1: "cpu", 2: "gpu", 3: "cpu_pinned", 5: "cpu_shared"}
    devstr2type = {name: number for number, name in devtype2str.items()}
    _stack = _default_ctx = Stack(lambda: cpu())

    def __init__(self, device_type: str | Context, device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id, device_type = device_type.device_id, device_type.device_type
        if device_type not in self.devstr2type:
            raise MXValueError(f"there is no device type {device_type!r}")
        self.device_typeid: int = self.devstr2type[device_type]
        self.device_id: int = device_id

    @property
    def device_type(self) -> str:
        return self.devtype2str[self.device_typeid]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash((self.device_typeid, self.device_id))

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def empty_cache(self) -> None:
        """Give the memory that is kept for reuse back to the system."""
        lib.mxl_runtime_trim()


def cpu(device_id: int = 0) -> Context:
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    """A GPU can be named, but putting an array on one raises."""
    return Context("gpu", device_id)


def num_gpus() -> int:
    return 0


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    raise UnsupportedError(f"there is no gpu({device_id}): mxlite computes on the CPU")


_DEFAULT = cpu()


def current_context() -> Context:
    """The context of the innermost `with` block in this thread, or cpu(0)."""
    scopes = Context._stack.scopes
    return scopes[-1] if scopes else _DEFAULT
