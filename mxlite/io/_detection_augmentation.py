"""The options of ImageDetRecordIter, and what they do to an image and its objects."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np

from ..base import MXValueError
from ..image import _geometry
from ..image._geometry import Size
from ._pixels import BaseAugmentation, as_bytes, either_way, mirrored, padded, shift_hls, size_of


@dataclass
class DetectionAugmentation(BaseAugmentation):
    """For detection, in the order in which the steps are taken. A `prob` is a probability."""

    name = "det_aug_default"

    max_random_hue: int = 0
    random_hue_prob: float = 0
    max_random_saturation: int = 0
    random_saturation_prob: float = 0
    max_random_illumination: int = 0
    random_illumination_prob: float = 0
    max_random_contrast: float = 0
    random_contrast_prob: float = 0
    rand_mirror_prob: float = 0
    rand_pad_prob: float = 0
    max_pad_scale: float = 1
    fill_value: int = 127
    # Each of these ranges has one value for all crop samplers, or one for each. A crop is taken if
    # some object is within all of them.
    rand_crop_prob: float = 0
    num_crop_sampler: int = 1
    min_crop_scales: Any = 0
    max_crop_scales: Any = 1
    min_crop_aspect_ratios: Any = 1
    max_crop_aspect_ratios: Any = 1
    min_crop_overlaps: Any = 0
    max_crop_overlaps: Any = 1
    min_crop_sample_coverages: Any = 0
    max_crop_sample_coverages: Any = 1
    min_crop_object_coverages: Any = 0
    max_crop_object_coverages: Any = 1
    max_crop_trials: Any = 25
    crop_emit_mode: str = "center"  # keeps objects whose center is inside, or by "overlap"
    emit_overlap_thresh: float = 0.3
    resize_mode: str = "force"  # or, keeping the proportions, "fit" or only "shrink"
    label_pad_width: int = 0
    label_pad_value: float = -1

    def __post_init__(self) -> None:
        self._require_color(
            self.random_hue_prob, self.random_saturation_prob, self.random_illumination_prob
        )
        if self.crop_emit_mode not in ("center", "overlap"):
            raise MXValueError(
                f"crop_emit_mode is 'center' or 'overlap', not {self.crop_emit_mode!r}"
            )
        if self.resize_mode not in ("force", "fit", "shrink"):
            raise MXValueError(
                f"resize_mode is 'force', 'fit' or 'shrink', not {self.resize_mode!r}"
            )
        ranges = "scales", "aspect_ratios", "overlaps", "sample_coverages", "object_coverages"
        ends = [[self._per_sampler(f"{end}_crop_{x}") for end in ("min", "max")] for x in ranges]
        self._ranges = np.transpose(ends, (2, 0, 1))  # by sampler, quantity and end
        self._trials = self._per_sampler("max_crop_trials").astype(int)

    def _per_sampler(self, name: str) -> np.ndarray:
        values = np.array(getattr(self, name), float).ravel()
        if len(values) not in (1, self.num_crop_sampler):
            raise MXValueError(
                f"{name} must have 1 or {self.num_crop_sampler} values, not {len(values)}"
            )
        return np.resize(values, self.num_crop_sampler)

    def label_width(self, stated: int | None, labels: Iterable[Any]) -> int:
        widths = set(map(np.size, labels))
        if stated is not None and stated > 0 and widths != {stated}:
            raise MXValueError(f"label_width is {stated}, but the labels have {widths} values")
        if 0 < self.label_pad_width < max(widths):
            raise MXValueError(f"label_pad_width must be at least {max(widths)}")
        return 4 + max(self.label_pad_width, *widths)

    def apply(
        self, pixels: np.ndarray, label: Any, rng: Random, image: np.ndarray, row: np.ndarray
    ) -> None:
        label = np.ravel(label)
        objects = _geometry.parse_objects(label)
        header = label[: label.size - objects.size]
        pixels = self._recolored(pixels, rng)
        if rng.random() < self.rand_mirror_prob:
            pixels, objects = mirrored(pixels), _geometry.mirrored(objects)
        if rng.random() < self.rand_pad_prob:
            (width, height), scale = size_of(pixels), rng.uniform(1, max(self.max_pad_scale, 1))
            w, h = int(width * scale), int(height * scale)
            x, y = rng.randint(0, w - width), rng.randint(0, h - height)
            objects = _geometry.seen_from(
                objects, _geometry.corners_of((-x, -y, w, h), (width, height))
            )
            pixels = padded(pixels, (x, y, w, h), self.fill_value)
        if rng.random() < self.rand_crop_prob:
            pixels, objects = self._cropped(pixels, objects, rng)
        pixels = self._resized(pixels, self._final_size(size_of(pixels)), rng)
        height, width, channels = pixels.shape
        image[:] = padded(pixels, (0, 0, *size_of(image)), 0)
        values = [channels, height, width, header.size + objects.size, *header, *objects.flat]
        row[: len(values)], row[len(values) :] = values, self.label_pad_value

    def _recolored(self, pixels: np.ndarray, rng: Random) -> np.ndarray:
        def draw(probability: float, limit: float) -> float:
            return either_way(rng, limit) if rng.random() < probability else 0

        shifts = (
            draw(self.random_hue_prob, self.max_random_hue),
            draw(self.random_illumination_prob, self.max_random_illumination),
            draw(self.random_saturation_prob, self.max_random_saturation),
        )
        pixels = shift_hls(pixels, *shifts) if any(shifts) else pixels
        change = draw(self.random_contrast_prob, self.max_random_contrast)
        return as_bytes(pixels * np.float32(1 + change)) if change else pixels

    def _cropped(
        self, pixels: np.ndarray, objects: np.ndarray, rng: Random
    ) -> tuple[np.ndarray, np.ndarray]:
        size = width, height = size_of(pixels)
        for sampler in rng.sample(range(self.num_crop_sampler), self.num_crop_sampler):
            scales, ratios, *limits = self._ranges[sampler]
            for _ in range(self._trials[sampler]):
                scale = rng.uniform(*scales)
                stretch = math.sqrt(rng.uniform(*ratios) * height / width)
                stretch = min(max(stretch, scale), 1 / max(scale, 1e-9))  # so that both sides fit
                w = min(max(int(width * scale * stretch), 1), width)
                h = min(max(int(height * scale / stretch), 1), height)
                x, y = rng.randint(0, width - w), rng.randint(0, height - h)
                corners = _geometry.corners_of((x, y, w, h), size)
                kept = self._kept(objects, corners, np.array(limits))
                if kept.any() or not len(objects):
                    return pixels[y : y + h, x : x + w], _geometry.seen_from(objects[kept], corners)
        return pixels, objects

    def _kept(self, objects: np.ndarray, corners: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Which objects a crop keeps; none if it is outside the limits."""
        shared, area = _geometry.shared_areas(objects, corners), _geometry.areas_of(corners[None])
        covered = _geometry.coverages(objects, corners)
        overlaps = shared / (area + _geometry.areas_of(objects[:, 1:5]) - shared)
        measures = np.minimum([overlaps, shared / area, covered], 1)
        is_valid = ((limits[:, :1] <= measures) & (measures <= limits[:, 1:])).all(0).any()
        if self.crop_emit_mode == "overlap":
            return is_valid & (covered > self.emit_overlap_thresh)
        centers = (objects[:, 1:3] + objects[:, 3:5]) / 2
        return is_valid & ((corners[:2] <= centers) & (centers < corners[2:])).all(1)

    def _final_size(self, size: Size) -> Size:
        _, height, width = self.shape
        if self.resize_mode == "force":
            return width, height
        if self.resize_mode == "shrink" and size[0] <= width and size[1] <= height:
            return size
        if size[0] * height > size[1] * width:
            return width, max(1, size[1] * width // size[0])
        return max(1, size[0] * height // size[1]), height
