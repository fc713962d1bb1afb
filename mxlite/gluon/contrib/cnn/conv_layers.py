"""Convolutions that learn where to sample."""

from __future__ import annotations

import math
from typing import Any

from ....base import MXAssertionError
from ...block import HybridBlock
from ...nn.activations import optional_activation
from ...nn.conv_layers import Sizes, convolution_attrs, describe_convolution, weight_shape


class _Deformable(HybridBlock):
    _operator: str
    _channels_per_tap: int  # that the first convolution computes
    _param_order: tuple[str, str]

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes = (1, 1),
        strides: Sizes = (1, 1),
        padding: Sizes = (0, 0),
        dilation: Sizes = (1, 1),
        groups: int = 1,
        num_deformable_group: int = 1,
        layout: str = "NCHW",
        use_bias: bool = True,
        in_channels: int = 0,
        activation: str | None = None,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        offset_weight_initializer: Any = "zeros",
        offset_bias_initializer: Any = "zeros",
        offset_use_bias: bool = True,
        op_name: str | None = None,
        adj: Sizes | None = None,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        if layout != "NCHW" or adj is not None:
            raise MXAssertionError("a deformable convolution takes the layout NCHW, and no adj")
        super().__init__(prefix, params)
        self._op_name = op_name or self._operator
        geometry = kernel_size, strides, padding, dilation, groups
        main = convolution_attrs(channels, *geometry, use_bias, layout)
        self._taps = math.prod(main["kernel"]) * num_deformable_group
        offset = main | {"num_filter": self._taps * self._channels_per_tap}
        self._kwargs_offset = offset | {"no_bias": not offset_use_bias}
        self._kwargs = main | {"num_deformable_group": num_deformable_group}
        parts = {
            "offset": (self._kwargs_offset, offset_weight_initializer, offset_bias_initializer),
            "deformable_conv": (self._kwargs, weight_initializer, bias_initializer),
        }
        for part in self._param_order:
            attrs, weight_init, bias_init = parts[part]
            weight, bias = f"{part}_weight", f"{part}_bias"
            setattr(
                self,
                weight,
                self._lazy_param(weight, weight_shape(attrs, in_channels), weight_init),
            )
            shape = (attrs["num_filter"],)
            setattr(
                self, bias, None if attrs["no_bias"] else self._lazy_param(bias, shape, bias_init)
            )
        with self.name_scope():
            self.act = optional_activation(activation)

    def _sampling(self, F: Any, predicted: Any) -> list[Any]:
        """The operator's inputs that say where and how much to sample."""
        return [predicted]

    def hybrid_forward(
        self,
        F: Any,
        x: Any,
        offset_weight: Any,
        deformable_conv_weight: Any,
        offset_bias: Any = None,
        deformable_conv_bias: Any = None,
    ) -> Any:
        predicted = F.Convolution(x, offset_weight, offset_bias, **self._kwargs_offset)
        inputs = x, *self._sampling(F, predicted), deformable_conv_weight, deformable_conv_bias
        y = getattr(F.contrib, self._op_name)(*inputs, name="fwd", **self._kwargs)
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        shape = self._reg_params["deformable_conv_weight"].shape
        return describe_convolution(self, self._kwargs, shape)


class DeformableConvolution(_Deformable):
    """A convolution whose taps are moved by offsets, which another convolution computes."""

    _operator, _channels_per_tap = "DeformableConvolution", 2
    _param_order = "offset", "deformable_conv"

    def _alias(self) -> str:
        return "deformable_conv"


class ModulatedDeformableConvolution(_Deformable):
    """A DeformableConvolution that also computes a factor from 0 to 2 for each tap."""

    _operator, _channels_per_tap = "ModulatedDeformableConvolution", 3
    _param_order = "deformable_conv", "offset"

    def _alias(self) -> str:
        return "modulated_deformable_conv"

    def _sampling(self, F: Any, predicted: Any) -> list[Any]:
        offsets = F.slice_axis(predicted, axis=1, begin=0, end=2 * self._taps)
        logits = F.slice_axis(predicted, axis=1, begin=2 * self._taps, end=3 * self._taps)
        return [offsets, 2 * F.sigmoid(logits)]
