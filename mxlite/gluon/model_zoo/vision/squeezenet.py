"""SqueezeNet, after Iandola et al. (2016)."""

from __future__ import annotations

from typing import Any

from ... import nn
from ._common import Classifier, branches, chain, finish, look_up, relu, variant

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]

# The stem's channels and kernel, and the squeezed channels of the modules after each pooling.
_VERSIONS = {
    "1.0": (96, 7, [(16, 16, 32), (32, 48, 48, 64), (64,)]),
    "1.1": (64, 3, [(16, 16), (32, 32), (48, 48, 64, 64)]),
}


def _conv(channels: int, kernel: int) -> nn.HybridBlock:
    return chain(nn.Conv2D(channels, kernel, padding=kernel // 2), relu())


def _fire(squeezed: int) -> nn.HybridBlock:
    return chain(_conv(squeezed, 1), branches(_conv(4 * squeezed, 1), _conv(4 * squeezed, 3)))


class SqueezeNet(Classifier):
    """`version` is "1.0", or "1.1", which pools earlier and so computes less."""

    def __init__(self, version: str, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        channels, kernel, stages = look_up(_VERSIONS, version, "the version")
        with self.name_scope():
            self.features = chain(nn.Conv2D(channels, kernel, 2), relu())
            for widths in stages:
                self.features.add(nn.MaxPool2D(3, 2, ceil_mode=True), *map(_fire, widths))
            self.features.add(nn.Dropout(0.5))
            self.output = chain(nn.Conv2D(classes, 1), relu(), nn.AvgPool2D(13), nn.Flatten())


def get_squeezenet(
    version: str, pretrained: bool = False, ctx: Any = None, root: Any = None, **kwargs: Any
) -> SqueezeNet:
    return finish(SqueezeNet(version, **kwargs), f"squeezenet{version}", pretrained, ctx, root)


squeezenet1_0 = variant("squeezenet1_0", get_squeezenet, "1.0")
squeezenet1_1 = variant("squeezenet1_1", get_squeezenet, "1.1")
