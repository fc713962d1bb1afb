"""The AdamW and LAMB updates, in the forms that `nd.contrib` and `sym.contrib` give them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _frontend
from ._arguments import is_scalar

__all__ = [
    *("adamw_update", "mp_adamw_update", "multi_adamw_update", "multi_mp_adamw_update"),
    *("multi_lamb_update", "multi_mp_lamb_update"),
]

Operand = Any  # an NDArray or a Symbol
Operands = Sequence[Operand]
Numbers = Sequence[float]


def _namespace(weight: Operand) -> Any:
    from . import ndarray, symbol

    return symbol if isinstance(weight, _frontend.symbol.SymbolBase) else ndarray


def _apply(operator: str, operands: Operands, **attrs: Any) -> Any:
    return getattr(_namespace(operands[0])._internal, operator)(*operands, **attrs)


def _scale(rescale_grad: Operand | float, weight: Operand) -> Operand:
    return _namespace(weight).full(1, rescale_grad) if is_scalar(rescale_grad) else rescale_grad


def _interleaved(*lists: Operands) -> list[Operand]:
    return [x for group in zip(*lists, strict=True) for x in group]


def adamw_update(
    weight: Operand,
    grad: Operand,
    mean: Operand,
    var: Operand,
    rescale_grad: Operand | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: Operand | None = None,
    name: str | None = None,
) -> Operand:
    """A step of Adam with decoupled weight decay, left out if `rescale_grad` is 0 or not finite."""
    arrays = weight, grad, mean, var, _scale(rescale_grad, weight)
    rates = {"lr": lr, "eta": eta, "beta1": beta1, "beta2": beta2, "epsilon": epsilon, "wd": wd}
    return _apply("_adamw_update", arrays, **rates, clip_gradient=clip_gradient, out=out, name=name)


def mp_adamw_update(
    weight: Operand,
    grad: Operand,
    mean: Operand,
    var: Operand,
    weight32: Operand,
    rescale_grad: Operand | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: Operand | None = None,
    name: str | None = None,
) -> Operand:
    """As `adamw_update`, from `weight32`, a float32 copy of the weight."""
    arrays = weight, grad, mean, var, weight32, _scale(rescale_grad, weight)
    rates = {"lr": lr, "eta": eta, "beta1": beta1, "beta2": beta2, "epsilon": epsilon, "wd": wd}
    return _apply(
        "_mp_adamw_update", arrays, **rates, clip_gradient=clip_gradient, out=out, name=name
    )


def multi_adamw_update(
    weights: Operands,
    grads: Operands,
    mean: Operands,
    var: Operands,
    rescale_grad: Operand | float,
    lrs: Numbers,
    wds: Numbers,
    etas: Numbers,
    out: Operands | None = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> Any:
    """As `adamw_update`, for lists of weights."""
    arrays = *_interleaved(weights, grads, mean, var), _scale(rescale_grad, weights[0])
    kwargs.update(lrs=lrs, wds=wds, etas=etas, num_weights=size or len(weights))
    return _apply("_multi_adamw_update", arrays, out=out, name=name, **kwargs)


def multi_mp_adamw_update(
    weights: Operands,
    grads: Operands,
    mean: Operands,
    var: Operands,
    weights32: Operands,
    rescale_grad: Operand | float,
    lrs: Numbers,
    wds: Numbers,
    etas: Numbers,
    out: Operands | None = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> Any:
    """As `mp_adamw_update`, for lists of weights."""
    arrays = *_interleaved(weights, grads, mean, var, weights32), _scale(rescale_grad, weights[0])
    kwargs.update(lrs=lrs, wds=wds, etas=etas, num_weights=size or len(weights))
    return _apply("_multi_mp_adamw_update", arrays, out=out, name=name, **kwargs)


def multi_lamb_update(
    weights: Operands,
    grads: Operands,
    mean: Operands,
    var: Operands,
    step_count: Sequence[int],
    lrs: Numbers,
    wds: Numbers,
    out: Operands | None = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """A step of LAMB for each of the weights."""
    arrays = _interleaved(weights, grads, mean, var)
    kwargs.update(step_count=step_count, learning_rates=lrs, wds=wds)
    return _apply(
        "_multi_lamb_update", arrays, out=out, num_tensors=num_tensors or len(weights), **kwargs
    )


def multi_mp_lamb_update(
    weights: Operands,
    grads: Operands,
    mean: Operands,
    var: Operands,
    weights32: Operands,
    step_count: Sequence[int],
    lrs: Numbers,
    wds: Numbers,
    out: Operands | None = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """As `multi_lamb_update`, from `weights32`, float32 copies of the weights."""
    arrays = _interleaved(weights, grads, mean, var, weights32)
    kwargs.update(step_count=step_count, learning_rates=lrs, wds=wds)
    return _apply(
        "_multi_mp_lamb_update", arrays, out=out, num_tensors=num_tensors or len(weights), **kwargs
    )
