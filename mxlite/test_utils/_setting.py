"""What a test runs in: the context, the machine and the environment."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any

import numpy as np

from ..base import MXValueError
from ..context import Context, current_context
from ..util import getenv, setenv

__all__ = [
    *("default_context", "default_dtype", "discard_stderr", "environment", "has_tvm_ops"),
    *("is_aarch64_run", "is_cd_run", "is_op_runnable", "list_gpus", "retry", "set_default_context"),
]


def default_context() -> Context:
    return current_context()


def set_default_context(ctx: Context) -> None:
    """For this thread."""
    Context.default_ctx = ctx


def default_dtype() -> Any:
    return np.float32


def list_gpus() -> range:
    return range(0)


def has_tvm_ops() -> bool:
    return False


def is_op_runnable() -> bool:
    return True


def is_aarch64_run() -> bool:
    return platform.machine() == "aarch64"


def is_cd_run() -> bool:
    return getenv("CD_JOB") == "1"


@contextmanager
def environment(*args: Any) -> Iterator[None]:
    """Sets variables in a `with` block or a decorated function.

    It takes a name and a value, or a dict. A value of None removes the variable.
    """
    values = dict([args] if len(args) == 2 else args[0])
    previous = {name: getenv(name) for name in values}
    try:
        for name, value in values.items():
            setenv(name, value)
        yield
    finally:
        for name, value in previous.items():
            setenv(name, value)


@contextmanager
def discard_stderr() -> Iterator[None]:
    """Also what native code writes."""
    sys.stderr.flush()
    with open(os.dup(2), "wb") as original, open(os.devnull, "wb") as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original.fileno(), 2)


def retry(n: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that gives a test up to `n` tries to pass its assertions."""
    if n < 1:
        raise MXValueError(f"a test needs at least one try, not {n}")

    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(test)
        def retried(*args: Any, **kwargs: Any) -> Any:
            for _ in range(n - 1):
                with suppress(AssertionError):
                    return test(*args, **kwargs)
            return test(*args, **kwargs)

        return retried

    return decorate
