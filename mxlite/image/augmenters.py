"""Augmenters: callable objects that each give a changed copy of an image."""

from __future__ import annotations

import json
import math
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ndarray as nd
from ..base import MXValueError
from ..ndarray import NDArray
from . import functions
from ._geometry import Size

__all__ = [
    "Augmenter",
    "BrightnessJitterAug",
    "CastAug",
    "CenterCropAug",
    "ColorJitterAug",
    "ColorNormalizeAug",
    "ContrastJitterAug",
    "CreateAugmenter",
    "ForceResizeAug",
    "HorizontalFlipAug",
    "HueJitterAug",
    "LightingAug",
    "RandomCropAug",
    "RandomGrayAug",
    "RandomOrderAug",
    "RandomSizedCropAug",
    "ResizeAug",
    "SaturationJitterAug",
    "SequentialAug",
]

LUMA = np.array([0.299, 0.587, 0.114])
_TO_YIQ = np.array([LUMA, [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
_FROM_YIQ = np.array([[1.0, 0.956, 0.621], [1.0, -0.272, -0.647], [1.0, -1.107, 1.705]])
_GRAY = np.array([0.21, 0.72, 0.07])

# The statistics of ImageNet's pixels, and their principal components.
_IMAGENET_MEAN, _IMAGENET_STD = (123.68, 116.28, 103.53), (58.395, 57.12, 57.375)
_EIGENVALUES = np.array([55.46, 4.794, 1.148])
_EIGENVECTORS = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.814], [-0.5836, -0.6948, 0.4203]]
)


class Described:
    """Remembers its settings, as attributes too, for `dumps`."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs
        self.__dict__ = {**kwargs, **vars(self)}  # a subclass may have set its own already

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def dumps(self) -> Any:
        """The class's name and the settings, as JSON."""
        described = [type(self).__name__.lower(), self._kwargs]
        return json.dumps(described, default=lambda array: np.asarray(array).tolist())


class Augmenter(Described):
    """The base of augmenters. A subclass defines `__call__`."""

    def __call__(self, src: NDArray) -> NDArray:
        raise NotImplementedError


class SequentialAug(Augmenter):
    """Applies augmenters one after another."""

    def __init__(self, ts: Sequence[Augmenter]) -> None:
        super().__init__(ts=ts)

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), [step.dumps() for step in self.ts]]

    def _order(self) -> Sequence[Augmenter]:
        return self.ts

    def __call__(self, src: NDArray) -> NDArray:
        for step in self._order():
            src = step(src)
        return src


class RandomOrderAug(SequentialAug):
    """Applies augmenters in a new order each time."""

    def _order(self) -> Sequence[Augmenter]:
        steps = list(self.ts)
        random.shuffle(steps)
        return steps


class _SizeAug(Augmenter):
    def __init__(self, size: Any, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)


class ResizeAug(_SizeAug):
    """Makes the shorter side `size`."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.resize_short(src, self.size, self.interp)


class ForceResizeAug(_SizeAug):
    """Resizes to (width, height), whatever the proportions."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.imresize(src, self.size[0], self.size[1], self.interp)


class RandomCropAug(_SizeAug):
    """See `random_crop`."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.random_crop(src, self.size, self.interp)[0]


class CenterCropAug(_SizeAug):
    """See `center_crop`."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.center_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(Augmenter):
    """See `random_size_crop`."""

    def __init__(
        self, size: Size, area: Any, ratio: Any, interp: int = 2, *, min_area: float | None = None
    ) -> None:
        area = area if min_area is None else min_area
        super().__init__(size=size, area=area, ratio=ratio, interp=interp)

    def __call__(self, src: NDArray) -> NDArray:
        return functions.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


def _mix_channels(src: NDArray, matrix: np.ndarray) -> NDArray:
    """Multiplies each pixel, as a column, by the matrix."""
    image = functions.as_float(src)
    return nd.dot(image, nd.array(matrix.T, image.context, image.dtype))


def _near_one(spread: float) -> float:
    return 1 + random.uniform(-spread, spread)


class BrightnessJitterAug(Augmenter):
    """Multiplies by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)

    def __call__(self, src: NDArray) -> NDArray:
        return functions.as_float(src) * _near_one(self.brightness)


class ContrastJitterAug(Augmenter):
    """Scales the distances from the mean gray by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)

    def __call__(self, src: NDArray) -> NDArray:
        image, factor = functions.as_float(src), _near_one(self.contrast)
        return image * factor + _mix_channels(image, LUMA[None]).mean() * (1 - factor)


