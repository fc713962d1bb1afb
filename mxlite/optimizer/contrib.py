"""The contributed optimizers."""

from __future__ import annotations

from typing import Any

from .. import ndarray as nd
from ..base import MXAssertionError
from ..ndarray import NDArray
from .base import Index, Optimizer, register


@register
class GroupAdaGrad(Optimizer):
    """AdaGrad with one accumulator for each row of a matrix, and no weight decay."""

    def __init__(self, eps: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps = eps

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return nd.zeros((weight.shape[0], 1), weight.context, weight.dtype)

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        if self._get_wd(index) != 0:
            raise MXAssertionError("GroupAdaGrad has no weight decay, so wd must be 0")
        lr, _, _ = self._begin(index)
        grad = self._clip(grad * self.rescale_grad)
        attrs = {"lr": lr, "epsilon": self.float_stable_eps}
        nd.contrib.group_adagrad_update(weight, grad, state, out=weight, **attrs)
