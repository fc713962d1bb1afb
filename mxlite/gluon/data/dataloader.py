"""Making batches of a dataset's samples, in this process or ahead of time in others."""

from __future__ import annotations

import multiprocessing
import pickle
import weakref
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np

from ... import ndarray as nd
from ...base import MXNetError, MXValueError
from ...context import Context, cpu_pinned
from ...ndarray import NDArray
from ._workers import WorkerPool
from .sampler import BatchSampler, RandomSampler, SequentialSampler

__all__ = ["DataLoader", "ForkingPickler", "default_batchify_fn", "default_mp_batchify_fn"]

_MAX_PREFETCH = 64  # beyond two for each worker; every batch in flight holds file descriptors


class WorkerTimeoutError(MXNetError, multiprocessing.TimeoutError):
    """No batch arrived in time."""


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Stack samples along a new first axis. Tuples give a list with a batch for each item."""
    if isinstance(data[0], NDArray):
        return nd.stack(*data)
    if isinstance(data[0], tuple):
        return [default_batchify_fn(items) for items in zip(*data, strict=True)]
    values = np.asarray(data)
    return nd.array(values, dtype=values.dtype)


default_mp_batchify_fn = default_batchify_fn


def _as_in_context(data: Any, ctx: Context) -> Any:
    if isinstance(data, (list, tuple)):
        return [_as_in_context(item, ctx) for item in data]
    return data.as_in_context(ctx) if isinstance(data, NDArray) else data


def _worker_fn(samples: Sequence[Any], batchify_fn: Callable[..., Any], dataset: Any) -> Any:
    try:
        return batchify_fn([dataset[i] for i in samples])
    except StopIteration as error:  # it would pass for the end of the epoch
        raise RuntimeError("reading a batch raised StopIteration") from error


class _MultiWorkerIter:
    """The batches of one epoch, in order, from a pool that works `prefetch` batches ahead.

    Other packages subclass this and bring their own pool. With no `dataset`, their `worker_fn`
    finds it by itself and returns the batch pickled.
    """

    def __init__(
        self,
        worker_pool: Any,
        batchify_fn: Callable[..., Any],
        batch_sampler: Any,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        worker_fn: Callable[..., Any] = _worker_fn,
        prefetch: int = 0,
        dataset: Any = None,
        data_loader: Any = None,
        timeout: float | None = 120,
    ) -> None:
        self._worker_pool, self._worker_fn, self._timeout = worker_pool, worker_fn, timeout
        self._batchify_fn, self._batch_sampler = batchify_fn, batch_sampler
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        self._dataset, self._data_loader = dataset, data_loader
        self._iter = iter(batch_sampler)
        self._data_buffer: dict[int, Any] = {}  # the results to come, by their number
        self._sent_idx = self._rcvd_idx = 0
        for _ in range(prefetch):
            self._push_next()

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> _MultiWorkerIter:
        return self

    def _push_next(self) -> None:
        if (samples := next(self._iter, None)) is not None:
            args = samples, self._batchify_fn, self._dataset
            self._data_buffer[self._sent_idx] = self._worker_pool.apply_async(self._worker_fn, args)
            self._sent_idx += 1

    def __next__(self) -> Any:
        self._push_next()
        if not self._data_buffer:
            raise StopIteration
        result = self._data_buffer.pop(self._rcvd_idx)
        self._rcvd_idx += 1
        try:
            batch = result.get(self._timeout)
        except multiprocessing.TimeoutError:
            raise WorkerTimeoutError(
                f"no DataLoader worker made a batch in {self._timeout} seconds; "
                "if they need longer, raise `timeout`"
            ) from None
        batch = pickle.loads(batch) if self._dataset is None else batch
        return _as_in_context(batch, cpu_pinned(self._pin_device_id)) if self._pin_memory else batch

    def next(self) -> Any:
        return self.__next__()


class _Epoch(_MultiWorkerIter):
    """Stops its pool when it runs out."""

    def __next__(self) -> Any:
        try:
            return super().__next__()
        except StopIteration:
            self._worker_pool.terminate()
            raise


class DataLoader:
    """Batches of a dataset, made by `batchify_fn` from lists of samples.

    The lists come from `batch_sampler`, or else from `batch_size`, `last_batch` (see BatchSampler)
    and either `sampler` or `shuffle`.

    With `num_workers`, each epoch forks that many processes, or starts threads if `thread_pool` is
    set, which work `prefetch` batches ahead. In processes, each batch has its own seeds for mxlite,
    NumPy and `random`, which follow from `mx.random.seed`. An error in a worker is raised here, as
    is its death or a wait of more than `timeout` seconds. `auto_reload` only tuned MXNet's speed.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Any = None,
        last_batch: str | None = None,
        batch_sampler: Any = None,
        batchify_fn: Callable[..., Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float = 120,
        auto_reload: bool = False,
    ) -> None:
        if batch_sampler is not None:
            if shuffle or any(x is not None for x in (batch_size, sampler, last_batch)):
                raise MXValueError(
                    "batch_sampler excludes batch_size, shuffle, sampler and last_batch"
                )
        elif batch_size is None:
            raise MXValueError("give batch_size or batch_sampler")
        elif shuffle and sampler is not None:
            raise MXValueError("sampler excludes shuffle")
        else:
            if sampler is None:
                sampler = (RandomSampler if shuffle else SequentialSampler)(len(dataset))
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        if timeout <= 0:
            raise MXValueError(f"timeout must be positive, not {timeout}")
        self._dataset, self._batch_sampler = dataset, batch_sampler
        self._batchify_fn = default_batchify_fn if batchify_fn is None else batchify_fn
        self._num_workers, self._thread_pool, self._timeout = (
            max(num_workers, 0),
            thread_pool,
            timeout,
        )
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        usual = 2 * self._num_workers
        self._prefetch = usual if prefetch is None else min(max(prefetch, 0), usual + _MAX_PREFETCH)

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        if self._num_workers == 0:
            return self._batches_made_here()
        pool: Any
        if self._thread_pool:
            from multiprocessing.pool import ThreadPool  # slow to import

            pool = ThreadPool(self._num_workers)
        else:
            inherited = self._dataset, self._batchify_fn
            pool = WorkerPool(self._num_workers, self._prefetch + 1, inherited)
        epoch = _Epoch(
            pool,
            self._batchify_fn,
            self._batch_sampler,
            self._pin_memory,
            self._pin_device_id,
            prefetch=self._prefetch,
            dataset=self._dataset,
            timeout=self._timeout,
        )
        weakref.finalize(epoch, pool.terminate)
        return epoch

    def _batches_made_here(self) -> Iterator[Any]:
        for samples in self._batch_sampler:
            batch = _worker_fn(samples, self._batchify_fn, self._dataset)
            yield (
                _as_in_context(batch, cpu_pinned(self._pin_device_id))
                if self._pin_memory
                else batch
            )

    def refresh(self) -> None:
        """Has nothing to do: every epoch starts its own workers, and ends them."""

    clean = refresh


DataLoaderV1 = DataLoader  # MXNet's older loader took the same first arguments
