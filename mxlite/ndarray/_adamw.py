"""The AdamW and LAMB updates, in the forms that `nd.contrib` gives them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _internal
from .creation import full
from .ndarray import NDArray

__all__ = [
    *("adamw_update", "mp_adamw_update", "multi_adamw_update", "multi_mp_adamw_update"),
    *("multi_lamb_update", "multi_mp_lamb_update"),
]

Arrays = Sequence[NDArray]
Numbers = Sequence[float]


def _scale(rescale_grad: NDArray | float) -> NDArray:
    return rescale_grad if isinstance(rescale_grad, NDArray) else full(1, rescale_grad)


def _interleaved(*lists: Arrays) -> list[NDArray]:
    return [x for group in zip(*lists, strict=True) for x in group]


def adamw_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    rescale_grad: NDArray | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """A step of Adam with decoupled weight decay, left out if `rescale_grad` is 0 or not finite."""
    arrays = weight, grad, mean, var, _scale(rescale_grad)
    return _internal._adamw_update(
        *arrays, lr, beta1, beta2, epsilon, wd, eta, clip_gradient, out=out
    )


def mp_adamw_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    weight32: NDArray,
    rescale_grad: NDArray | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """As `adamw_update`, from `weight32`, a float32 copy of the weight."""
    arrays = weight, grad, mean, var, weight32, _scale(rescale_grad)
    return _internal._mp_adamw_update(
        *arrays, lr, beta1, beta2, epsilon, wd, eta, clip_gradient, out=out
    )


def multi_adamw_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    rescale_grad: NDArray | float,
    lrs: Numbers,
    wds: Numbers,
    etas: Numbers,
    out: Arrays | None = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> Any:
    """As `adamw_update`, for lists of weights."""
    arrays = *_interleaved(weights, grads, mean, var), _scale(rescale_grad)
    kwargs.update(lrs=lrs, wds=wds, etas=etas, num_weights=size or len(weights))
    return _internal._multi_adamw_update(*arrays, out=out, **kwargs)


def multi_mp_adamw_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    weights32: Arrays,
    rescale_grad: NDArray | float,
    lrs: Numbers,
    wds: Numbers,
    etas: Numbers,
    out: Arrays | None = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> Any:
    """As `mp_adamw_update`, for lists of weights."""
    arrays = *_interleaved(weights, grads, mean, var, weights32), _scale(rescale_grad)
    kwargs.update(lrs=lrs, wds=wds, etas=etas, num_weights=size or len(weights))
    return _internal._multi_mp_adamw_update(*arrays, out=out, **kwargs)


def multi_lamb_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    step_count: Sequence[int],
    lrs: Numbers,
    wds: Numbers,
    out: Arrays | None = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """A step of LAMB for each of the weights."""
    arrays = _interleaved(weights, grads, mean, var)
    kwargs.update(step_count=step_count, learning_rates=lrs, wds=wds)
    return _internal._multi_lamb_update(
        *arrays, out=out, num_tensors=num_tensors or len(weights), **kwargs
    )


def multi_mp_lamb_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    weights32: Arrays,
    step_count: Sequence[int],
    lrs: Numbers,
    wds: Numbers,
    out: Arrays | None = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """As `multi_lamb_update`, from `weights32`, float32 copies of the weights."""
    arrays = _interleaved(weights, grads, mean, var, weights32)
    kwargs.update(step_count=step_count, learning_rates=lrs, wds=wds)
    return _internal._multi_mp_lamb_update(
        *arrays, out=out, num_tensors=num_tensors or len(weights), **kwargs
    )
