"""Blocks that change an image of shape (height, width, channels). A size is (width, height)."""

from __future__ import annotations

import numbers
import random
from collections.abc import Iterable
from typing import Any

import numpy as np

from .... import image
from ....base import MXValueError
from ...block import Block, HybridBlock
from ...nn import Sequential


class Compose(Sequential):
    """Applies transforms one after another."""

    hybridize = Block.hybridize  # without the advice to use HybridSequential

    def __init__(self, transforms: Iterable[Block]) -> None:
        super().__init__()
        self.add(*transforms)


class RandomApply(Sequential):
    """Applies a transform, or a list of them, with probability `p`."""

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__()
        self.transforms = (
            Compose(transforms) if isinstance(transforms, (list, tuple)) else transforms
        )
        self.p = p

    def forward(self, x: Any) -> Any:
        return self.transforms(x) if random.random() < self.p else x


class Cast(HybridBlock):
    """Changes the dtype."""

    def __init__(self, dtype: Any = "float32") -> None:
        super().__init__()
        self._dtype = dtype

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.cast(x, self._dtype)


class _ImageOperator(HybridBlock):
    """Calls an operator of `F.image` with fixed attributes."""

    def __init__(self, operator: str, **attrs: Any) -> None:
        super().__init__()
        self._operator, self._attrs = operator, attrs

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return getattr(F.image, self._operator)(x, **self._attrs)


class ToTensor(_ImageOperator):
    """From pixels of 0 to 255 to float32 of 0 to 1, in the shape (channels, height, width)."""

    def __init__(self) -> None:
        super().__init__("to_tensor")


class Normalize(_ImageOperator):
    """(x - mean) / std for what ToTensor gives, with one value or one for each channel."""

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        super().__init__("normalize", mean=mean, std=std)


class Resize(_ImageOperator):
    """Resizes to `size`. One number is both sides or, with `keep_ratio`, the shorter one."""

    def __init__(self, size: Any, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__("resize", size=size, keep_ratio=keep_ratio, interp=interpolation)


class CropResize(_ImageOperator):
    """Crops a fixed region, and resizes it if `size` is given."""

    def __init__(
        self,
        x: int,
        y: int,
        width: int,
        height: int,
        size: Any = None,
        interpolation: int | None = None,
    ) -> None:
        super().__init__("crop", x=x, y=y, width=width, height=height)
        self._size, self._interpolation = size, 1 if interpolation is None else interpolation

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        region = super().hybrid_forward(F, x)
        return (
            F.image.resize(region, self._size, False, self._interpolation) if self._size else region
        )


def _pair(size: Any) -> Any:
    return (size, size) if isinstance(size, numbers.Real) else size


class CenterCrop(Block):
    """Crops `size` from the center. A smaller image is enlarged."""

    def __init__(self, size: Any, interpolation: int = 1) -> None:
        super().__init__()
        self._args = _pair(size), interpolation

    def forward(self, x: Any) -> Any:
        return image.center_crop(x, *self._args)[0]


class RandomResizedCrop(Block):
    """Crops a share of the area in the range `scale`, with a width to height ratio in the range
    `ratio`, and resizes it."""

    def __init__(
        self,
        size: Any,
        scale: Any = (0.08, 1.0),
        ratio: Any = (3 / 4, 4 / 3),
        interpolation: int = 1,
    ) -> None:
        super().__init__()
        self._args = _pair(size), scale, ratio, interpolation

    def forward(self, x: Any) -> Any:
        return image.random_size_crop(x, *self._args)[0]


class Rotate(Block):
    """See `image.imrotate`, which takes what ToTensor gives."""

    def __init__(
        self, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False
    ) -> None:
        super().__init__()
        self._args = rotation_degrees, zoom_in, zoom_out

    def forward(self, x: Any) -> Any:
        return image.imrotate(x, *self._args)


class RandomRotation(Block):
    """As Rotate, by an angle between two limits, with the probability `rotate_with_proba`."""

    def __init__(
        self,
        angle_limits: Any,
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        super().__init__()
        if angle_limits[0] >= angle_limits[1]:
            raise MXValueError(f"angle_limits must be in ascending order, not {angle_limits}")
        if not 0 <= rotate_with_proba <= 1:
            raise MXValueError(f"rotate_with_proba must be from 0 to 1, not {rotate_with_proba}")
        self._args, self._probability = (angle_limits, zoom_in, zoom_out), rotate_with_proba

    def forward(self, x: Any) -> Any:
        return image.random_rotate(x, *self._args) if np.random.random() < self._probability else x


class RandomFlipLeftRight(_ImageOperator):
    """Exchanges left and right half of the time."""

    def __init__(self) -> None:
        super().__init__("random_flip_left_right")


class RandomFlipTopBottom(_ImageOperator):
    """Exchanges top and bottom half of the time."""

    def __init__(self) -> None:
        super().__init__("random_flip_top_bottom")


def _factors(spread: float) -> dict[str, float]:
    return {"min_factor": max(0, 1 - spread), "max_factor": 1 + spread}


class RandomBrightness(_ImageOperator):
    """Scales the brightness by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__("random_brightness", **_factors(brightness))


class RandomContrast(_ImageOperator):
    """Scales the contrast by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__("random_contrast", **_factors(contrast))


class RandomSaturation(_ImageOperator):
    """Scales the saturation by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__("random_saturation", **_factors(saturation))


class RandomHue(_ImageOperator):
    """Turns the hue either way, by up to `hue` full turns."""

    def __init__(self, hue: float) -> None:
        super().__init__("random_hue", **_factors(hue))


class RandomColorJitter(_ImageOperator):
    """Jitters brightness, contrast, saturation and hue, in a random order."""

    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        super().__init__(
            "random_color_jitter",
            brightness=brightness,
            contrast=contrast,
            saturation=saturation,
            hue=hue,
        )


class RandomLighting(_ImageOperator):
    """Adds one color, drawn with the deviation `alpha` along ImageNet's principal components."""

    def __init__(self, alpha: float) -> None:
        super().__init__("random_lighting", alpha_std=alpha)
