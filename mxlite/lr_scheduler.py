"""Learning rates as functions of the number of updates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from .base import MXValueError


class LRScheduler:
    """The base of schedules. A subclass defines `__call__`.

    For the first `warmup_steps` updates the rate is `warmup_begin_lr` ("constant"), or rises from
    it to `base_lr` ("linear"). An optimizer that has a learning rate puts it in `base_lr`.
    """

    def __init__(
        self,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        if warmup_begin_lr > base_lr:
            raise MXValueError(f"warmup_begin_lr {warmup_begin_lr} is above base_lr {base_lr}")
        if warmup_steps < 0:
            raise MXValueError(f"warmup_steps cannot be negative, but is {warmup_steps}")
        if warmup_mode not in ("linear", "constant"):
            raise MXValueError(f"warmup_mode must be linear or constant, not {warmup_mode!r}")
        self.base_lr = self.warmup_final_lr = base_lr
        self.warmup_steps, self.warmup_mode = warmup_steps, warmup_mode
        self.warmup_begin_lr = warmup_begin_lr

    def get_warmup_lr(self, num_update: int) -> float:
        if self.warmup_mode == "constant":
            return self.warmup_begin_lr
        rise = self.warmup_final_lr - self.warmup_begin_lr
        return self.warmup_begin_lr + rise * num_update / self.warmup_steps

    def __call__(self, num_update: int) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


def _checked_factor(factor: float) -> float:
    if factor > 1:
        raise MXValueError(f"factor cannot be above 1, but is {factor}")
    return factor


class FactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after every `step` updates, down to `stop_factor_lr`."""

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if step < 1:
            raise MXValueError(f"step must be at least 1, not {step}")
        self.step, self.factor, self.stop_factor_lr = step, _checked_factor(factor), stop_factor_lr
        self.count = 0  # the update after which the rate last fell

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        falls = math.ceil((num_update - self.count) / self.step) - 1
        if falls > 0:
            self.count += falls * self.step
            self.base_lr = max(self.base_lr * self.factor**falls, self.stop_factor_lr)
        return self.base_lr


class MultiFactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after each of the updates listed in `step`."""

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if len(step) == 0 or step[0] < 1 or any(a >= b for a, b in pairwise(step)):
            raise MXValueError(f"step must be a rising list of numbers from 1 up, not {step}")
        self.step, self.factor = step, _checked_factor(factor)
        self.cur_step_ind = self.count = 0

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        for milestone in self.step[self.cur_step_ind :]:
            if milestone >= num_update:
                break
            self.count, self.cur_step_ind = milestone, self.cur_step_ind + 1
            self.base_lr *= self.factor
        return self.base_lr


class _Annealing(LRScheduler):
    """Falls along a curve, from the constructor's `base_lr` to `final_lr` at `max_update`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if max_update < 1:
            raise MXValueError(f"max_update must be at least 1, not {max_update}")
        self.base_lr_orig, self.final_lr = base_lr, final_lr
        self.max_update, self.max_steps = max_update, max_update - warmup_steps

    def _height(self, progress: float) -> float:
        """Goes from 1 to 0 as `progress` goes from 0 to 1."""
        raise NotImplementedError

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        has_ended = num_update >= self.max_update
        height = self._height(1 if has_ended else (num_update - self.warmup_steps) / self.max_steps)
        self.base_lr = self.final_lr + (self.base_lr_orig - self.final_lr) * height
        return self.base_lr


class PolyScheduler(_Annealing):
    """Falls from `base_lr` to `final_lr` as (1 - progress) ** pwr, ending at `max_update`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(max_update, base_lr, final_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.power = pwr

    def _height(self, progress: float) -> float:
        return (1 - progress) ** self.power


class CosineScheduler(_Annealing):
    """Falls from `base_lr` to `final_lr` along half a cosine, ending at `max_update`."""

    def _height(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2
