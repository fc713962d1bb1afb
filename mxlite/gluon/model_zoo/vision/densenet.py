"""DenseNet, after Huang et al. (2016)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import nn
from ...contrib.nn import Identity
from ._common import Classifier, branches, chain, finish, look_up, relu, variant

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201"]

densenet_spec = {
    121: (64, 32, [6, 12, 24, 16]),
    161: (96, 48, [6, 12, 36, 24]),
    169: (64, 32, [6, 12, 32, 32]),
    201: (64, 32, [6, 12, 48, 32]),
}


def _activated_conv(channels: int, kernel: int) -> list[nn.HybridBlock]:
    return [nn.BatchNorm(), relu(), nn.Conv2D(channels, kernel, 1, kernel // 2, use_bias=False)]


def _stage(number: int, depth: int, growth: int, bottleneck: int, dropout: float) -> nn.HybridBlock:
    stage = nn.HybridSequential(prefix=f"stage{number}_")
    with stage.name_scope():
        for _ in range(depth):
            new = chain(*_activated_conv(bottleneck, 1), *_activated_conv(growth, 3))
            if dropout:
                new.add(nn.Dropout(dropout))
            stage.add(branches(Identity(), new))
    return stage


class DenseNet(Classifier):
    """Each of the `block_config[i]` layers of a stage adds `growth_rate` channels to its input."""

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        width = num_init_features
        with self.name_scope():
            stem = nn.Conv2D(width, 7, 2, 3, use_bias=False)
            self.features = chain(stem, nn.BatchNorm(), relu(), nn.MaxPool2D(3, 2, 1))
            for number, depth in enumerate(block_config, 1):
                if number > 1:
                    width //= 2
                    self.features.add(chain(*_activated_conv(width, 1), nn.AvgPool2D(2)))
                self.features.add(
                    _stage(number, depth, growth_rate, bn_size * growth_rate, dropout)
                )
                width += depth * growth_rate
            self.features.add(nn.BatchNorm(), relu(), nn.AvgPool2D(7), nn.Flatten())
            self.output = nn.Dense(classes)


def get_densenet(
    num_layers: int, pretrained: bool = False, ctx: Any = None, root: Any = None, **kwargs: Any
) -> DenseNet:
    net = DenseNet(*look_up(densenet_spec, num_layers, "num_layers"), **kwargs)
    return finish(net, f"densenet{num_layers}", pretrained, ctx, root)


densenet121 = variant("densenet121", get_densenet, 121)
densenet161 = variant("densenet161", get_densenet, 161)
densenet169 = variant("densenet169", get_densenet, 169)
densenet201 = variant("densenet201", get_densenet, 201)
