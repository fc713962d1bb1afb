"""The rarer optimizers, written with array arithmetic."""

from __future__ import annotations

import math
from typing import Any

from .. import ndarray as nd
from ..base import MXValueError
from ..ndarray import NDArray
from .base import Index, Optimizer, register
from .fused import zeros_like

__all__ = ["DCASGD", "LBSGD", "SGLD", "Nadam", "Test"]


@register
class Nadam(Optimizer):
    """Adam with Nesterov momentum, which warms up at the pace `schedule_decay`."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon
        self.schedule_decay = schedule_decay
        self.m_schedule = 1.0  # the product of the momenta so far, over all weights as in MXNet

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return zeros_like(weight, 2)

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        lr, wd, t = self._begin(index)
        now, ahead = (self.beta1 * (1 - 0.96 ** (n * self.schedule_decay) / 2) for n in (t, t + 1))
        self.m_schedule *= now
        grad = self._clip(grad * self.rescale_grad + weight * wd)
        mean, var = state
        mean += (grad - mean) * (1 - self.beta1)
        var += (grad * grad - var) * (1 - self.beta2)
        step = grad * (lr * (1 - now) / (1 - self.m_schedule))
        step += mean * (lr * ahead / (1 - self.m_schedule * ahead))
        weight -= step / (nd.sqrt(var / (1 - self.beta2**t)) + self.epsilon)


@register
class DCASGD(Optimizer):
    """SGD that corrects a late gradient, by `lamda` times the weight's change since the last."""

    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lamda = momentum, lamda

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return None if self.momentum == 0 else zeros_like(weight, 1)[0], weight.copy()

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        lr, wd, _ = self._begin(index)
        mom, previous = state
        grad = self._clip(grad * self.rescale_grad)
        grad += grad * grad * (weight - previous) * self.lamda
        previous[:] = weight
        _descend(weight, grad, mom, self.momentum, lr=lr, wd=wd)


def _descend(weight: NDArray, grad: NDArray, mom: Any, momentum: float, **attrs: Any) -> None:
    if mom is None:
        nd.sgd_update(weight, grad, out=weight, **attrs)
    else:
        nd.sgd_mom_update(weight, grad, mom, out=weight, momentum=momentum, **attrs)


@register
class SGLD(Optimizer):
    """Langevin dynamics: half a step of SGD, plus normal noise whose variance is the rate."""

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        lr, wd, _ = self._begin(index)
        nd.sgd_update(weight, self._clip(grad * self.rescale_grad), lr=lr / 2, wd=wd, out=weight)
        weight += nd.random.normal(0, math.sqrt(lr), shape=weight.shape, dtype=weight.dtype)


@register
class LBSGD(Optimizer):
    """SGD for large batches: it steps once with the mean of every `batch_scale` gradients.

    The rate grows to `batch_scale` times its own over `warmup_epochs`, along a "linear", "power2"
    or "sqrt" curve. With "lars" it follows the ratio of each layer's weight to its gradient.
    """

    _POWERS = {"linear": 1, "power2": 2, "sqrt": 0.5}

    def __init__(
        self,
        momentum: float = 0.0,
        multi_precision: bool = False,
        warmup_strategy: str = "linear",
        warmup_epochs: int = 5,
        batch_scale: int = 1,
        updates_per_epoch: int = 32,
        begin_epoch: int = 0,
        num_epochs: int = 60,
        **kwargs: Any,
    ) -> None:
        super().__init__(multi_precision=multi_precision, **kwargs)
        if warmup_strategy not in (*self._POWERS, "lars"):
            choices = "linear, power2, sqrt or lars"
            raise MXValueError(f"warmup_strategy must be {choices}, not {warmup_strategy!r}")
        self.momentum, self.batch_scale, self.num_epochs = momentum, batch_scale, num_epochs
        self.warmup_strategy, self.warmup_epochs = warmup_strategy, warmup_epochs
        self.updates_per_epoch = updates_per_epoch
        self.init_updates = begin_epoch * updates_per_epoch
        self.cumgrads: dict[Index, dict[str, Any]] = {}

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return None if self.momentum == 0 else zeros_like(weight, 1)[0]

    def _boost(self, count: int, weight: NDArray, grad: NDArray, wd: float) -> float:
        if self.warmup_strategy == "lars":
            size, slope = nd.multi_sum_sq(weight, grad).asnumpy().tolist()
            return min(max(math.sqrt(size / (slope + wd * size + 1e-18)), 0.01), 100)
        length = self.warmup_epochs * self.updates_per_epoch
        progress = count / length if count < length else 1
        return 1 + (self.batch_scale - 1) * progress ** self._POWERS[self.warmup_strategy]

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        # As in MXNet, the rate is the one from before this update is counted.
        lr, wd = self._get_lr(index), self._get_wd(index)
        self._update_count(index)
        pending = self.cumgrads.setdefault(index, {"cum_grad": 0, "num_cums": self.init_updates})
        pending["cum_grad"] = grad + pending["cum_grad"]
        pending["num_cums"] += 1
        if pending["num_cums"] % self.batch_scale:
            return
        grad, pending["cum_grad"] = pending["cum_grad"] / self.batch_scale, 0
        lr *= self._boost(pending["num_cums"], weight, grad, wd)
        _descend(weight, self._clip(grad * self.rescale_grad), state, self.momentum, lr=lr, wd=wd)


@register
class Test(Optimizer):
    """Adds the rescaled gradient to the weight, and keeps a copy as the state. For tests."""

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return zeros_like(weight, 1)[0]

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        weight += grad * self.rescale_grad
        state[:] = weight
