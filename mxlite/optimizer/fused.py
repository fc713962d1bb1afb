"""The optimizers that update all the weights of a model in one operator call."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _frontend
from .. import ndarray as nd
from ..ndarray import NDArray
from .base import Index, Optimizer, register

__all__ = [
    *("FTML", "LAMB", "LARS", "NAG", "SGD", "AdaDelta", "AdaGrad", "Adam", "Adamax", "Ftrl"),
    *("RMSProp", "Signum", "ccSGD"),
]

_from_numpy = _frontend.ndarray.from_numpy
Arrays = Sequence[NDArray]
# The learning rates, weight decays and update counts of some weights.
Rates = tuple[list[float], list[float], list[int]]


def zeros_like(weight: NDArray, count: int) -> tuple[NDArray, ...]:
    return tuple(nd.zeros(weight.shape, weight.context, weight.dtype) for _ in range(count))


def _interleaved(weights: Arrays, grads: Arrays, states: Sequence[Any]) -> list[NDArray]:
    arrays: list[NDArray] = []
    for weight, grad, state in zip(weights, grads, states, strict=True):
        if state is None:
            arrays += weight, grad
        elif isinstance(state, NDArray):
            arrays += weight, grad, state
        else:
            arrays += weight, grad, *state
    return arrays


class FusedOptimizer(Optimizer):
    """Its `update` also takes lists. A subclass names a rule of the operator `_optimizer_step`."""

    _num_states = 2

    def _rule(self, state: Any) -> dict[str, Any]:
        """The operator's attributes, for weights with a state like this one."""
        raise NotImplementedError

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return zeros_like(weight, self._num_states)

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        self._update_impl(index, weight, grad, state)

    def _update_impl(
        self, index: Any, weight: Any, grad: Any, state: Any, multi_precision: bool = False
    ) -> None:
        if not isinstance(weight, (list, tuple)):
            index, weight, grad, state = [index], [weight], [grad], [state]
        if multi_precision:
            Optimizer.update_multi_precision(self, index, weight, grad, state)
            return
        self._update_count(index)
        # A subclass may override either the singular or the plural method.
        cls, counts = type(self), self._index_update_count
        lrs = self._get_lrs(index) if cls._get_lr is _GET_LR else list(map(self._get_lr, index))
        wds = self._get_wds(index) if cls._get_wd is _GET_WD else list(map(self._get_wd, index))
        self._step(index, weight, grad, state, (lrs, wds, [counts[i] for i in index]))

    def _step(
        self, indices: Sequence[Index], weights: Arrays, grads: Arrays, states: Any, rates: Rates
    ) -> None:
        nd._internal._optimizer_step(
            _from_numpy(np.array(rates, np.float64)),
            *_interleaved(weights, grads, states),
            rescale_grad=self.rescale_grad,
            clip_gradient=self.clip_gradient or -1,
            **self._rule(states[0]),
        )

    def _update_all(
        self, indices: Sequence[Index], weights: Sequence[Any], grads: Sequence[Any], states: Any
    ) -> None:
        # An `update` of the user's own expects one weight at a time.
        cls = type(self)
        if (cls.update, cls.update_multi_precision, cls._update_impl) != _TAKE_LISTS:
            super()._update_all(indices, weights, grads, states)
        else:
            self._update_impl(indices, weights, grads, states, self.multi_precision)


_GET_LR, _GET_WD = Optimizer._get_lr, Optimizer._get_wd
_TAKE_LISTS = FusedOptimizer.update, Optimizer.update_multi_precision, FusedOptimizer._update_impl


class _WithMomentum(FusedOptimizer):
    momentum: float

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return None if self.momentum == 0 else zeros_like(weight, 1)[0]

    def _rule(self, state: Any) -> dict[str, Any]:
        return {"rule": "sgd"} if state is None else {"rule": "sgd_mom", "momentum": self.momentum}


@register
class SGD(_WithMomentum):
    """Gradient descent: state = momentum * state - lr * (grad + wd * weight); weight += state.

    `lazy_update` makes no difference to dense arrays.
    """

    _master_position = 1

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lazy_update = momentum, lazy_update


@register
class ccSGD(SGD):
    """An old name of SGD."""


