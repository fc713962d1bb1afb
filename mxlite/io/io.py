"""The iterator protocol, the iterator over arrays, and the iterators that wrap others."""

from __future__ import annotations

from collections import OrderedDict, namedtuple
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ndarray as nd
from .._arguments import refuse
from .._frontend import ndarray as frontend
from ..base import MXTypeError, MXValueError
from ..ndarray import NDArray

if TYPE_CHECKING:
    from concurrent.futures import Future


class DataDesc(namedtuple("DataDesc", ["name", "shape"])):
    """A (name, shape) pair that also carries a dtype and a layout."""

    dtype: Any
    layout: str | None

    def __new__(
        cls, name: str, shape: Any, dtype: Any = np.float32, layout: str | None = "NCHW"
    ) -> DataDesc:
        desc = super().__new__(cls, name, shape)
        desc.dtype, desc.layout = dtype, layout
        return desc

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """Where N is in a layout: 0 for no layout, and -1 for one without N."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(shapes: Iterable[Any], types: Iterable[Any] | None) -> list[DataDesc]:
        """Descriptions from (name, shape) pairs and, if given, (name, dtype) pairs."""
        dtypes = None if types is None else dict(types)
        return [
            DataDesc(name, shape, np.float32 if dtypes is None else dtypes[name])
            for name, shape in shapes
        ]


class DataBatch:
    """Lists of data and label arrays. The last `pad` samples only fill the batch up."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Any = None,
        provide_label: Any = None,
    ) -> None:
        for what, arrays in ("data", data), ("label", label):
            if arrays is not None and not isinstance(arrays, (list, tuple)):
                refuse(f"the {what} of a batch", "a list of arrays", arrays)
        self.data, self.label, self.pad, self.index = data, label, pad, index
        self.bucket_key = bucket_key
        self.provide_data, self.provide_label = provide_data, provide_label

    def __str__(self) -> str:
        data = [x.shape for x in self.data]
        label = [x.shape for x in self.label] if self.label else None
        return f"{type(self).__name__}: data shapes: {data} label shapes: {label}"


class DataIter:
    """The base of iterators. A subclass defines `next`, or `iter_next` and the getters."""

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> DataIter:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def reset(self) -> None:
        """Begin the next epoch."""

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def iter_next(self) -> Any:
        """Move to the next batch, and say whether there is one."""

    def getdata(self) -> Any:
        """The data of the current batch."""

    def getlabel(self) -> Any:
        """The labels of the current batch."""

    def getindex(self) -> Any:
        """The numbers of the current batch's samples, if they have any."""

    def getpad(self) -> Any:
        """How many samples at the end of the current batch only fill it up."""


def check_batching(batch_size: int, last_batch_handle: str = "pad") -> None:
    if batch_size < 1:
        raise MXValueError(f"batch_size must be at least 1, not {batch_size}")
    if last_batch_handle not in ("pad", "discard", "roll_over"):
        raise MXValueError(
            f"last_batch_handle must be 'pad', 'discard' or 'roll_over', not {last_batch_handle!r}"
        )


def check_part(part_index: int, num_parts: int) -> None:
    if not 0 <= part_index < num_parts:
        raise MXValueError(f"there is no part {part_index} among {num_parts}")


def _named_arrays(source: Any, default_name: str) -> list[tuple[str, Any]]:
    if source is None:
        return []
    if isinstance(source, OrderedDict):
        named = list(source.items())
    elif isinstance(source, Mapping):
        named = [(name, source[name]) for name in sorted(source)]
    elif isinstance(source, list) and len(source) != 1:
        named = [(f"_{i}_{default_name}", x) for i, x in enumerate(source)]
    elif isinstance(source, list):
        named = [(default_name, source[0])]
    elif hasattr(source, "shape"):
        named = [(default_name, source)]
    else:
        refuse(default_name, "an array, or a list or dict of arrays", source)
    return [
        (name, x if isinstance(x, NDArray) or _is_hdf5(x) else nd.array(x)) for name, x in named
    ]


def _is_hdf5(source: Any) -> bool:
    """HDF5 datasets stay on disk, since they are often larger than the memory."""
    return type(source).__module__.startswith("h5py.")


