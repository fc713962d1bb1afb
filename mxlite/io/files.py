"""Iterators over files: their common base, and those that hold their samples in memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from .._arguments import extents
from .._files import Path
from .._frontend import ndarray as frontend
from .._text_files import expand_paths
from ..base import MXTypeError, MXValueError, UnsupportedError
from ._formats import read_csv, read_mnist
from .io import DataBatch, DataDesc, WholeBatchIter, check_batching, check_part

# These only tuned MXNet's speed or its log.
_HINTS = ("ctx", "device_id", "prefetch_buffer", "preprocess_threads", "silent", "verbose")


class MXDataIter(WholeBatchIter):
    """The base of the iterators over files. A batch has one array of data and one of labels.

    A last batch that is not full is filled from the start of the next epoch. With `round_batch`,
    that epoch goes on from there instead of giving those samples again.
    """

    def __init__(
        self,
        count: int,
        batch_size: int,
        data: tuple[Sequence[int], Any],
        label: tuple[Sequence[int], Any],
        round_batch: bool = True,
        data_name: str = "data",
        label_name: str = "softmax_label",
        **hints: Any,
    ) -> None:
        """`data` and `label` are the shape and the dtype of one sample's."""
        check_batching(batch_size)
        if unknown := sorted(hints.keys() - _HINTS):
            raise MXTypeError(f"{type(self).__name__} has no option {', '.join(unknown)}")
        super().__init__(batch_size)
        label_shape = () if tuple(label[0]) == (1,) else label[0]
        self.provide_data = [DataDesc(data_name, (batch_size, *data[0]), np.dtype(data[1]).type)]
        self.provide_label = [
            DataDesc(label_name, (batch_size, *label_shape), np.dtype(label[1]).type)
        ]
        self._count, self._round_batch = count, round_batch
        self._next_order = self._draw_order()
        self._batches_left, self._pad = 0, 0
        self.reset()

    def _draw_order(self) -> np.ndarray:
        return np.arange(self._count)

    def _load(self, number: int) -> tuple[Any, Any]:
        """The data and the labels of the samples in `self._batches[number]`."""
        raise NotImplementedError

    def reset(self) -> None:
        has_wrapped = self._round_batch and self._batches_left == 0 and self._count > 0
        order = self._next_order[self._pad % self._count if has_wrapped else 0 :]
        self._next_order = self._draw_order()
        self._pad = -len(order) % self.batch_size
        filled = np.concatenate([order, np.resize(self._next_order, self._pad)])
        self._batches = filled.reshape(-1, self.batch_size)
        self._batches_left = len(self._batches)

    def iter_next(self) -> bool:
        if self._batches_left == 0:
            return False
        number = len(self._batches) - self._batches_left
        self._batches_left -= 1
        data, label = self._load(number)
        pad = 0 if self._batches_left else self._pad
        self.current_batch = DataBatch([data], [label], pad, self._batches[number])
        return True

    def getdata(self) -> Any:
        return self.current_batch.data[0]

    def getlabel(self) -> Any:
        return self.current_batch.label[0]


class _TableIter(MXDataIter):
    def __init__(
        self, data: np.ndarray, label: np.ndarray, batch_size: int, **options: Any
    ) -> None:
        self._data, self._label = data, label[:, 0] if label.shape[1:] == (1,) else label
        data_type, label_type = ((x.shape[1:], x.dtype) for x in (data, label))
        super().__init__(len(data), batch_size, data_type, label_type, **options)

    def _load(self, number: int) -> tuple[Any, Any]:
        rows = self._batches[number]
        chosen = slice(rows[0], rows[-1] + 1) if number < len(self._batches) - 1 else rows
        return frontend.from_numpy(self._data[chosen]), frontend.from_numpy(self._label[chosen])


def _read_table(paths: Path, shape: Any, dtype: Any) -> np.ndarray:
    shape = extents(shape)
    tables = [read_csv(path, math.prod(shape), dtype) for path in expand_paths(paths)]
    if not any(map(len, tables)):
        raise MXValueError(f"{paths} has no rows of numbers")
    return (tables[0] if len(tables) == 1 else np.concatenate(tables)).reshape(-1, *shape)


class CSVIter(_TableIter):
    """Batches from a CSV file, or a folder of them, with one sample on each row.

    The values may also be between semicolons, tabs or spaces, and under a row of names. Without
    `label_csv` the labels are zero. The files are read into memory once.
    """

    def __init__(
        self,
        *,
        data_csv: Path,
        data_shape: Any,
        batch_size: int,
        label_csv: Path | None = None,
        label_shape: Any = (1,),
        dtype: Any = None,
        **options: Any,
    ) -> None:
        data = _read_table(data_csv, data_shape, dtype or np.float32)
        if label_csv is None or label_csv == "NULL":
            label = np.zeros(len(data), data.dtype)
        else:
            label = _read_table(label_csv, label_shape, data.dtype)
        if len(data) != len(label):
            raise MXValueError(f"{data_csv} has {len(data)} rows, but {label_csv} has {len(label)}")
        super().__init__(data, label, batch_size, **options)


class MNISTIter(_TableIter):
    """Batches from MNIST's files, with pixels divided by 256, as (1, 28, 28) or `flat`.

    `shuffle` picks one order for all epochs. A last batch that is not full is left out.
    """

    def __init__(
        self,
        *,
        image: Path = "./train-images-idx3-ubyte",
        label: Path = "./train-labels-idx1-ubyte",
        batch_size: int = 128,
        shuffle: bool = True,
        flat: bool = False,
        seed: int = 0,
        num_parts: int = 1,
        part_index: int = 0,
        dtype: Any = None,
        input_shape: Any = None,
        data_shape: Any = None,
        **options: Any,
    ) -> None:
        check_batching(batch_size)
        images, labels = read_mnist(image, label)
        for stated in input_shape, data_shape:  # scripts state these, though the file decides
            if stated is not None and math.prod(extents(stated)) != math.prod(images.shape[1:]):
                raise MXValueError(f"{image} holds images of {images.shape[1:]}, not of {stated}")
        rows = np.array(part_of(len(images), part_index, num_parts), np.int64)
        if shuffle:
            np.random.default_rng(seed).shuffle(rows)
        rows = rows[: len(rows) // batch_size * batch_size]
        shape = (math.prod(images.shape[1:]),) if flat else (1, *images.shape[1:])
        data = np.multiply(images[rows], 1 / 256, dtype=dtype or np.float32).reshape(-1, *shape)
        super().__init__(data, labels[rows].astype(data.dtype), batch_size, **options)


def part_of(count: int, part_index: int, num_parts: int) -> range:
    check_part(part_index, num_parts)
    return range(count * part_index // num_parts, count * (part_index + 1) // num_parts)


def LibSVMIter(*args: Any, **kwargs: Any) -> NoReturn:
    """Not supported, since its batches are sparse."""
    raise UnsupportedError("LibSVMIter gives sparse arrays, which are not supported")