class SaturationJitterAug(Augmenter):
    """Scales each pixel's distance from its gray by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)

    def __call__(self, src: NDArray) -> NDArray:
        factor = _near_one(self.saturation)
        return _mix_channels(src, factor * np.eye(3) + (1 - factor) * LUMA)


class HueJitterAug(Augmenter):
    """Turns the hue either way, by up to `hue` half turns."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)

    def __call__(self, src: NDArray) -> NDArray:
        angle = random.uniform(-self.hue, self.hue) * math.pi
        cos, sin = math.cos(angle), math.sin(angle)
        return _mix_channels(src, _FROM_YIQ @ [[1, 0, 0], [0, cos, -sin], [0, sin, cos]] @ _TO_YIQ)


class ColorJitterAug(RandomOrderAug):
    """Jitters brightness, contrast and saturation, in a random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        kinds = BrightnessJitterAug, ContrastJitterAug, SaturationJitterAug
        spreads = zip(kinds, (brightness, contrast, saturation), strict=True)
        super().__init__([kind(spread) for kind, spread in spreads if spread > 0])


class LightingAug(Augmenter):
    """Adds one color, drawn along the principal components that are the columns of `eigvec`."""

    def __init__(self, alphastd: float, eigval: Any, eigvec: Any) -> None:
        super().__init__(alphastd=alphastd, eigval=eigval, eigvec=eigvec)

    def __call__(self, src: NDArray) -> NDArray:
        weights = np.random.normal(0, self.alphastd, 3) * np.asarray(self.eigval)
        return functions.color_normalize(src, -(np.asarray(self.eigvec) @ weights))


class ColorNormalizeAug(Augmenter):
    """See `color_normalize`."""

    def __init__(self, mean: Any, std: Any) -> None:
        super().__init__(mean=mean, std=std)

    def __call__(self, src: NDArray) -> NDArray:
        return functions.color_normalize(src, self.mean, self.std)


class RandomGrayAug(Augmenter):
    """With probability `p`, makes all three channels gray."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)

    def __call__(self, src: NDArray) -> NDArray:
        return _mix_channels(src, np.tile(_GRAY, (3, 1))) if random.random() < self.p else src


class HorizontalFlipAug(Augmenter):
    """With probability `p`, exchanges left and right."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)

    def __call__(self, src: NDArray) -> NDArray:
        return nd.flip(src, axis=1) if random.random() < self.p else src


class CastAug(Augmenter):
    """Changes the dtype."""

    def __init__(self, typ: str = "float32") -> None:
        super().__init__(type=typ)
        self.typ = typ

    def __call__(self, src: NDArray) -> NDArray:
        return src.astype(self.typ)


def imagenet_if_true(mean: Any, std: Any) -> tuple[Any, Any]:
    return _IMAGENET_MEAN if mean is True else mean, _IMAGENET_STD if std is True else std


def color_augmenters(
    jitter: tuple[float, float, float],
    hue: float,
    pca_noise: float,
    rand_gray: float,
    mean: Any,
    std: Any,
) -> list[Augmenter]:
    """The steps that follow the geometric ones."""
    mean, std = imagenet_if_true(mean, std)
    for name, values in ("mean", mean), ("std", std):
        if values is not None and np.shape(values)[:1] not in ((1,), (3,)):
            raise MXValueError(f"{name} must be True, or have 1 or 3 values, not {values!r}")
    steps = [
        (True, CastAug()),
        (any(jitter), ColorJitterAug(*jitter)),
        (hue, HueJitterAug(hue)),
        (pca_noise > 0, LightingAug(pca_noise, _EIGENVALUES, _EIGENVECTORS)),
        (rand_gray > 0, RandomGrayAug(rand_gray)),
        (mean is not None or std is not None, ColorNormalizeAug(mean, std)),
    ]
    return [step for is_wanted, step in steps if is_wanted]


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augmenter]:
    """The usual steps for classification. A `mean` or `std` of True stands for ImageNet's."""
    size = data_shape[2], data_shape[1]
    steps: list[Augmenter] = [ResizeAug(resize, inter_method)] if resize > 0 else []
    if rand_resize and not rand_crop:
        raise MXValueError("rand_resize needs rand_crop")
    if rand_resize:
        steps.append(RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method))
    else:
        steps.append((RandomCropAug if rand_crop else CenterCropAug)(size, inter_method))
    if rand_mirror:
        steps.append(HorizontalFlipAug(0.5))
    jitter = brightness, contrast, saturation
    return steps + color_augmenters(jitter, hue, pca_noise, rand_gray, mean, std)
