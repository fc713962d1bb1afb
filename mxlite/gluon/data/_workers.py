"""Forked processes that run calls for one epoch of a DataLoader.

A call and its result travel through a slot of shared memory. The pipes carry only the slots'
numbers, so they never fill and no write can block. There are no helper threads in the parent.
"""

from __future__ import annotations

import io
import mmap
import multiprocessing
import os
import pickle
import random
import signal
import struct
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from typing import Any

import numpy as np

from ... import random as mx_random
from ..._frontend import ndarray as frontend
from ..._library import check, lib
from ...base import MXNetError
from ...ndarray import NDArray

_NUMBER = struct.Struct("q")
_EXTENT = struct.Struct("qq")  # where a slot's pickle starts and ends
_PARENT_CHECK_SECONDS = 0.2


class WorkerTraceback(Exception):
    """Where in a worker an error was raised; it is the cause of the error in the parent."""


class _Slot:
    """Shared memory that holds one object. The elements of NDArrays are kept out of its pickle."""

    def __init__(self, inherited: Sequence[Any]) -> None:
        self.inherited = inherited
        self._file = os.memfd_create("mxlite-batch")
        weakref.finalize(self, os.close, self._file)
        self._memory = np.empty(0, np.uint8)

    def span(self, start: int, end: int) -> np.ndarray:
        if end > len(self._memory):
            if end > os.fstat(self._file).st_size:
                os.ftruncate(self._file, 2 * end)  # pages that are never touched cost nothing
            self._memory = np.frombuffer(mmap.mmap(self._file, 0), np.uint8)
        return self._memory[start:end]

    def put(self, value: Any) -> None:
        stream = io.BytesIO()
        packer = _Packer(stream, self)
        packer.dump(value)
        start, end = packer.used, packer.used + stream.tell()
        self.span(start, end).data[:] = stream.getbuffer()
        _EXTENT.pack_into(self._memory.data, 0, start, end)

    def get(self) -> Any:
        start, end = _EXTENT.unpack(self.span(0, _EXTENT.size).data)
        return _Unpacker(io.BytesIO(self.span(start, end).data), self).load()


class _Packer(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, slot: _Slot) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._slot, self.used = slot, _EXTENT.size
        self._places = {id(x): place for place, x in enumerate(slot.inherited)}

    def persistent_id(self, x: Any) -> Any:
        if type(x) is not NDArray:
            return self._places.get(id(x))
        start, size = self.used, x.size * np.dtype(x.dtype).itemsize
        check(lib.mxl_array_read(x.handle, self._slot.span(start, start + size).ctypes.data, size))
        self.used += size + -size % 8  # keeps the next array aligned
        return start, start + size, np.dtype(x.dtype).str, x.shape


class _Unpacker(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, slot: _Slot) -> None:
        super().__init__(stream)
        self._slot = slot

    def persistent_load(self, stand_in: Any) -> Any:
        if isinstance(stand_in, int):
            return self._slot.inherited[stand_in]
        start, end, dtype, shape = stand_in
        return frontend.from_numpy(self._slot.span(start, end).view(dtype).reshape(shape))


def _serve(slots: Sequence[_Slot], calls: int, results: int, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt ends
    threading.Thread(target=_exit_without, args=(parent,), daemon=True).start()
    lib.mxl_runtime_set_threads(1)
    while notice := os.read(calls, _NUMBER.size):
        slot = slots[_NUMBER.unpack(notice)[0]]
        try:
            function, args, seed = slot.get()
            _seed_everything(seed)
            slot.put((function(*args), None))
        except Exception as error:
            slot.put((_portable(error), traceback.format_exc()))
        sys.stdout.flush()  # a worker is killed, not asked to leave
        os.write(results, notice)


def _exit_without(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(1)


def _seed_everything(seed: int) -> None:
    """Each call has its own seeds, so its result does not depend on which worker takes it."""
    random.seed(seed)
    np.random.seed(divmod(random.getrandbits(64), 2**32))
    mx_random.seed(random.getrandbits(63))


def _portable(error: Exception) -> Exception:
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return MXNetError(f"a DataLoader worker raised {type(error).__name__}: {error}")


def _stop(workers: Sequence[Any], pipes: Sequence[int], owner: int) -> None:
    if os.getpid() != owner:  # a copy of the pool in a later fork
        return
    for worker in workers:
        worker.kill()
    for worker in workers:
        worker.join()
    for end in pipes:
        os.close(end)


class WorkerPool:
    """The part of `multiprocessing.Pool` that a loader uses, for results that are taken in order.

    At most `depth` may be outstanding. The `inherited` objects reach the workers by the fork, so
    they are never pickled. The workers end with the pool, or with this process.
    """

    def __init__(self, num_workers: int, depth: int, inherited: Sequence[Any]) -> None:
        self._slots = [_Slot(inherited) for _ in range(depth)]
        self._finished: set[int] = set()
        self._num_calls = 0
        self._seed = int(mx_random.randint(0, 2**62, dtype="int64").asscalar()) << 64
        (calls, self._calls), (self._results, results) = pipes = os.pipe(), os.pipe()
        self._workers: list[Any] = []
        self.terminate = weakref.finalize(self, _stop, self._workers, sum(pipes, ()), os.getpid())
        for _ in range(num_workers):
            args = self._slots, calls, results, os.getpid()
            worker = multiprocessing.get_context("fork").Process(
                target=_serve, args=args, daemon=True
            )
            worker.start()
            self._workers.append(worker)

    def _check_running(self) -> None:
        if not self.terminate.alive:
            raise MXNetError("the workers of this DataLoader epoch have been stopped")

    def apply_async(self, function: Callable[..., Any], args: Sequence[Any]) -> _Result:
        self._check_running()
        number = self._num_calls % len(self._slots)
        self._slots[number].put((function, args, self._seed + self._num_calls))
        self._num_calls += 1
        os.write(self._calls, _NUMBER.pack(number))
        return _Result(self, number)

    def take(self, number: int, timeout: float | None) -> Any:
        self._check_running()
        while number not in self._finished:
            ready = wait([self._results, *[worker.sentinel for worker in self._workers]], timeout)
            if self._results not in ready:
                raise self._failure(ready)
            notices = os.read(self._results, _NUMBER.size * len(self._slots))
            self._finished.update(finished for (finished,) in _NUMBER.iter_unpack(notices))
        self._finished.remove(number)
        value, trace = self._slots[number].get()
        if trace is None:
            return value
        try:
            raise value from WorkerTraceback(trace)
        finally:
            del value  # a cycle through this frame would keep the workers alive

    def _failure(self, ready: Sequence[Any]) -> Exception:
        ended = [worker for worker in self._workers if worker.sentinel in ready]
        self.terminate()
        if not ended:
            return multiprocessing.TimeoutError()
        code = ended[0].exitcode
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return MXNetError(f"a DataLoader worker (process {ended[0].pid}) {how}")


class _Result:
    def __init__(self, pool: WorkerPool, number: int) -> None:
        self._pool, self._number = pool, number

    def get(self, timeout: float | None = None) -> Any:
        return self._pool.take(self._number, timeout)
