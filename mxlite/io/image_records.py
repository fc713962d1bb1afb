"""Iterators over RecordIO files of images, which threads decode ahead of their use."""

from __future__ import annotations

import os
import random
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import starmap
from typing import Any

import numpy as np

from .. import _codec, recordio
from .. import ndarray as nd
from .._arguments import extents
from .._files import Path
from .._frontend import ndarray as frontend
from .._library import lib
from .._text_files import expand_paths, read_image_list
from ..base import MXTypeError, MXValueError, UnsupportedError
from ..ndarray import NDArray
from ._augmentation import Augmentation
from ._detection_augmentation import DetectionAugmentation
from .files import MXDataIter, part_of


def _take_options(kind: Any, options: dict[str, Any], **fixed: Any) -> Any:
    """A dataclass made of the options that are its fields, which are removed."""
    names = [field.name for field in fields(kind) if field.name in options]
    return kind(**fixed, **{name: options.pop(name) for name in names})


class _Records:
    """One part of the records in some files, by number."""

    def __init__(
        self, paths: Path, index: Path | None, listing: Path | None, part_index: int, num_parts: int
    ) -> None:
        self._files = [recordio.RecordFile(path) for path in expand_paths(paths)]
        if index and len(self._files) != 1:
            raise MXValueError(f"the index {index} cannot serve the several files in {paths}")
        if index:
            offsets = [np.sort(np.fromiter((at for _, at in recordio.read_index(index)), np.int64))]
        else:
            offsets = [np.fromiter(file.offsets(), np.int64) for file in self._files]
        owners = np.repeat(np.arange(len(offsets)), [len(x) for x in offsets])
        part = part_of(len(owners), part_index, num_parts)
        if not part:
            raise MXValueError(f"part {part_index} of {num_parts} of {paths} has no records")
        self._places = np.stack([owners, np.concatenate(offsets)], 1)[part.start : part.stop]
        self._listing = read_image_list(listing) if listing else None

    def __len__(self) -> int:
        return len(self._places)

    def blame(self, number: int, error: MXValueError) -> MXValueError:
        owner, offset = self._places[number]
        return MXValueError(f"{self._files[owner].path}, the record at byte {offset}: {error}")

    def blaming(self, numbers: Iterable[int], results: Iterator[Any]) -> Iterator[Any]:
        """A result for each record, or an error that says which record it came from."""
        for number in numbers:
            try:
                yield next(results)
            except MXValueError as error:
                raise self.blame(number, error) from error

    def read(self, numbers: Sequence[int]) -> Iterator[tuple[Any, bytes]]:
        """The label and the encoded image of each of these records."""
        return self.blaming(numbers, starmap(self._read_at, self._places[numbers].tolist()))

    def _read_at(self, owner: int, offset: int) -> tuple[Any, bytes]:
        record, _ = self._files[owner].read_at(offset)
        if record is None:
            raise MXValueError("the file is cut short")
        header, encoded = recordio.unpack(record)
        if self._listing is None:
            return header.label, encoded
        if header.id not in self._listing:
            raise MXValueError(f"its id {header.id} is not in path_imglist")
        return self._listing[header.id][0], encoded

    def labels(self) -> Iterator[Any]:
        for label, _ in self.read(range(len(self))):
            yield label


@dataclass
class Normalization:
    """A pixel becomes ((pixel - mean) * contrast + illumination) * scale / std."""

    mean_img: Any = ""  # a file with a mean for every pixel, which is computed if it is missing
    mean_r: float = 0
    mean_g: float = 0
    mean_b: float = 0
    mean_a: float = 0
    std_r: float = 1
    std_g: float = 1
    std_b: float = 1
    std_a: float = 1
    scale: float = 1


@dataclass
class _Batcher:
    """What the threads work with. It is apart from the iterator, so that they do not keep it."""

    records: _Records
    augmentation: Any
    shape: tuple[int, ...]
    label_width: int
    dtype: Any
    mean: NDArray | None = None
    factor: NDArray | None = None

    def read(self, numbers: list[int], rng: random.Random) -> tuple[NDArray, np.ndarray]:
        """The images as uint8 planes, and their labels."""
        channels, height, width = self.shape
        # Pixels of four bytes come from the decoder without a copy, and are quick to move.
        depth = 4 if channels == 3 and self.augmentation.only_moves_pixels else channels
        images = np.empty((len(numbers), height, width, depth), np.uint8)
        labels = np.empty((len(numbers), self.label_width), np.float32)
        # Taking each step for many images in a row keeps its code in the processor's caches.
        stored, files = zip(*self.records.read(numbers), strict=True)
        decoded = self.records.blaming(numbers, map(_codec.Decoder(depth, "its payload"), files))
        sized = self.augmentation.presized(decoded, rng)
        samples = zip(numbers, sized, stored, images, labels, strict=True)
        for number, pixels, label, image, row in samples:
            try:
                self.augmentation.apply(pixels, label, rng, image, row)
            except MXValueError as error:
                raise self.records.blame(number, error) from error
        planes = frontend.from_numpy(images).transpose((0, 3, 1, 2))
        return planes if depth == channels else planes[:, :channels], labels

    def make(self, numbers: list[int], seed: int) -> tuple[NDArray, NDArray]:
        rng = random.Random(seed)
        data, labels = self.read(numbers, rng)
        if self.dtype != np.uint8:
            data = self._normalize(data.astype(np.float32), rng)
        if self.dtype == np.int8:
            data = data.round().clip(-128, 127)
        labels = labels[:, 0] if self.label_width == 1 else labels
        return data.astype(self.dtype, copy=False), frontend.from_numpy(labels)

    def _normalize(self, data: NDArray, rng: random.Random) -> NDArray:
        if self.mean is not None:
            data -= self.mean
        self.augmentation.relight(data, rng)
        if self.factor is not None:
            data *= self.factor
        return data


