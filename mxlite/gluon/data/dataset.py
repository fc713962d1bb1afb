"""Datasets: anything with a length whose samples are read by index."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any

from ... import recordio
from ..._arguments import refuse
from ..._files import Path
from ...base import MXValueError
from ...ndarray import NDArray
from .sampler import FilterSampler, Sampler

__all__ = ["ArrayDataset", "Dataset", "RecordFileDataset", "SimpleDataset"]


class Dataset:
    """The base of datasets. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def filter(self, fn: Callable[[Any], Any]) -> Dataset:
        """The samples for which `fn` is true."""
        return _SampledDataset(self, FilterSampler(fn, self))

    def shard(self, num_shards: int, index: int) -> Dataset:
        """One of `num_shards` consecutive parts; the first ones take any samples left over."""
        if not 0 <= index < num_shards:
            raise MXValueError(f"there is no shard {index} among {num_shards}")
        size, extra = divmod(len(self), num_shards)
        start = size * index + min(index, extra)
        return _SampledDataset(self, range(start, start + size + (index < extra)))

    def take(self, count: int | None) -> Dataset:
        """At most the first `count` samples; all of them for None."""
        return _SampledDataset(self, range(len(self) if count is None else min(count, len(self))))

    def sample(self, sampler: Sampler) -> Dataset:
        """The samples that one pass of `sampler` picks."""
        if not isinstance(sampler, Sampler):
            refuse("sampler", "a gluon.data.Sampler", sampler)
        return _SampledDataset(self, sampler)

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> Dataset:
        """`fn` of each sample, computed on every read if `lazy`. A tuple is passed unpacked."""
        view = _LazyTransformDataset(self, fn)
        return view if lazy else SimpleDataset([view[i] for i in range(len(view))])

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> Dataset:
        """As `transform`, but changes only the first item of each sample, not its label."""
        return self.transform(_TransformFirstClosure(fn), lazy)


class SimpleDataset(Dataset):
    """A list or an array as a dataset."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx]


class _LazyTransformDataset(SimpleDataset):
    def __init__(self, data: Any, fn: Callable[..., Any]) -> None:
        super().__init__(data)
        self._fn = fn

    def __getitem__(self, idx: Any) -> Any:
        sample = self._data[idx]
        return self._fn(*sample) if isinstance(sample, tuple) else self._fn(sample)


class _TransformFirstClosure:
    """A class rather than a closure, so that datasets can be pickled."""

    def __init__(self, fn: Callable[[Any], Any]) -> None:
        self._fn = fn

    def __call__(self, first: Any, *rest: Any) -> Any:
        return (self._fn(first), *rest) if rest else self._fn(first)


class _SampledDataset(Dataset):
    def __init__(self, dataset: Dataset, indices: Iterable[int]) -> None:
        self._dataset, self._indices = dataset, list(indices)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, idx: Any) -> Any:
        return self._dataset[self._indices[idx]]


class ArrayDataset(Dataset):
    """Arrays, lists or datasets of one length. A sample is a tuple with an item from each."""

    def __init__(self, *args: Any) -> None:
        lengths = [len(x) for x in args]
        if len(set(lengths)) != 1:
            raise MXValueError(f"ArrayDataset needs arrays of one length, but got {lengths}")
        self._length = lengths[0]
        # NumPy's items are scalars, so a batch of them has the shape (n,) rather than (n, 1).
        self._data = [x.asnumpy() if isinstance(x, NDArray) and x.ndim == 1 else x for x in args]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, idx: Any) -> Any:
        if len(self._data) == 1:
            return self._data[0][idx]
        return tuple([x[idx] for x in self._data])


class RecordFileDataset(Dataset):
    """The records of a RecordIO file, which has its .idx file beside it."""

    def __init__(self, filename: Path) -> None:
        self.filename, self.idx_file = filename, os.path.splitext(filename)[0] + ".idx"
        self._record = recordio.MXIndexedRecordIO(self.idx_file, filename, "r")

    def __len__(self) -> int:
        return len(self._record.keys)

    def __getitem__(self, idx: Any) -> Any:
        return self._record.read_idx(self._record.keys[idx])


class _DownloadedDataset(Dataset):
    """Samples and labels that a subclass's `_get_data` reads from the folder `_root`."""

    def __init__(self, root: Path, transform: Callable[[Any, Any], Any] | None) -> None:
        self._root, self._transform = os.path.expanduser(root), transform
        self._data: Any = None
        self._label: Any = None
        self._get_data()

    def _get_data(self) -> None:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._label)

    def __getitem__(self, idx: Any) -> Any:
        return transformed(self._transform, self._data[idx], self._label[idx])


def transformed(transform: Callable[[Any, Any], Any] | None, data: Any, label: Any) -> Any:
    return (data, label) if transform is None else transform(data, label)
