"""Small helpers. The NumPy-like semantics of MXNet's mx.np are always off."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar

from ._unsupported import NUMPY, refusal
from .base import MXValueError
from .base import py_str as py_str
from .context import gpu_memory_info, num_gpus

_T = TypeVar("_T")


def get_gpu_count() -> int:
    return num_gpus()


def get_gpu_memory(gpu_dev_id: int) -> tuple[int, int]:
    return gpu_memory_info(gpu_dev_id)


def get_cuda_compute_capability(ctx: Any) -> int:
    raise MXValueError(f"{ctx} is not a GPU that mxlite can use")


def makedirs(d: str) -> None:
    os.makedirs(d, exist_ok=True)


def getenv(name: str) -> str | None:
    return os.environ.get(name)


def setenv(name: str, value: str | None) -> None:
    """None removes the variable."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def set_module(module: str | None) -> Callable[[_T], _T]:
    """A decorator that sets `__module__`."""

    def decorate(target: _T) -> _T:
        if module is not None:
            target.__module__ = module
        return target

    return decorate


def is_np_array() -> bool:
    return False


def is_np_shape() -> bool:
    return False


def set_np_shape(active: bool) -> bool:
    """Raises if `active`. Returns the previous state."""
    if active:
        refusal("mx.set_np, mx.np_shape and their relatives", NUMPY)()
    return False


def set_np(shape: bool = True, array: bool = True) -> None:
    set_np_shape(shape or array)


def reset_np() -> None:
    set_np(shape=False, array=False)


@contextmanager
def np_shape(active: bool = True) -> Iterator[None]:
    """A `with` block that raises on entry if `active`."""
    set_np_shape(active)
    yield


np_array = _NumpyShapeScope = _NumpyArrayScope = np_shape


def use_np(func: _T) -> _T:
    """The function or class raises when it is used, so that the rest of its module still loads."""
    refuse = refusal(getattr(func, "__name__", "a function with @use_np"), NUMPY)
    if isinstance(func, type):
        func.__init__ = refuse  # type: ignore[misc]
        return func
    return wraps(func)(refuse)  # type: ignore[arg-type, return-value]


use_np_array = use_np_shape = wrap_np_unary_func = wrap_np_binary_func = use_np
