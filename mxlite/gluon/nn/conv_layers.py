"""Convolution, pooling and padding layers.

A size, stride, padding or dilation is one number, or one for each spatial axis.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...base import MXAssertionError, MXValueError
from ..block import HybridBlock
from .activations import Activation as Activation
from .activations import optional_activation

__all__ = [
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "Conv1D",
    "Conv1DTranspose",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "GlobalAvgPool1D",
    "GlobalAvgPool2D",
    "GlobalAvgPool3D",
    "GlobalMaxPool1D",
    "GlobalMaxPool2D",
    "GlobalMaxPool3D",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "ReflectionPad2D",
]

Sizes = int | Iterable[int]

_LAYOUTS = {1: ("NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def per_axis(sizes: Sizes, rank: int) -> tuple[int, ...]:
    """One size for each of `rank` axes."""
    sizes = tuple(sizes) if isinstance(sizes, Iterable) else (sizes,) * rank
    if len(sizes) != rank:
        raise MXAssertionError(f"a layer with {rank} spatial axes cannot take the sizes {sizes}")
    return sizes


def checked_layout(layout: str | None, rank: int) -> str:
    """By default the channels come before the spatial axes."""
    if layout is not None and layout not in _LAYOUTS[rank]:
        raise MXAssertionError(f"the layout must be {' or '.join(_LAYOUTS[rank])}, not {layout!r}")
    return layout or _LAYOUTS[rank][0]


def convolution_attrs(
    channels: int,
    kernel_size: Sizes,
    strides: Sizes,
    padding: Sizes,
    dilation: Sizes,
    groups: int,
    use_bias: bool,
    layout: str,
) -> dict[str, Any]:
    sizes = {"kernel": kernel_size, "stride": strides, "dilate": dilation, "pad": padding}
    attrs = {key: per_axis(value, len(layout) - 2) for key, value in sizes.items()}
    return dict(attrs, num_filter=channels, num_group=groups, no_bias=not use_bias, layout=layout)


def weight_shape(attrs: Mapping[str, Any], in_channels: int, transposed: bool = False) -> Any:
    channels, groups = attrs["num_filter"], attrs["num_group"]
    if groups < 1 or channels % groups or in_channels % groups:
        raise MXValueError(f"{in_channels} and {channels} channels cannot form {groups} groups")
    whole, grouped = (in_channels, channels) if transposed else (channels, in_channels)
    shape = [whole, *attrs["kernel"]]
    shape.insert(attrs["layout"].index("C"), grouped // groups)
    return tuple(shape)


def describe_convolution(layer: Any, attrs: Mapping[str, Any], shape: tuple[int, ...]) -> str:
    parts = [f"{shape[1] or None} -> {shape[0]}"]
    parts += [f"kernel_size={attrs['kernel']}", f"stride={attrs['stride']}"]
    if any(attrs["pad"]):
        parts.append(f"padding={attrs['pad']}")
    if set(attrs["dilate"]) != {1}:
        parts.append(f"dilation={attrs['dilate']}")
    if attrs["num_group"] != 1:
        parts.append(f"groups={attrs['num_group']}")
    if attrs["no_bias"]:
        parts.append("bias=False")
    if layer.act is not None:
        parts.append(repr(layer.act))
    return f"{type(layer).__name__}({', '.join(parts)})"


class _Conv(HybridBlock):
    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes,
        padding: Sizes,
        dilation: Sizes,
        groups: int,
        layout: str,
        in_channels: int = 0,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        op_name: str = "Convolution",
        adj: Sizes | None = None,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix, params)
        self._channels, self._in_channels, self._op_name = channels, in_channels, op_name
        self._kwargs = convolution_attrs(
            channels, kernel_size, strides, padding, dilation, groups, use_bias, layout
        )
        if adj is not None:
            self._kwargs["adj"] = self.outpad = per_axis(adj, len(layout) - 2)
        shape = weight_shape(self._kwargs, in_channels, transposed=op_name == "Deconvolution")
        self.weight = self._lazy_param("weight", shape, weight_initializer)
        self.bias = self._lazy_param("bias", (channels,), bias_initializer) if use_bias else None
        with self.name_scope():
            self.act = optional_activation(activation)

    def _alias(self) -> str:
        return "conv"

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        inputs = (x, weight) if bias is None else (x, weight, bias)
        y = getattr(F, self._op_name)(*inputs, name="fwd", **self._kwargs)
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        return describe_convolution(self, self._kwargs, self.weight.shape)


class _DirectConv(_Conv):
    _rank: int

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        geometry = (
            kernel_size,
            strides,
            padding,
            dilation,
            groups,
            checked_layout(layout, self._rank),
        )
        weights = use_bias, weight_initializer, bias_initializer
        super().__init__(channels, *geometry, in_channels, activation, *weights, **kwargs)


class _TransposedConv(_Conv):
    _rank: int

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        geometry = (
            kernel_size,
            strides,
            padding,
            dilation,
            groups,
            checked_layout(layout, self._rank),
        )
        weights = use_bias, weight_initializer, bias_initializer
        kwargs |= {"op_name": "Deconvolution", "adj": output_padding}
        super().__init__(channels, *geometry, in_channels, activation, *weights, **kwargs)


class Conv1D(_DirectConv):
    """Convolution over sequences, (batch, channels, width)."""

    _rank = 1


class Conv2D(_DirectConv):
    """Convolution over images, (batch, channels, height, width)."""

    _rank = 2


class Conv3D(_DirectConv):
    """Convolution over volumes, (batch, channels, depth, height, width)."""

    _rank = 3


class Conv1DTranspose(_TransposedConv):
    """The transpose of Conv1D, which enlarges by its stride."""

    _rank = 1


class Conv2DTranspose(_TransposedConv):
    """The transpose of Conv2D, which enlarges by its strides."""

    _rank = 2


class Conv3DTranspose(_TransposedConv):
    """The transpose of Conv3D, which enlarges by its strides."""

    _rank = 3


class _Pooling(HybridBlock):
    """Strides default to the size. With `ceil_mode`, the last window may reach past the end."""

    def __init__(
        self,
        pool_size: Any,
        strides: Sizes | None,
        padding: Sizes,
        ceil_mode: bool,
        global_pool: bool,
        pool_type: str,
        layout: str,
        count_include_pad: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        rank = len(pool_size)
        self._kwargs = {
            "kernel": pool_size,
            "stride": pool_size if strides is None else per_axis(strides, rank),
            "pad": per_axis(padding, rank),
            "global_pool": global_pool,
            "pool_type": pool_type,
            "layout": checked_layout(layout, rank),
            "pooling_convention": "full" if ceil_mode else "valid",
        }
        if count_include_pad is not None:
            self._kwargs["count_include_pad"] = count_include_pad

    def _alias(self) -> str:
        return "pool"

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Pooling(x, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        settings = (
            "size={kernel}, stride={stride}, padding={pad}, ceil_mode={ceil}, "
            "global_pool={global_pool}, pool_type={pool_type}, layout={layout}"
        ).format(ceil=self._kwargs["pooling_convention"] == "full", **self._kwargs)
        return f"{type(self).__name__}({settings})"


class MaxPool1D(_Pooling):
    """The largest element of each window of a sequence."""

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        window = per_axis(pool_size, 1), strides, padding, ceil_mode
        super().__init__(*window, False, "max", layout, **kwargs)


class MaxPool2D(_Pooling):
    """The largest element of each window of an image."""

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str = "NCHW",
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        window = per_axis(pool_size, 2), strides, padding, ceil_mode
        super().__init__(*window, False, "max", layout, **kwargs)


class MaxPool3D(_Pooling):
    """The largest element of each window of a volume."""

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str = "NCDHW",
        **kwargs: Any,
    ) -> None:
        window = per_axis(pool_size, 3), strides, padding, ceil_mode
        super().__init__(*window, False, "max", layout, **kwargs)


class AvgPool1D(_Pooling):
    """The mean of each window of a sequence."""

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        window = per_axis(pool_size, 1), strides, padding, ceil_mode
        super().__init__(*window, False, "avg", layout, count_include_pad, **kwargs)


class AvgPool2D(_Pooling):
    """The mean of each window of an image."""

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str = "NCHW",
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        window = per_axis(pool_size, 2), strides, padding, ceil_mode
        super().__init__(*window, False, "avg", layout, count_include_pad, **kwargs)


class AvgPool3D(_Pooling):
    """The mean of each window of a volume."""

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str = "NCDHW",
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        window = per_axis(pool_size, 3), strides, padding, ceil_mode
        super().__init__(*window, False, "avg", layout, count_include_pad, **kwargs)


class _GlobalPooling(_Pooling):
    _rank: int
    _pool_type: str

    def __init__(self, layout: str | None = None, **kwargs: Any) -> None:
        layout = checked_layout(layout, self._rank)
        super().__init__((1,) * self._rank, None, 0, True, True, self._pool_type, layout, **kwargs)


class GlobalMaxPool1D(_GlobalPooling):
    """The largest element of each channel of a sequence."""

    _rank, _pool_type = 1, "max"


class GlobalMaxPool2D(_GlobalPooling):
    """The largest element of each channel of an image."""

    _rank, _pool_type = 2, "max"


class GlobalMaxPool3D(_GlobalPooling):
    """The largest element of each channel of a volume."""

    _rank, _pool_type = 3, "max"


class GlobalAvgPool1D(_GlobalPooling):
    """The mean of each channel of a sequence."""

    _rank, _pool_type = 1, "avg"


class GlobalAvgPool2D(_GlobalPooling):
    """The mean of each channel of an image."""

    _rank, _pool_type = 2, "avg"


class GlobalAvgPool3D(_GlobalPooling):
    """The mean of each channel of a volume."""

    _rank, _pool_type = 3, "avg"


class ReflectionPad2D(HybridBlock):
    """Mirrors the edges of images. `padding` is one number, or the `pad_width` of `nd.pad`."""

    def __init__(self, padding: Sizes = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._padding = (
            tuple(padding) if isinstance(padding, Iterable) else (0,) * 4 + (padding,) * 4
        )
        if len(self._padding) != 8:
            raise MXAssertionError(f"the padding must be one number or eight, not {padding}")

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.pad(x, mode="reflect", pad_width=self._padding)