@register
class NAG(_WithMomentum):
    """Gradient descent with Nesterov momentum."""

    _master_position = 1

    def __init__(self, momentum: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum = momentum

    def _rule(self, state: Any) -> dict[str, Any]:
        return {"rule": "sgd"} if state is None else {"rule": "nag_mom", "momentum": self.momentum}


@register
class Signum(_WithMomentum):
    """Steps by the sign of the mean gradient. `wd_lh` is weight decay that bypasses the mean."""

    def __init__(
        self, learning_rate: float = 0.01, momentum: float = 0.9, wd_lh: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.momentum, self.wd_lh = momentum, wd_lh

    def _rule(self, state: Any) -> dict[str, Any]:
        rule = "signsgd" if state is None else "signum"
        return {"rule": rule, "momentum": self.momentum, "wd_lh": self.wd_lh}


@register
class LARS(SGD):
    """SGD with each layer's rate scaled by eta * |weight| / (|grad| + wd * |weight| + eps).

    Names that end in gamma, beta or bias keep the plain rate. With `momentum_correction` the
    momentum is rescaled when the learning rate changes.
    """

    _decayed_suffixes = ("_weight",)
    cur_lr: Any = None
    last_lr: Any = None
    _corrected_update = -1  # the update that `cur_lr` belongs to

    def __init__(
        self,
        momentum: float = 0.0,
        lazy_update: bool = True,
        eta: float = 0.001,
        eps: float = 0,
        momentum_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(momentum, lazy_update, **kwargs)
        self.eta, self.eps, self.momentum_correction = eta, eps, momentum_correction

    def _step(
        self, indices: Sequence[Index], weights: Arrays, grads: Arrays, states: Any, rates: Rates
    ) -> None:
        if self._corrected_update != self.num_update:
            self._corrected_update = self.num_update
            self.last_lr, self.cur_lr = self.cur_lr, self.learning_rate
        lrs, wds, _ = rates
        sums = nd.multi_sum_sq(*weights, *grads).asnumpy().reshape(2, -1).T.tolist()
        for i, (index, squares) in enumerate(zip(indices, sums, strict=True)):
            size, slope = map(math.sqrt, squares)
            name = self.idx2name.get(index, str(index))
            if size > 0 and slope > 0 and not name.endswith(("gamma", "beta", "bias")):
                divisor = slope * abs(self.rescale_grad) + wds[i] * size + self.eps
                lrs[i] *= self.eta * size / divisor if divisor else 1
        super()._step(indices, weights, grads, states, rates)

    def _rule(self, state: Any) -> dict[str, Any]:
        rule = super()._rule(state)
        if state is not None and self.momentum_correction and self.last_lr:
            rule["momentum"] *= self.cur_lr / self.last_lr
        return rule


class _WithMoments(FusedOptimizer):
    _rule_name: str
    beta1: float
    beta2: float
    epsilon = 0.0

    def _rule(self, state: Any) -> dict[str, Any]:
        decays = {"beta1": self.beta1, "beta2": self.beta2}
        return {"rule": self._rule_name, "epsilon": self.epsilon, **decays}


@register
class Adam(_WithMoments):
    """Steps by the mean gradient over the root of the mean squared gradient.

    Weight decay is added to the gradient. `lazy_update` makes no difference to dense arrays.
    """

    _rule_name = "adam"

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.lazy_update = beta1, beta2, epsilon, lazy_update


@register
class Adamax(_WithMoments):
    """Adam with a decaying maximum of the gradient's size as the divisor."""

    _rule_name = "adamax"

    def __init__(
        self, learning_rate: float = 0.002, beta1: float = 0.9, beta2: float = 0.999, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2 = beta1, beta2


@register
class FTML(_WithMoments):
    """Follow the Moving Leader."""

    _rule_name, _num_states = "ftml", 3

    def __init__(
        self, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-8, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon


@register
class LAMB(FusedOptimizer):
    """Adam with each layer's step scaled to its weight's norm, taken within the bounds."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        bias_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon
        self.lower_bound, self.upper_bound = lower_bound, upper_bound
        self.bias_correction = bias_correction

    def _step(
        self, indices: Sequence[Index], weights: Arrays, grads: Arrays, states: Any, rates: Rates
    ) -> None:
        nd._internal._multi_lamb_update(
            *_interleaved(weights, grads, states),
            out=weights,
            num_tensors=len(weights),
            learning_rates=rates[0],
            wds=rates[1],
            step_count=rates[2],
            beta1=self.beta1,
            beta2=self.beta2,
            epsilon=self.epsilon,
            bias_correction=self.bias_correction,
            lower_bound=self.lower_bound or -1,
            upper_bound=self.upper_bound or -1,
            rescale_grad=self.rescale_grad,
            clip_gradient=self.clip_gradient or -1,
        )


@register
class AdaGrad(FusedOptimizer):
    """Divides each gradient by the root of the sum of its squares so far, plus `eps`."""

    def __init__(self, eps: float = 1e-7, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps = eps

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return zeros_like(weight, 1)[0]

    def _rule(self, state: Any) -> dict[str, Any]:
        return {"rule": "adagrad", "epsilon": self.float_stable_eps}


@register
class AdaDelta(FusedOptimizer):
    """Scales each gradient by the ratio of recent steps to recent gradients; it has no rate."""

    def __init__(self, rho: float = 0.9, epsilon: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rho, self.epsilon = rho, epsilon

    def _rule(self, state: Any) -> dict[str, Any]:
        return {"rule": "adadelta", "beta1": self.rho, "epsilon": self.epsilon}


@register
class RMSProp(FusedOptimizer):
    """Divides each gradient by the root of its mean square, which decays by `gamma1`.

    If `centered`, it divides by the standard deviation instead, and has the momentum `gamma2`.
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        gamma1: float = 0.9,
        gamma2: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.gamma1, self.gamma2, self.epsilon = gamma1, gamma2, epsilon
        self.centered, self.clip_weights = centered, clip_weights

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return zeros_like(weight, 3 if self.centered else 1)

    def _rule(self, state: Any) -> dict[str, Any]:
        return {
            "rule": "rmspropalex" if self.centered else "rmsprop",
            "beta1": self.gamma1,
            "beta2": self.gamma2,
            "epsilon": self.epsilon,
            "clip_weights": self.clip_weights or -1,
        }


@register
class Ftrl(FusedOptimizer):
    """FTRL-Proximal, whose L1 penalty `lamda1` makes weights exactly zero."""

    def __init__(
        self, lamda1: float = 0.01, learning_rate: float = 0.1, beta: float = 1, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.lr = learning_rate  # as in MXNet, a scheduler keeps its own base_lr
        self.lamda1, self.beta = lamda1, beta

    def _rule(self, state: Any) -> dict[str, Any]:
        return {"rule": "ftrl", "lamda1": self.lamda1, "beta": self.beta}
