"""The autograd interface of MXNet 0.9, in which training and recording are one mode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from .. import autograd
from ..autograd import mark_variables
from ..ndarray import NDArray, zeros_like

__all__ = [
    "NDArray",
    "backward",
    "compute_gradient",
    "grad",
    "grad_and_loss",
    "mark_variables",
    "set_is_training",
    "test_section",
    "train_section",
    "zeros_like",
]


def set_is_training(is_train: bool) -> bool:
    """Turn both training and recording on or off, and return what training was."""
    autograd.set_recording(is_train)
    return autograd.set_training(is_train)


def train_section() -> Any:
    """A block that is recorded, in training mode."""
    return autograd.record()


def test_section() -> Any:
    """A block that is neither recorded nor in training mode."""
    return autograd.pause()


test_section.__test__ = False  # type: ignore[attr-defined]  # or pytest runs it where it is imported


def backward(outputs: Any, out_grads: Any = None, retain_graph: bool = False) -> None:
    autograd.backward(outputs, out_grads, retain_graph)


def compute_gradient(outputs: Any) -> None:
    backward(outputs)


def grad_and_loss(
    func: Callable[..., Any], argnum: int | Sequence[int] | None = None
) -> Callable[..., Any]:
    """Wrap `func` to return its gradients, for the arguments at `argnum`, and its result."""

    @wraps(func)
    def differentiated(*args: Any) -> tuple[list[Any], Any]:
        positions = [argnum] if isinstance(argnum, int) else argnum
        variables = args if positions is None else [args[i] for i in positions]
        gradients = [x.zeros_like().detach() for x in variables]
        mark_variables(variables, gradients)
        with train_section():
            result = func(*args)
        backward(result)
        return gradients, result

    return differentiated


def grad(func: Callable[..., Any], argnum: int | Sequence[int] | None = None) -> Callable[..., Any]:
    """As `grad_and_loss`, with the gradients alone."""
    both = grad_and_loss(func, argnum)
    return wraps(func)(lambda *args: both(*args)[0])
