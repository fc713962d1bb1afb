"""AlexNet, after Krizhevsky, "One weird trick for parallelizing convolutional neural networks"."""

from __future__ import annotations

from typing import Any

from ... import nn
from ._common import Classifier, chain, finish

__all__ = ["AlexNet", "alexnet"]

# Channels, kernel, stride, padding, and whether pooling follows.
_CONVOLUTIONS = [
    (64, 11, 4, 2, True),
    (192, 5, 1, 2, True),
    (384, 3, 1, 1, False),
    (256, 3, 1, 1, False),
    (256, 3, 1, 1, True),
]


class AlexNet(Classifier):
    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain()
            for channels, kernel, stride, padding, is_pooled in _CONVOLUTIONS:
                self.features.add(nn.Conv2D(channels, kernel, stride, padding, activation="relu"))
                if is_pooled:
                    self.features.add(nn.MaxPool2D(3, 2))
            self.features.add(nn.Flatten())
            for _ in range(2):
                self.features.add(nn.Dense(4096, "relu"), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


def alexnet(pretrained: bool = False, ctx: Any = None, root: Any = None, **kwargs: Any) -> AlexNet:
    return finish(AlexNet(**kwargs), "alexnet", pretrained, ctx, root)
