"""Augmenters and an iterator for images with boxed objects.

A label has a row (class, left, top, right, bottom, ...) for each object, in fractions of the sides.
"""

from __future__ import annotations

import logging
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _codec
from .. import ndarray as nd
from .._arguments import refuse
from .._files import Path
from ..base import MXValueError, UnsupportedError
from ..ndarray import NDArray
from . import _geometry, functions
from .augmenters import (
    Augmenter,
    Described,
    ForceResizeAug,
    ResizeAug,
    color_augmenters,
    imagenet_if_true,
)
from .iterator import ImageIter

__all__ = [
    "CreateDetAugmenter",
    "CreateMultiRandCropAugmenter",
    "DetAugmenter",
    "DetBorrowAug",
    "DetHorizontalFlipAug",
    "DetRandomCropAug",
    "DetRandomPadAug",
    "DetRandomSelectAug",
    "ImageDetIter",
]

Sample = tuple[NDArray, np.ndarray]


class DetAugmenter(Described):
    """The base of augmenters that change an image and its label together."""

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        raise NotImplementedError


class DetBorrowAug(DetAugmenter):
    """Applies an image augmenter that leaves the objects where they are."""

    def __init__(self, augmenter: Augmenter) -> None:
        if not isinstance(augmenter, Augmenter):
            refuse("augmenter", "an image.Augmenter", augmenter)
        super().__init__(augmenter=augmenter)

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), self.augmenter.dumps()]

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        return self.augmenter(src), label


class DetRandomSelectAug(DetAugmenter):
    """Applies one of several augmenters or, with probability `skip_prob`, none."""

    def __init__(self, aug_list: Any, skip_prob: float = 0) -> None:
        choices = list(aug_list) if isinstance(aug_list, (list, tuple)) else [aug_list]
        if not all(isinstance(choice, DetAugmenter) for choice in choices):
            raise MXValueError("aug_list must hold only DetAugmenters")
        super().__init__(aug_list=choices, skip_prob=skip_prob)

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), [choice.dumps() for choice in self.aug_list]]

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        if not self.aug_list or random.random() < self.skip_prob:
            return src, label
        return random.choice(self.aug_list)(src, label)