class NDArrayIter(DataIter):
    """Batches of arrays in memory. NumPy arrays become float32; NDArrays keep their dtype.

    A last batch that is not full is filled from the start ("pad"), left out ("discard"), or put
    at the front of the next epoch ("roll_over"). Shuffling draws from `numpy.random`.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        check_batching(batch_size, last_batch_handle)
        super().__init__(batch_size)
        self.data, self.label = _named_arrays(data, data_name), _named_arrays(label, label_name)
        if not self.data:
            raise MXTypeError("NDArrayIter needs at least one array of data")
        self.shuffle, self.last_batch_handle, self.layout = shuffle, last_batch_handle, layout
        self.data_list = [x for _, x in self.data + self.label]
        self.num_source = len(self.data_list)
        self._axis = DataDesc.get_batch_axis(layout)
        self.num_data = self._count_samples()
        self.idx = np.arange(self.num_data, dtype=np.int64)  # the order of this epoch
        self._permutation = self.idx.copy()
        self._begin_epoch(self.idx[:0])

    def _count_samples(self) -> int:
        shapes = {name: x.shape for name, x in self.data + self.label}
        counts = {x.shape[self._axis : self._axis + 1] for x in self.data_list}
        if len(counts) != 1 or () in counts:
            raise MXValueError(
                f"all arrays must have the same number of samples along N in {self.layout!r}, "
                f"but the shapes are {shapes}"
            )
        return counts.pop()[0]

    def _describe(self, arrays: list[tuple[str, Any]]) -> list[DataDesc]:
        axis, size = self._axis, self.batch_size
        return [
            DataDesc(name, (*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype, self.layout)
            for name, x in arrays
        ]

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._describe(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._describe(self.label)

    def _begin_epoch(self, carried: np.ndarray) -> None:
        if self.shuffle:  # permuting the last order gives MXNet's batches for the same seed
            np.random.shuffle(self._permutation)
            self.idx = self.idx[self._permutation]
        self._num_carried = len(carried)
        self._left_over = self.idx[:0]
        self._samples = np.concatenate([carried, self.idx])
        self.cursor = -self.batch_size - len(carried)

    def hard_reset(self) -> None:
        """Begin the next epoch without the samples that would roll over."""
        self._begin_epoch(self.idx[:0])

    def reset(self) -> None:
        self._begin_epoch(self._left_over)

    def iter_next(self) -> bool:
        self.cursor += self.batch_size
        start = self.cursor + self._num_carried
        rows = self._samples[start : start + self.batch_size]
        if len(rows) == 0:
            return False
        if len(rows) < self.batch_size:
            if self.last_batch_handle == "roll_over":
                self._left_over = rows
            if self.last_batch_handle != "pad":
                return False
            rows = np.concatenate([rows, np.resize(self.idx, self.batch_size - len(rows))])
        self._rows = frontend.from_numpy(rows)
        return True

    def _select(self, source: Any) -> NDArray:
        if isinstance(source, NDArray):
            return nd.take(source, self._rows, axis=self._axis)
        rows, places = np.unique(self._rows.asnumpy(), return_inverse=True)  # HDF5 reads in order
        values = source[(*[slice(None)] * self._axis, rows)]
        return nd.array(values.take(places, self._axis))

    def getdata(self) -> list[NDArray]:
        return [self._select(x) for _, x in self.data]

    def getlabel(self) -> list[NDArray]:
        return [self._select(x) for _, x in self.label]

    def getpad(self) -> int:
        """With "roll_over", this counts the samples that came from the epoch before."""
        if self.last_batch_handle == "pad":
            return max(0, self.cursor + self.batch_size - self.num_data)
        return max(0, -self.cursor)


class WholeBatchIter(DataIter):
    """An iterator whose `iter_next` makes all of `current_batch` at once."""

    current_batch: Any = None

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return self.current_batch

    def getdata(self) -> Any:
        return self.current_batch.data

    def getlabel(self) -> Any:
        return self.current_batch.label

    def getindex(self) -> Any:
        return self.current_batch.index

    def getpad(self) -> Any:
        return self.current_batch.pad


def _next_or_none(batches: Any) -> DataBatch | None:
    try:
        return batches.next()
    except StopIteration:
        return None


class ResizeIter(WholeBatchIter):
    """Makes epochs of `size` batches, starting `data_iter` again whenever it runs out."""

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal = data_iter, size, reset_internal
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key
        self.cur = 0

    def reset(self) -> None:
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def iter_next(self) -> bool:
        if self.cur >= self.size:
            return False
        self.current_batch = _next_or_none(self.data_iter)
        if self.current_batch is None:
            self.data_iter.reset()
            self.current_batch = self.data_iter.next()
        self.cur += 1
        return True


class PrefetchingIter(WholeBatchIter):
    """Joins the batches of one or more iterators, each read one batch ahead on a thread.

    `rename_data` and `rename_label` hold a dict from old names to new ones for each iterator.
    """

    def __init__(
        self,
        iters: Any,
        rename_data: Sequence[Mapping[str, str]] | None = None,
        rename_label: Sequence[Mapping[str, str]] | None = None,
    ) -> None:
        from concurrent.futures import ThreadPoolExecutor  # slow to import

        self.iters = iters if isinstance(iters, list) else [iters]
        if not self.iters:
            raise MXValueError("PrefetchingIter needs at least one iterator")
        self.n_iter, self.rename_data, self.rename_label = (
            len(self.iters),
            rename_data,
            rename_label,
        )
        super().__init__(self.provide_data[0][1][0])
        self._threads = ThreadPoolExecutor(self.n_iter)
        self._read_ahead()

    def _describe(self, what: str, renames: Sequence[Mapping[str, str]] | None) -> list[Any]:
        groups = [getattr(source, what) or [] for source in self.iters]
        if renames is None:
            return [desc for group in groups for desc in group]
        return [
            DataDesc(rename[desc[0]], desc[1], **getattr(desc, "__dict__", {}))
            for rename, group in zip(renames, groups, strict=True)
            for desc in group
        ]

    @property
    def provide_data(self) -> list[Any]:
        return self._describe("provide_data", self.rename_data)

    @property
    def provide_label(self) -> list[Any]:
        return self._describe("provide_label", self.rename_label)

    def _read_ahead(self) -> None:
        self._pending: list[Future[Any]] = [
            self._threads.submit(_next_or_none, source) for source in self.iters
        ]

    def reset(self) -> None:
        for source, future in zip(self.iters, self._pending, strict=True):
            future.exception()  # waits until the thread has let go of the source
            source.reset()
        self._read_ahead()

    def iter_next(self) -> bool:
        batches = [future.result() for future in self._pending]
        if all(batch is None for batch in batches):
            return False
        first = batches[0]
        if any(batch is None or batch.pad != first.pad for batch in batches):
            raise MXValueError(
                "the iterators of a PrefetchingIter differ in their number of samples"
            )
        self.current_batch = DataBatch(
            [x for batch in batches for x in batch.data],
            [x for batch in batches for x in batch.label or []],
            first.pad,
            first.index,
            first.bucket_key,
            self.provide_data,
            self.provide_label,
        )
        self._read_ahead()
        return True