class ImageRecordIter(MXDataIter):
    """Batches of augmented images from RecordIO files, in RGB order and of shape `data_shape`.

    `path_imgrec` is a file, a folder, or several joined with semicolons. `path_imglist` gives other
    labels than the records'. `seed` decides the order and, unless `seed_aug` is given, the
    augmentation; the number of threads changes neither. The other options are the fields of
    `Augmentation` and `Normalization`, and the arguments of `MXDataIter`.
    """

    _augmentation: Any = Augmentation
    _dtype = "float32"

    def __init__(
        self,
        *,
        path_imgrec: Path,
        data_shape: Any,
        batch_size: int,
        path_imgidx: Path | None = None,
        path_imglist: Path | None = None,
        label_width: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        seed_aug: int | None = None,
        num_parts: int = 1,
        part_index: int = 0,
        dtype: Any = None,
        preprocess_threads: int = 4,
        prefetch_buffer: int = 4,
        **options: Any,
    ) -> None:
        from concurrent.futures import ThreadPoolExecutor  # slow to import

        shape, dtype = tuple(extents(data_shape)), np.dtype(dtype or self._dtype)
        if len(shape) != 3 or shape[0] not in (1, 3, 4) or min(shape) < 1:
            raise MXValueError(f"data_shape must be (1, 3 or 4, height, width), not {data_shape}")
        if options.pop("aug_seq", self._augmentation.name) != self._augmentation.name:
            raise UnsupportedError(f"the only aug_seq is {self._augmentation.name!r}")
        for hint in "shuffle_chunk_size", "shuffle_chunk_seed":  # all records are shuffled at once
            options.pop(hint, None)
        augmentation = _take_options(self._augmentation, options, shape=shape)
        normalization = _take_options(Normalization, options)
        records = _Records(path_imgrec, path_imgidx, path_imglist, part_index, num_parts)
        width = augmentation.label_width(label_width, records.labels())
        self._batcher = _Batcher(records, augmentation, shape, width, dtype)
        self._order_rng = np.random.default_rng(seed % 2**32) if shuffle else None
        self._seeds = random.Random(seed if seed_aug is None else seed_aug)
        threads = max(1, min(preprocess_threads, len(os.sched_getaffinity(0))))
        if shape[1] * shape[2] <= 64 * 64:  # passing the GIL would take longer than decoding
            threads = 1
        self._threads = ThreadPoolExecutor(
            threads, initializer=lib.mxl_runtime_set_threads, initargs=(1,)
        )
        self._depth = max(threads, prefetch_buffer)
        self._pending: deque[Any] = deque()
        super().__init__(
            len(records), batch_size, (shape, dtype), ((width,), np.float32), **options
        )
        self._set_normalization(normalization)

    def _set_normalization(self, n: Normalization) -> None:
        batcher, channels = self._batcher, self._batcher.shape[0]
        if batcher.dtype == np.uint8 and n != Normalization():
            raise MXTypeError("uint8 images cannot be normalized; ask for float32")
        means = np.reshape([n.mean_r, n.mean_g, n.mean_b, n.mean_a][:channels], (-1, 1, 1))
        stds = [std or 1 for std in (n.std_r, n.std_g, n.std_b, n.std_a)[:channels]]
        factors = n.scale / np.reshape(stds, (-1, 1, 1))
        batcher.factor = nd.array(factors) if (factors != 1).any() else None
        batcher.mean = nd.array(means) if means.any() else None
        if n.mean_img:
            batcher.mean = self._mean_image(n.mean_img)

    def _mean_image(self, path: Path) -> NDArray:
        if not os.path.exists(path):
            total, rng = np.zeros(self._batcher.shape), random.Random(0)
            for number in range(self._count):
                total += self._batcher.read([number], rng)[0].asnumpy()[0]
            nd.save(path, {"mean_img": nd.array(total / self._count)})
        saved = nd.load(path)
        arrays = list(saved.values() if isinstance(saved, dict) else saved)
        if [x.shape for x in arrays] != [self._batcher.shape]:
            raise MXValueError(f"{path} must hold one mean image of shape {self._batcher.shape}")
        return arrays[0].astype(np.float32)

    def _draw_order(self) -> np.ndarray:
        return (
            super()._draw_order()
            if self._order_rng is None
            else self._order_rng.permutation(self._count)
        )

    def reset(self) -> None:
        while self._pending:
            self._pending.pop().cancel()
        self._epoch_seed = self._seeds.getrandbits(64) << 64
        super().reset()

    def _load(self, number: int) -> tuple[Any, Any]:
        for ahead in range(
            number + len(self._pending), min(number + 1 + self._depth, len(self._batches))
        ):
            task = self._batches[ahead].tolist(), self._epoch_seed + ahead
            self._pending.append(self._threads.submit(self._batcher.make, *task))
        return self._pending.popleft().result()


class ImageRecordUInt8Iter(ImageRecordIter):
    """An ImageRecordIter that gives the pixels as they are."""

    _dtype = "uint8"


class ImageRecordInt8Iter(ImageRecordIter):
    """An ImageRecordIter that rounds the normalized pixels to int8."""

    _dtype = "int8"


class ImageDetRecordIter(ImageRecordIter):
    """An ImageRecordIter for detection, with the options of `DetectionAugmentation`.

    A label is the image's channels, height and width, the length of the stored label, that label
    after augmentation, and padding.
    """

    _augmentation = DetectionAugmentation
