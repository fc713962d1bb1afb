"""Layers that normalize, and then scale by `gamma` and shift by `beta`.

`scale` and `center` say whether those two are learned.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..block import HybridBlock
from ..parameter import Parameter


class _Normalization(HybridBlock):
    _kwargs: dict[str, Any]

    def _vector(
        self, name: str, size: int, init: Any, is_learned: bool, **kwargs: Any
    ) -> Parameter:
        grad_req = "write" if is_learned else "null"
        return self._lazy_param(name, (size,), init, grad_req=grad_req, **kwargs)

    def _describe(self, **more: Any) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in (self._kwargs | more).items())
        return f"{type(self).__name__}({settings})"

    def __repr__(self) -> str:
        return self._describe(in_channels=self._reg_params["gamma"].shape[0])


class BatchNorm(_Normalization):
    """Normalizes each channel: over the batch in training, else by its running statistics."""

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"axis": axis, "eps": epsilon, "momentum": momentum}
        self._kwargs |= {"fix_gamma": not scale, "use_global_stats": use_global_stats}
        if in_channels:
            self.in_channels = in_channels

        def vector(name: str, init: Any, is_learned: bool = False) -> Parameter:
            return self._vector(name, in_channels, init, is_learned, differentiable=is_learned)

        self.gamma = vector("gamma", gamma_initializer, scale)
        self.beta = vector("beta", beta_initializer, center)
        self.running_mean = vector("running_mean", running_mean_initializer)
        self.running_var = vector("running_var", running_variance_initializer)

    def cast(self, dtype: Any) -> None:
        """The parameters of a float16 layer are float32."""
        super().cast("float32" if np.dtype(dtype) == np.float16 else dtype)

    def hybrid_forward(
        self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
    ) -> Any:
        return F.BatchNorm(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        return self._describe(in_channels=self.gamma.shape[0] or None)


class BatchNormReLU(BatchNorm):
    """BatchNorm, and then relu."""

    def hybrid_forward(self, F: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        return F.Activation(super().hybrid_forward(F, x, *args, **kwargs), act_type="relu")


class InstanceNorm(_Normalization):
    """Normalizes each channel of each sample."""

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._axis, self._epsilon = axis, epsilon
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        def swap(y: Any) -> Any:
            return y if self._axis == 1 else F.swapaxes(y, dim1=1, dim2=self._axis)

        return swap(F.InstanceNorm(swap(x), gamma, beta, eps=self._epsilon, name="fwd"))


class LayerNorm(_Normalization):
    """Normalizes along one axis."""

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix, params)
        self._axis, self._epsilon = axis, epsilon
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center)

    def hybrid_forward(self, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
        return F.LayerNorm(data, gamma, beta, axis=self._axis, eps=self._epsilon)


class GroupNorm(_Normalization):
    """Normalizes each group of channels of each sample, with a gamma and a beta for each group."""

    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix, params)
        self._num_groups, self._epsilon = num_groups, epsilon
        self._kwargs = {"eps": epsilon, "num_groups": num_groups, "center": center, "scale": scale}
        self.gamma = self._vector("gamma", num_groups, gamma_initializer, scale)
        self.beta = self._vector("beta", num_groups, beta_initializer, center)

    def hybrid_forward(self, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
        return F.GroupNorm(data, gamma, beta, num_groups=self._num_groups, eps=self._epsilon)

    def __repr__(self) -> str:
        return self._describe()
