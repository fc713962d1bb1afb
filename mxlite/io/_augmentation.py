"""The options of ImageRecordIter, and what they do to an image."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np

from .. import _codec
from .. import ndarray as nd
from .._frontend import ndarray as frontend
from ..base import MXValueError
from ..image import _geometry
from ..image.augmenters import LUMA
from ..ndarray import NDArray
from ._pixels import (
    BaseAugmentation,
    as_bytes,
    copy_mirrored,
    either_way,
    padded,
    shift_hls,
    size_of,
)


@dataclass
class Augmentation(BaseAugmentation):
    """For classification, in the order in which the steps are taken."""

    name = "aug_default"

    # An affine map. The aspect ratios go to the crop instead if that is a random resized one.
    rotate: int = -1
    max_rotate_angle: int = 0
    max_shear_ratio: float = 0
    min_random_scale: float = 1
    max_random_scale: float = 1
    min_aspect_ratio: float | None = None  # if None, the ratio is within max_aspect_ratio of 1
    max_aspect_ratio: float = 0
    min_img_size: float = 0
    max_img_size: float = 1e10
    fill_value: int = 255
    pad: int = 0
    # The crop: of a random share of the area, or a square of a random size, or of the data's shape.
    random_resized_crop: bool = False
    min_random_area: float = 1
    max_random_area: float = 1
    min_crop_size: int = -1
    max_crop_size: int = -1
    rand_crop: bool = False
    # Colors.
    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0
    pca_noise: float = 0
    mirror: bool = False
    rand_mirror: bool = False
    max_random_contrast: float = 0
    max_random_illumination: float = 0

    def __post_init__(self) -> None:
        self._require_color(self.contrast, self.saturation, self.pca_noise)
        self._require_color(self.random_h, self.random_s, self.random_l)
        self._ratios = 1 - self.max_aspect_ratio, 1 + self.max_aspect_ratio
        if self.min_aspect_ratio is not None:
            self._ratios = self.min_aspect_ratio, self.max_aspect_ratio
        scales = self.min_random_scale, self.max_random_scale
        sides = self.min_crop_size, self.max_crop_size
        self._crops_square = max(sides) > 0
        ranges = {"aspect ratios": self._ratios, "scales": scales}
        for what, (low, high) in (
            ranges | {"crop sizes": sides} if self._crops_square else ranges
        ).items():
            if not 0 < low <= high:
                raise MXValueError(f"the {what} must be a positive range, not {low} to {high}")
        if self.random_resized_crop and (self._crops_square or scales != (1, 1)):
            raise MXValueError("random_resized_crop cannot be combined with crop sizes or scales")
        self._warps = (
            max(self.rotate, self.max_rotate_angle, self.max_shear_ratio, self.min_img_size) > 0
            or scales != (1, 1)
            or self.max_img_size != Augmentation.max_img_size
            or (self._ratios != (1, 1) and not self.random_resized_crop)
        )
        jitters = self.brightness, self.contrast, self.saturation
        self._recolors = any(
            (*jitters, self.random_h, self.random_l, self.random_s, self.pca_noise)
        )
        self.only_moves_pixels = not (self._warps or self._recolors)

    def label_width(self, stated: int | None, labels: Iterable[Any]) -> int:
        return 1 if stated is None else stated

    def apply(
        self, pixels: np.ndarray, label: Any, rng: Random, image: np.ndarray, row: np.ndarray
    ) -> None:
        """Writes one presized sample to its `image` and its `row` of labels."""
        count = 1 if isinstance(label, float) else len(label)
        if count != len(row):
            raise MXValueError(f"it has {count} labels, but label_width is {len(row)}")
        row[:] = label
        if self._warps:
            pixels = self._warped(pixels, rng)
        if self.pad > 0:
            width, height = size_of(pixels)
            box = self.pad, self.pad, width + 2 * self.pad, height + 2 * self.pad
            pixels = padded(pixels, box, self.fill_value)
        pixels = self._cropped(pixels, rng)
        if self._recolors:
            pixels = self._recolored(pixels, rng)
        if self.mirror or (self.rand_mirror and rng.random() < 0.5):
            copy_mirrored(pixels, image)
        else:
            image[:] = pixels

    def _warped(self, pixels: np.ndarray, rng: Random) -> np.ndarray:
        limit = self.max_rotate_angle
        angle = math.radians(self.rotate if self.rotate > 0 else rng.randint(-limit, limit))
        scale = rng.uniform(self.min_random_scale, self.max_random_scale)
        ratio = 1 if self.random_resized_crop else rng.uniform(*self._ratios)
        cos, sin = math.cos(angle), math.sin(angle)
        stretch = np.array([[1, ratio * either_way(rng, self.max_shear_ratio)], [0, ratio]])
        backward = np.linalg.inv(2 * scale / (1 + ratio) * stretch @ [[cos, sin], [-sin, cos]])
        old = np.array(size_of(pixels))
        new = (scale * old).clip(max(self.min_img_size, 1), self.max_img_size)
        # Pillow's coordinates are those of the pixels' corners, not of their centers.
        shift = (old + 1) / 2 - backward @ (new + 1) / 2
        pillow = _codec.pillow()
        method = _geometry.choose_interpolation(self.inter_method, (*old, *new), rng)
        smooth = pillow.BICUBIC if method in (2, 4) else pillow.BILINEAR
        warped = _codec.to_image(pixels).transform(
            tuple(new.astype(int).tolist()),
            pillow.AFFINE,
            np.column_stack([backward, shift]).ravel().tolist(),
            smooth if method else pillow.NEAREST,
            fillcolor=(self.fill_value,) * pixels.shape[2],
        )
        return _codec.to_pixels(warped)

    def _cropped(self, pixels: np.ndarray, rng: Random) -> np.ndarray:
        size = w, h = self.shape[2], self.shape[1]
        if self.random_resized_crop:
            areas = self.min_random_area, self.max_random_area
            is_random = areas != (1, 1) or self._ratios != (1, 1)
            if is_random and (
                box := _geometry.random_region(size_of(pixels), areas, self._ratios, rng)
            ):
                x, y, w, h = box
                return self._resized(pixels[y : y + h, x : x + w], size, rng)
        if self._crops_square:
            w = h = min(rng.randint(self.min_crop_size, self.max_crop_size), *size_of(pixels))
        if pixels.shape[0] < h:
            pixels = self._resized(pixels, (pixels.shape[1] * h // pixels.shape[0], h), rng)
        if pixels.shape[1] < w:
            pixels = self._resized(pixels, (w, pixels.shape[0] * w // pixels.shape[1]), rng)
        x, y = pixels.shape[1] - w, pixels.shape[0] - h
        if self.rand_crop:  # randint would take a tenth of a small image's time
            x, y = int(rng.random() * (x + 1)), int(rng.random() * (y + 1))
        else:
            x, y = x // 2, y // 2
        return self._resized(pixels[y : y + h, x : x + w], size, rng)

    def _jittered(self, pixels: np.ndarray, rng: Random) -> np.ndarray:
        """Brightness, contrast and saturation commute, so they make one affine map of colors."""
        spreads = self.brightness, self.contrast, self.saturation
        brightness, contrast, saturation = (1 + either_way(rng, spread) for spread in spreads)
        luma = LUMA if pixels.shape[2] == 3 else np.full(pixels.shape[2], 1 / pixels.shape[2])
        matrix = brightness * contrast * (saturation * np.eye(len(luma)) + (1 - saturation) * luma)
        colors = pixels.reshape(-1, len(luma)).astype(np.float32)
        gray = float((colors @ luma.astype(np.float32)).mean()) * brightness * (1 - contrast)
        return as_bytes(colors @ matrix.T.astype(np.float32) + gray).reshape(pixels.shape)

    def _recolored(self, pixels: np.ndarray, rng: Random) -> np.ndarray:
        if self.brightness or self.contrast or self.saturation:
            pixels = self._jittered(pixels, rng)
        if self.random_h or self.random_l or self.random_s:
            limits = self.random_h, self.random_l, self.random_s
            pixels = shift_hls(pixels, *[either_way(rng, limit) for limit in limits])
        if self.pca_noise:
            weights = [rng.gauss(0, self.pca_noise) for _ in range(3)]
            pixels = nd.image.adjust_lighting(frontend.from_numpy(pixels), weights).asnumpy()
        return pixels

    def relight(self, batch: NDArray, rng: Random) -> None:
        def draw(limit: float) -> NDArray:
            return nd.array([[[[either_way(rng, limit)]]] for _ in range(len(batch))])

        if self.max_random_contrast:
            batch *= 1 + draw(self.max_random_contrast)
        if self.max_random_illumination:
            batch += draw(self.max_random_illumination)
