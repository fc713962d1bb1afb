"""Residual networks, after He et al.: version 1 (2015), and 2 (2016), which activates first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import nn
from ._common import Classifier, chain, finish, look_up, relu, variant

__all__ = [
    "BasicBlockV1",
    "BasicBlockV2",
    "BottleneckV1",
    "BottleneckV2",
    "ResNetV1",
    "ResNetV2",
    "get_resnet",
    "resnet18_v1",
    "resnet18_v2",
    "resnet34_v1",
    "resnet34_v2",
    "resnet50_v1",
    "resnet50_v2",
    "resnet101_v1",
    "resnet101_v2",
    "resnet152_v1",
    "resnet152_v2",
]

_NARROW, _WIDE = [64, 64, 128, 256, 512], [64, 256, 512, 1024, 2048]
resnet_spec = {
    18: ("basic_block", [2, 2, 2, 2], _NARROW),
    34: ("basic_block", [3, 4, 6, 3], _NARROW),
    50: ("bottle_neck", [3, 4, 6, 3], _WIDE),
    101: ("bottle_neck", [3, 4, 23, 3], _WIDE),
    152: ("bottle_neck", [3, 8, 36, 3], _WIDE),
}


def _conv(channels: int, kernel: int, stride: int = 1, in_channels: int = 0) -> nn.Conv2D:
    return nn.Conv2D(channels, kernel, stride, kernel // 2, use_bias=False, in_channels=in_channels)


class _Unit(nn.HybridBlock):
    """Convolutions with a shortcut around them, itself a convolution with `downsample`."""

    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        convolutions = self._convolutions(channels, stride, in_channels)
        self._assemble(convolutions)
        self.downsample = (
            self._shortcut(_conv(channels, 1, stride, in_channels)) if downsample else None
        )

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        return [_conv(channels, 3, stride, in_channels), _conv(channels, 3, 1, channels)]

    def _assemble(self, convolutions: list[nn.Conv2D]) -> None:
        raise NotImplementedError

    def _shortcut(self, convolution: nn.Conv2D) -> nn.HybridBlock:
        return convolution


class BasicBlockV1(_Unit):
    """Two 3x3 convolutions."""

    def _assemble(self, convolutions: list[nn.Conv2D]) -> None:
        self.body = chain(convolutions[0], nn.BatchNorm())
        for convolution in convolutions[1:]:
            self.body.add(relu(), convolution, nn.BatchNorm())

    def _shortcut(self, convolution: nn.Conv2D) -> nn.HybridBlock:
        return chain(convolution, nn.BatchNorm())

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        total = self.body(x) + (x if self.downsample is None else self.downsample(x))
        return F.Activation(total, act_type="relu")


class BottleneckV1(BasicBlockV1):
    """A narrow 3x3 convolution between two 1x1 convolutions."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        narrow = channels // 4
        return [nn.Conv2D(narrow, 1, stride), _conv(narrow, 3, 1, narrow), nn.Conv2D(channels, 1)]


class BasicBlockV2(_Unit):
    """Two 3x3 convolutions, each after its activation."""

    def _assemble(self, convolutions: list[nn.Conv2D]) -> None:
        self._steps = [(f"bn{i}", f"conv{i}") for i in range(1, len(convolutions) + 1)]
        for (norm_key, conv_key), convolution in zip(self._steps, convolutions, strict=True):
            setattr(self, norm_key, nn.BatchNorm())
            setattr(self, conv_key, convolution)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        shortcut = x
        for position, (norm_key, conv_key) in enumerate(self._steps):
            x = F.Activation(self._children[norm_key](x), act_type="relu")
            if position == 0 and self.downsample is not None:
                shortcut = self.downsample(x)
            x = self._children[conv_key](x)
        return x + shortcut


class BottleneckV2(BasicBlockV2):
    """A narrow 3x3 convolution between two 1x1 convolutions, each after its activation."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        narrow = channels // 4
        return [_conv(narrow, 1), _conv(narrow, 3, stride, narrow), _conv(channels, 1)]


class _ResNet(Classifier):
    """`channels` are those of the stem and of each stage. `thumbnail` suits small images."""

    _activates_first: bool

    def __init__(
        self,
        block: type[nn.HybridBlock],
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = features = chain()
            if self._activates_first:
                features.add(nn.BatchNorm(scale=False, center=False))
            if thumbnail:
                features.add(_conv(channels[0], 3))
            else:
                features.add(
                    _conv(channels[0], 7, 2), nn.BatchNorm(), relu(), nn.MaxPool2D(3, 2, 1)
                )
            stages = zip(layers, channels[:-1], channels[1:], strict=True)
            for number, (depth, before, after) in enumerate(stages, 1):
                features.add(self._make_layer(block, depth, after, min(number, 2), number, before))
            if self._activates_first:
                features.add(nn.BatchNorm(), relu(), nn.GlobalAvgPool2D(), nn.Flatten())
            else:
                features.add(nn.GlobalAvgPool2D())
            self.output = nn.Dense(classes, in_units=channels[-1])

    def _make_layer(
        self,
        block: Any,
        layers: int,
        channels: int,
        stride: int,
        stage_index: int,
        in_channels: int = 0,
    ) -> nn.HybridSequential:
        stage = nn.HybridSequential(prefix=f"stage{stage_index}_")
        with stage.name_scope():
            for _ in range(layers):
                is_wider = channels != in_channels
                stage.add(block(channels, stride, is_wider, in_channels=in_channels, prefix=""))
                stride, in_channels = 1, channels
        return stage


class ResNetV1(_ResNet):
    _activates_first = False


class ResNetV2(_ResNet):
    _activates_first = True


resnet_net_versions = [ResNetV1, ResNetV2]
resnet_block_versions: list[dict[str, type[nn.HybridBlock]]] = [
    {"basic_block": BasicBlockV1, "bottle_neck": BottleneckV1},
    {"basic_block": BasicBlockV2, "bottle_neck": BottleneckV2},
]


def get_resnet(
    version: int,
    num_layers: int,
    pretrained: bool = False,
    ctx: Any = None,
    root: Any = None,
    **kwargs: Any,
) -> Classifier:
    kind, layers, channels = look_up(resnet_spec, num_layers, "num_layers")
    network = look_up(dict(enumerate(resnet_net_versions, 1)), version, "the version")
    net = network(resnet_block_versions[version - 1][kind], layers, channels, **kwargs)
    return finish(net, f"resnet{num_layers}_v{version}", pretrained, ctx, root)


resnet18_v1 = variant("resnet18_v1", get_resnet, 1, 18)
resnet34_v1 = variant("resnet34_v1", get_resnet, 1, 34)
resnet50_v1 = variant("resnet50_v1", get_resnet, 1, 50)
resnet101_v1 = variant("resnet101_v1", get_resnet, 1, 101)
resnet152_v1 = variant("resnet152_v1", get_resnet, 1, 152)
resnet18_v2 = variant("resnet18_v2", get_resnet, 2, 18)
resnet34_v2 = variant("resnet34_v2", get_resnet, 2, 34)
resnet50_v2 = variant("resnet50_v2", get_resnet, 2, 50)
resnet101_v2 = variant("resnet101_v2", get_resnet, 2, 101)
resnet152_v2 = variant("resnet152_v2", get_resnet, 2, 152)
