"""The steps on uint8 pixels of shape (H, W, C) that both kinds of record iterator take."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from operator import attrgetter
from random import Random

import numpy as np

from .. import ndarray as nd
from .._frontend import ndarray as frontend
from ..base import MXValueError
from ..image import _geometry
from ..image._geometry import Size
from ..ndarray import NDArray

_HUE_STEPS = 180  # in a full turn
_STACK_BYTES = 1 << 18  # which stay in the cache


def size_of(pixels: np.ndarray) -> Size:
    return pixels.shape[-2], pixels.shape[-3]


def either_way(rng: Random, limit: float) -> float:
    return rng.uniform(-limit, limit)


def as_bytes(values: np.ndarray) -> np.ndarray:
    return (values + 0.5).clip(0, 255).astype(np.uint8)


def padded(pixels: np.ndarray, box: _geometry.Box, value: int) -> np.ndarray:
    """The image at (x, y) on a canvas of this width and height."""
    x, y, width, height = box
    canvas = np.full((height, width, pixels.shape[2]), value, np.uint8)
    canvas[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels
    return canvas


def mirrored(pixels: np.ndarray) -> np.ndarray:
    return nd.image.flip_left_right(frontend.from_numpy(pixels)).asnumpy()


def copy_mirrored(pixels: np.ndarray, target: np.ndarray) -> None:
    if pixels.shape[2] == 3:
        target[:] = mirrored(pixels)
    else:  # NumPy is quick at this only if a pixel is one element
        word = np.uint32 if pixels.shape[2] == 4 else np.uint8
        target.view(word)[:] = pixels.view(word)[:, ::-1]


def shift_hls(pixels: np.ndarray, hue: float, lightness: float, saturation: float) -> np.ndarray:
    """Adds to the hue, in steps of two degrees, and to the others, in steps of 1/255."""
    red, green, blue = planes = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)
    high, low = planes.max(0), planes.min(0)
    chroma, light = np.maximum(high - low, 1e-6), (high + low) / 2
    sector = np.where(
        high == red,
        (green - blue) / chroma,
        np.where(high == green, (blue - red) / chroma + 2, (red - green) / chroma + 4),
    )
    share = (high - low) / np.maximum(2 * np.minimum(light, 255 - light), 1e-6)
    light = (light + lightness).clip(0, 255)
    reach = (share + saturation / 255).clip(0, 1) * np.minimum(light, 255 - light)
    distance = sector + (6 * hue / _HUE_STEPS - np.array([0, 2, 4], np.float32)[:, None, None])
    distance = np.abs(distance - 6 * np.rint(distance / 6))  # from red, green and blue
    return as_bytes(light + reach * (3 - 2 * distance).clip(-1, 1)).transpose(1, 2, 0)


def _stacked(images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Runs of images of one size. Each image is only valid until the next is asked for."""
    for shape, run in groupby(images, attrgetter("shape")):
        count = _STACK_BYTES // math.prod(shape)
        if count < 4:
            yield from (pixels[None] for pixels in run)
            continue
        while joined := b"".join(map(np.ndarray.tobytes, islice(run, count))):
            yield np.frombuffer(joined, np.uint8).reshape(-1, *shape)


@dataclass
class BaseAugmentation:
    shape: tuple[int, ...]
    resize: int = -1  # first make the shorter side this long
    inter_method: int = 1  # as for image.imresize

    only_moves_pixels = False  # and so can take them with a spare channel

    def _resized(self, pixels: np.ndarray, size: Size, rng: Random) -> np.ndarray:
        if size == size_of(pixels):
            return pixels
        method = _geometry.choose_interpolation(self.inter_method, (*size_of(pixels), *size), rng)
        return nd.image.resize(frontend.from_numpy(pixels), size=size, interp=method).asnumpy()

    def presized(self, images: Iterable[np.ndarray], rng: Random) -> Iterator[np.ndarray]:
        """The first step. It takes small images ahead, since a call can then serve many."""
        for stack in _stacked(images):
            if self.resize <= 0:
                yield from stack
                continue
            size = _geometry.shorter_side_to(size_of(stack), self.resize)
            if self.inter_method == _geometry.RANDOM:
                yield from (self._resized(pixels, size, rng) for pixels in stack)
            else:
                yield from self._resized(stack, size, rng)

    def _require_color(self, *settings: float) -> None:
        if any(settings) and self.shape[0] != 3:
            raise MXValueError(f"changes of color need 3 channels, not {self.shape[0]}")

    def relight(self, batch: NDArray, rng: Random) -> None:
        """Changes a float batch whose mean has been subtracted."""
