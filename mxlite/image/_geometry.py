"""Sizes, regions and object boxes, apart from any pixels.

An object is a row (class, left, top, right, bottom, ...), in fractions of the image's sides.
"""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base import MXValueError

Size = tuple[int, int]  # width, height
Box = tuple[int, int, int, int]  # x, y, width, height

_LINEAR, _CUBIC, _AREA, _LANCZOS, _SUITABLE, RANDOM = 1, 2, 3, 4, 9, 10


def choose_interpolation(interp: int, sizes: Sequence[int] = (), rng: Any = random) -> int:
    """Resolve the methods 9 and 10. `sizes` is the old height and width, then the new ones."""
    if interp == RANDOM:
        return rng.randint(0, _LANCZOS)
    if interp == _SUITABLE:
        if not sizes or (sizes[2] > sizes[0] and sizes[3] > sizes[1]):
            return _CUBIC
        return _AREA if sizes[2] < sizes[0] and sizes[3] < sizes[1] else _LINEAR
    if interp not in range(_LANCZOS + 1):
        raise MXValueError(f"the interpolation method must be 0 to 4, 9 or 10, not {interp}")
    return interp


def shorter_side_to(size: Size, side: int) -> Size:
    return size[0] * side // min(size), size[1] * side // min(size)


def random_region(
    size: Size, areas: Sequence[float], ratios: Sequence[float], rng: Any, attempts: int = 10
) -> Box | None:
    """A region whose share of the area and width to height ratio are in range, if one fits."""
    width, height = size
    for _ in range(attempts):
        area = rng.uniform(*areas) * width * height
        ratio = math.exp(rng.uniform(math.log(ratios[0]), math.log(ratios[1])))
        w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < w <= width and 0 < h <= height:
            return rng.randint(0, width - w), rng.randint(0, height - h), w, h
    return None


def parse_objects(label: np.ndarray) -> np.ndarray:
    """A view of the objects in a flat label: header length, object length, ..., the objects."""
    header, width = label[:2] if label.size >= 2 else (0, 0)
    if not (2 <= header <= label.size and 5 <= width < 2**31) or (label.size - int(header)) % int(
        width
    ):
        raise MXValueError(
            "a detection label is the length of its header, the length of an object (at least 5), "
            f"the rest of the header and whole objects, but this one is {label}"
        )
    return label[int(header) :].reshape(-1, int(width))


def areas_of(corners: np.ndarray) -> np.ndarray:
    return np.maximum(corners[:, 2:4] - corners[:, :2], 0).prod(axis=1)


def corners_of(box: Box, size: Size) -> np.ndarray:
    x, y, w, h = box
    return np.array([x, y, x + w, y + h]) / (size * 2)


def shared_areas(objects: np.ndarray, corners: np.ndarray) -> np.ndarray:
    return areas_of(np.clip(objects[:, 1:5], np.tile(corners[:2], 2), np.tile(corners[2:], 2)))


def coverages(objects: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The share of each object that lies within the corners."""
    return shared_areas(objects, corners) / np.maximum(areas_of(objects[:, 1:5]), 1e-20)


def seen_from(objects: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The objects, in the frame of an image that is cropped or padded to these corners."""
    moved = objects.copy()
    origin, extent = np.tile(corners[:2], 2), np.tile(corners[2:] - corners[:2], 2)
    moved[:, 1:5] = np.clip((objects[:, 1:5] - origin) / extent, 0, 1)
    return moved


def mirrored(objects: np.ndarray) -> np.ndarray:
    moved = objects.copy()
    moved[:, [1, 3]] = 1 - objects[:, [3, 1]]
    return moved