class DetHorizontalFlipAug(DetAugmenter):
    """With probability `p`, exchanges left and right."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        if random.random() < self.p:
            return nd.flip(src, axis=1), _geometry.mirrored(label)
        return src, label


def _range(name: str, value: Any) -> tuple[float, float]:
    low, high = value if isinstance(value, (tuple, list)) else (value, value)
    if not 0 <= low <= high or high == 0:
        raise MXValueError(f"{name} must be a positive number or a range of them, not {value}")
    return max(low, 1e-6), high


class DetRandomCropAug(DetAugmenter):
    """Crops so that every object that is touched keeps more than `min_object_covered` of its area.

    Objects that keep no more than `min_eject_coverage` are dropped. If `max_attempts` find no crop
    that leaves an object, nothing changes.
    """

    def __init__(
        self,
        min_object_covered: float = 0.1,
        aspect_ratio_range: Any = (0.75, 1.33),
        area_range: Any = (0.05, 1.0),
        min_eject_coverage: float = 0.3,
        max_attempts: int = 50,
    ) -> None:
        super().__init__(
            min_object_covered=min_object_covered,
            aspect_ratio_range=_range("aspect_ratio_range", aspect_ratio_range),
            area_range=_range("area_range", area_range),
            min_eject_coverage=min_eject_coverage,
            max_attempts=max_attempts,
        )

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        size = src.shape[1], src.shape[0]
        areas = self.area_range[0], min(self.area_range[1], 1)
        for _ in range(self.max_attempts):
            box = _geometry.random_region(size, areas, self.aspect_ratio_range, random, attempts=1)
            if box is None:
                continue
            corners = _geometry.corners_of(box, size)
            shares = _geometry.coverages(label, corners)
            kept = shares > self.min_eject_coverage
            if kept.any() and (shares[shares > 0] > self.min_object_covered).all():
                return functions.fixed_crop(src, *box), _geometry.seen_from(label[kept], corners)
        return src, label


class DetRandomPadAug(DetAugmenter):
    """Puts the image anywhere on a canvas of the color `pad_val`, `area_range` times as large."""

    def __init__(
        self,
        aspect_ratio_range: Any = (0.75, 1.33),
        area_range: Any = (1.0, 3.0),
        max_attempts: int = 50,
        pad_val: Any = (128, 128, 128),
    ) -> None:
        super().__init__(
            aspect_ratio_range=_range("aspect_ratio_range", aspect_ratio_range),
            area_range=_range("area_range", area_range),
            max_attempts=max_attempts,
            pad_val=pad_val if isinstance(pad_val, (tuple, list)) else (pad_val,) * 3,
        )

    def __call__(self, src: NDArray, label: np.ndarray) -> Sample:
        height, width, _ = src.shape
        for _ in range(self.max_attempts):
            area = random.uniform(*self.area_range) * width * height
            ratio = random.uniform(*self.aspect_ratio_range)
            w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if w >= width and h >= height:
                x, y = random.randint(0, w - width), random.randint(0, h - height)
                border = y, h - height - y, x, w - width - x
                corners = _geometry.corners_of((-x, -y, w, h), (width, height))
                canvas = functions.copyMakeBorder(src, *border, values=tuple(self.pad_val))
                return canvas, _geometry.seen_from(label, corners)
        return src, label


def CreateMultiRandCropAugmenter(
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = (0.75, 1.33),
    area_range: Any = (0.05, 1.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    skip_prob: float = 0,
) -> DetRandomSelectAug:
    """A choice among DetRandomCropAugs. A setting that is a list has an item for each of them."""
    given = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
    settings = [x if isinstance(x, list) else [x] for x in given]
    number = max(map(len, settings))
    if any(len(x) not in (1, number) for x in settings):
        raise MXValueError(f"the lists of settings differ in length: {settings}")
    crops = [DetRandomCropAug(*[x[i % len(x)] for x in settings]) for i in range(number)]
    return DetRandomSelectAug(crops, skip_prob)


def CreateDetAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = 2,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = (0.75, 1.33),
    area_range: Any = (0.05, 3.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    pad_val: Any = (127, 127, 127),
) -> list[DetAugmenter]:
    """The usual steps for detection. `rand_crop`, `rand_pad` and `rand_gray` are probabilities."""
    steps: list[DetAugmenter] = []
    if resize > 0:
        steps.append(DetBorrowAug(ResizeAug(resize, inter_method)))
    if rand_crop > 0:
        limits = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage
        steps.append(CreateMultiRandCropAugmenter(*limits, max_attempts, 1 - rand_crop))
    if rand_mirror:
        steps.append(DetHorizontalFlipAug(0.5))
    if rand_pad > 0:
        areas = 1.0, max(area_range[1], 1.0)
        pad = DetRandomPadAug(aspect_ratio_range, areas, max_attempts, pad_val)
        steps.append(DetRandomSelectAug(pad, 1 - rand_pad))
    fit = ForceResizeAug((data_shape[2], data_shape[1]), inter_method)
    colors = color_augmenters(
        (brightness, contrast, saturation), hue, pca_noise, rand_gray, mean, std
    )
    return steps + [DetBorrowAug(step) for step in (fit, *colors)]


class ImageDetIter(ImageIter):
    """An ImageIter whose labels are objects, filled up with rows of -1 to the largest number.

    A stored label is the length of its header, the length of an object, the rest of the header,
    and the objects. Without `aug_list`, further keywords go to `CreateDetAugmenter`.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: Path | None = None,
        path_imglist: Path | None = None,
        path_root: Path | None = None,
        path_imgidx: Path | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Any] | None = None,
        imglist: Sequence[Any] | None = None,
        data_name: str = "data",
        label_name: str = "label",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        steps = self._augmenters(CreateDetAugmenter, data_shape, aug_list, kwargs)
        sources = path_imgrec, path_imglist, path_root, path_imgidx
        super().__init__(
            batch_size, data_shape, 1, *sources, shuffle, part_index, num_parts, steps, imglist,
            data_name, label_name, last_batch_handle=last_batch_handle,
        )  # fmt: skip
        self.label_shape = self._estimate_label_shape()
        self.reshape(label_shape=self.label_shape)

    def _samples(self) -> Iterator[tuple[Any, bytes]]:
        while True:
            try:
                yield self.next_sample()
            except StopIteration:
                return

    def _parse_label(self, label: Any) -> np.ndarray:
        objects = _geometry.parse_objects(np.array(label, np.float32).ravel())
        return objects[_geometry.areas_of(objects[:, 1:5]) > 0]

    def _estimate_label_shape(self) -> tuple[int, ...]:
        shapes = {self._parse_label(label).shape for label, _ in self._samples()}
        self.reset()
        if len({width for _, width in shapes}) != 1:
            raise MXValueError(f"all objects must have one length, but the labels are {shapes}")
        return max(shapes)

    def check_label_shape(self, label_shape: Sequence[int]) -> None:
        count, width = self.label_shape
        if len(label_shape) != 2 or label_shape[0] < count or label_shape[1] != width:
            raise MXValueError(
                f"label_shape must be (at least {count}, {width}), not {label_shape}"
            )

    def reshape(
        self, data_shape: Sequence[int] | None = None, label_shape: Sequence[int] | None = None
    ) -> None:
        """Change the shape of one image, or make room for more objects."""
        if data_shape is not None:
            self.check_data_shape(data_shape)
            old_size, self.data_shape = self.data_shape[:0:-1], tuple(data_shape)
            self.provide_data = [(self.provide_data[0][0], (self.batch_size, *data_shape))]
            for step in self.auglist:
                fit = getattr(step, "augmenter", None)
                if isinstance(fit, ForceResizeAug) and tuple(fit.size) == old_size:
                    vars(fit)["size"] = fit._kwargs["size"] = self.data_shape[:0:-1]
        if label_shape is not None:
            self.check_label_shape(label_shape)
            self.label_shape = tuple(label_shape)
            self.provide_label = [(self.provide_label[0][0], (self.batch_size, *label_shape))]

    def sync_label_shape(self, it: ImageDetIter, verbose: bool = False) -> ImageDetIter:
        """Give this iterator and another the larger of their label shapes; return the other."""
        shape = max(self.label_shape, it.label_shape)
        for iterator in self, it:
            iterator.reshape(label_shape=shape)
        if verbose:
            logging.info("The label shape of both iterators is %s", shape)
        return it

    def augmentation_transform(self, data: NDArray, label: np.ndarray) -> Sample:  # type: ignore[override]
        for step in self.auglist:
            data, label = step(data, label)
        return data, label

    def _prepare(self, image: NDArray, label: Any) -> Sample:
        image, objects = self.augmentation_transform(image, self._parse_label(label))
        padded = np.full(self.label_shape, -1, np.float32)
        padded[: len(objects)] = objects
        return image, padded

    def draw_next(
        self,
        color: Any = None,
        thickness: int = 2,
        mean: Any = None,
        std: Any = None,
        clip: bool = True,
        waitKey: int | None = None,
        window_name: str = "draw_next",
        id2labels: Any = None,
    ) -> Iterator[np.ndarray]:
        """Yield each augmented image in BGR order, with its objects drawn in.

        `mean` and `std` undo a normalisation, and `id2labels` gives the classes' names.
        """
        if waitKey is not None:
            raise UnsupportedError(
                f"mxlite opens no window ({window_name}); show the images yourself"
            )
        from PIL import ImageDraw

        mean, std = imagenet_if_true(mean, std)
        for label, encoded in self._samples():
            image, objects = self.augmentation_transform(
                self.imdecode(encoded), self._parse_label(label)
            )
            pixels = image.asnumpy() * np.asarray(1 if std is None else std)
            pixels = pixels + np.asarray(0 if mean is None else mean)
            pixels = (pixels.clip(0, 255) if clip else pixels).astype(np.uint8)
            picture = _codec.to_image(_codec.swap_red_and_blue(pixels))
            pen = ImageDraw.Draw(picture)
            for kind, *corners in objects[:, :5] * (1, *picture.size * 2):
                ink = tuple(np.random.randint(256, size=3).tolist() if color is None else color)
                pen.rectangle(corners, outline=ink, width=thickness)
                if id2labels and int(kind) in id2labels:
                    pen.text((corners[0] + 2 * thickness, corners[1]), id2labels[int(kind)], ink)
            yield np.array(picture)
