"""VGG, after Simonyan and Zisserman (2014)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .... import initializer
from ... import nn
from ._common import Classifier, chain, finish, look_up, relu, variant

__all__ = [
    "VGG",
    "get_vgg",
    "vgg11",
    "vgg11_bn",
    "vgg13",
    "vgg13_bn",
    "vgg16",
    "vgg16_bn",
    "vgg19",
    "vgg19_bn",
]

_WIDTHS = 64, 128, 256, 512, 512
_DEPTHS = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}
vgg_spec = {size: (list(depths), list(_WIDTHS)) for size, depths in _DEPTHS.items()}


class VGG(Classifier):
    """Each stage has `layers[i]` convolutions of `filters[i]` channels."""

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        init = initializer.Xavier("gaussian", "out", 2)
        with self.name_scope():
            self.features = chain()
            for depth, width in zip(layers, filters, strict=True):
                for _ in range(depth):
                    self.features.add(nn.Conv2D(width, 3, padding=1, weight_initializer=init))
                    self.features.add(*[nn.BatchNorm()] if batch_norm else [], relu())
                self.features.add(nn.MaxPool2D())
            for _ in range(2):
                self.features.add(
                    nn.Dense(4096, "relu", weight_initializer="normal"), nn.Dropout(0.5)
                )
            self.output = nn.Dense(classes, weight_initializer="normal")


def get_vgg(
    num_layers: int, pretrained: bool = False, ctx: Any = None, root: Any = None, **kwargs: Any
) -> VGG:
    net = VGG(*look_up(vgg_spec, num_layers, "num_layers"), **kwargs)
    name = f"vgg{num_layers}{'_bn' if kwargs.get('batch_norm') else ''}"
    return finish(net, name, pretrained, ctx, root)


vgg11 = variant("vgg11", get_vgg, 11)
vgg11_bn = variant("vgg11_bn", get_vgg, 11, batch_norm=True)
vgg13 = variant("vgg13", get_vgg, 13)
vgg13_bn = variant("vgg13_bn", get_vgg, 13, batch_norm=True)
vgg16 = variant("vgg16", get_vgg, 16)
vgg16_bn = variant("vgg16_bn", get_vgg, 16, batch_norm=True)
vgg19 = variant("vgg19", get_vgg, 19)
vgg19_bn = variant("vgg19_bn", get_vgg, 19, batch_norm=True)
