"""MobileNet, after Howard et al. (2017), and MobileNetV2, after Sandler et al. (2018).

`multiplier` scales the number of channels.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import nn
from ._common import Classifier, chain, finish, relu, variant

__all__ = [
    "MobileNet",
    "MobileNetV2",
    "get_mobilenet",
    "get_mobilenet_v2",
    "mobilenet0_5",
    "mobilenet0_25",
    "mobilenet0_75",
    "mobilenet1_0",
    "mobilenet_v2_0_5",
    "mobilenet_v2_0_25",
    "mobilenet_v2_0_75",
    "mobilenet_v2_1_0",
]

# Channels, number of units, the first unit's stride, and in version 2 the expansion.
_STAGES = [(64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)]
_STAGES_V2 = [
    (16, 1, 1, 1),
    (24, 2, 2, 6),
    (32, 3, 2, 6),
    (64, 4, 2, 6),
    (96, 3, 1, 6),
    (160, 3, 2, 6),
    (320, 1, 1, 6),
]


class RELU6(nn.HybridBlock):
    """Clips to the range from 0 to 6."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.clip(x, a_min=0, a_max=6, name="relu6")


def _conv(
    channels: int,
    activation: Callable[[], nn.HybridBlock] | None,
    kernel: int = 1,
    stride: int = 1,
    groups: int = 1,
) -> list[nn.HybridBlock]:
    convolution = nn.Conv2D(channels, kernel, stride, kernel // 2, groups=groups, use_bias=False)
    return [convolution, nn.BatchNorm(), *([activation()] if activation else [])]


class MobileNet(Classifier):
    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        width = int(32 * multiplier)
        with self.name_scope():
            self.features = chain(*_conv(width, relu, 3, 2))
            for channels, count, stride in _STAGES:
                for unit in range(count):
                    self.features.add(*_conv(width, relu, 3, 1 if unit else stride, groups=width))
                    width = int(channels * multiplier)
                    self.features.add(*_conv(width, relu))
            self.features.add(nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes)


class LinearBottleneck(nn.HybridBlock):
    """Widens by the factor `t`, convolves each channel on its own, and narrows again."""

    def __init__(self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_shortcut = (stride, in_channels) == (1, channels)
        wide = in_channels * t
        with self.name_scope():
            self.out = nn.HybridSequential()
            self.out.add(*_conv(wide, RELU6), *_conv(wide, RELU6, 3, stride, groups=wide))
            self.out.add(*_conv(channels, None))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.elemwise_add(self.out(x), x) if self.use_shortcut else self.out(x)


class MobileNetV2(Classifier):
    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = nn.HybridSequential(prefix="features_")
            self.output = nn.HybridSequential(prefix="output_")
        width = int(32 * multiplier)
        with self.features.name_scope():
            self.features.add(*_conv(width, RELU6, 3, 2))
            for channels, count, stride, expansion in _STAGES_V2:
                for unit in range(count):
                    before, width = width, int(channels * multiplier)
                    self.features.add(
                        LinearBottleneck(before, width, expansion, 1 if unit else stride)
                    )
            self.features.add(*_conv(int(1280 * max(multiplier, 1)), RELU6), nn.GlobalAvgPool2D())
        with self.output.name_scope():
            self.output.add(nn.Conv2D(classes, 1, use_bias=False, prefix="pred_"), nn.Flatten())


def get_mobilenet(
    multiplier: float, pretrained: bool = False, ctx: Any = None, root: Any = None, **kwargs: Any
) -> MobileNet:
    name = f"mobilenet{float(multiplier)}"
    return finish(MobileNet(multiplier, **kwargs), name, pretrained, ctx, root)


def get_mobilenet_v2(
    multiplier: float, pretrained: bool = False, ctx: Any = None, root: Any = None, **kwargs: Any
) -> MobileNetV2:
    name = f"mobilenetv2_{float(multiplier)}"
    return finish(MobileNetV2(multiplier, **kwargs), name, pretrained, ctx, root)


mobilenet1_0 = variant("mobilenet1_0", get_mobilenet, 1.0)
mobilenet0_75 = variant("mobilenet0_75", get_mobilenet, 0.75)
mobilenet0_5 = variant("mobilenet0_5", get_mobilenet, 0.5)
mobilenet0_25 = variant("mobilenet0_25", get_mobilenet, 0.25)
mobilenet_v2_1_0 = variant("mobilenet_v2_1_0", get_mobilenet_v2, 1.0)
mobilenet_v2_0_75 = variant("mobilenet_v2_0_75", get_mobilenet_v2, 0.75)
mobilenet_v2_0_5 = variant("mobilenet_v2_0_5", get_mobilenet_v2, 0.5)
mobilenet_v2_0_25 = variant("mobilenet_v2_0_25", get_mobilenet_v2, 0.25)
