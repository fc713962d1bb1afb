"""Inception version 3, after Szegedy et al. (2015). It takes images of 299 by 299."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import nn
from ._common import Classifier, branches, chain, finish, relu

__all__ = ["Inception3", "inception_v3"]


def _conv(
    channels: int, height: int = 1, width: int = 0, stride: int = 1, pads: bool = True
) -> Any:
    """Square by default. With a stride of 1 and `pads`, it keeps the size of the image."""
    kernel = height, width or height
    padding = [size // 2 if pads and stride == 1 else 0 for size in kernel]
    convolution = nn.Conv2D(channels, kernel, stride, padding, use_bias=False)
    return chain(convolution, nn.BatchNorm(epsilon=0.001), relu())


def _pooled(channels: int) -> Any:
    return chain(nn.AvgPool2D(3, 1, 1), _conv(channels))


def _crossed() -> Any:
    return branches(chain(_conv(384, 1, 3)), chain(_conv(384, 3, 1)))


def _module_a(pooled: int) -> list[Any]:
    return [
        chain(_conv(64)),
        chain(_conv(48), _conv(64, 5)),
        chain(_conv(64), _conv(96, 3), _conv(96, 3)),
        _pooled(pooled),
    ]


def _module_b() -> list[Any]:
    return [
        chain(_conv(384, 3, stride=2)),
        chain(_conv(64), _conv(96, 3), _conv(96, 3, stride=2)),
        chain(nn.MaxPool2D(3, 2)),
    ]


def _module_c(n: int) -> list[Any]:
    return [
        chain(_conv(192)),
        chain(_conv(n), _conv(n, 1, 7), _conv(192, 7, 1)),
        chain(_conv(n), _conv(n, 7, 1), _conv(n, 1, 7), _conv(n, 7, 1), _conv(192, 1, 7)),
        _pooled(192),
    ]


def _module_d() -> list[Any]:
    return [
        chain(_conv(192), _conv(320, 3, stride=2)),
        chain(_conv(192), _conv(192, 1, 7), _conv(192, 7, 1), _conv(192, 3, stride=2)),
        chain(nn.MaxPool2D(3, 2)),
    ]


def _module_e() -> list[Any]:
    return [
        chain(_conv(320)),
        chain(chain(_conv(384)), _crossed()),
        chain(chain(_conv(448), _conv(384, 3)), _crossed()),
        _pooled(192),
    ]


# By prefix: the function that makes a module's branches, and its arguments.
_MODULES: dict[str, tuple[Callable[..., list[Any]], tuple[int, ...]]] = {
    "A1_": (_module_a, (32,)),
    "A2_": (_module_a, (64,)),
    "A3_": (_module_a, (64,)),
    "B_": (_module_b, ()),
    "C1_": (_module_c, (128,)),
    "C2_": (_module_c, (160,)),
    "C3_": (_module_c, (160,)),
    "C4_": (_module_c, (192,)),
    "D_": (_module_d, ()),
    "E1_": (_module_e, ()),
    "E2_": (_module_e, ()),
}


class Inception3(Classifier):
    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(_conv(32, 3, stride=2), _conv(32, 3, pads=False), _conv(64, 3))
            self.features.add(nn.MaxPool2D(3, 2), _conv(80), _conv(192, 3, pads=False))
            self.features.add(nn.MaxPool2D(3, 2))
            for prefix, (make_branches, arguments) in _MODULES.items():
                module = branches(prefix=prefix)
                with module.name_scope():
                    module.add(*make_branches(*arguments))
                self.features.add(module)
            self.features.add(nn.AvgPool2D(8), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


def make_aux(classes: int) -> nn.HybridSequential:
    """The auxiliary classifier, for the output of the last C module."""
    reduced = nn.AvgPool2D(5, 3), _conv(128), _conv(768, 5, pads=False)
    return chain(*reduced, nn.Flatten(), nn.Dense(classes))


def inception_v3(
    pretrained: bool = False, ctx: Any = None, root: Any = None, **kwargs: Any
) -> Inception3:
    return finish(Inception3(**kwargs), "inceptionv3", pretrained, ctx, root)
