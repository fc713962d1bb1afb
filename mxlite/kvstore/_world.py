"""The ranks of an MPI job: what they do together, and how a failure of one ends them all.

Ranks meet before every transfer, and compare what they are about to do. A rank that exits tells the
others how far it got. So a mismatch is an error with a message, where MPI alone would hang.
"""

from __future__ import annotations

import atexit
import faulthandler
import hashlib
import os
import pickle
import sys
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import zip_longest
from typing import Any, NoReturn

import numpy as np

from .. import _launcher
from .. import ndarray as nd
from .._library import lib
from ..base import MXNetError, MXValueError
from ..ndarray import NDArray

Named = Sequence[tuple[str, NDArray]]

_LONGEST_START_SECONDS = 1800
_EAGER_WAIT_SECONDS, _LONGEST_NAP_SECONDS = 0.005, 0.02
_CARD_BYTES = 120  # of a message that needs only one round
_MOST_PACKED = 1 << 15  # elements of an array that travels with others
_PIECE = 1 << 19  # elements in one transfer, so that MPI's own buffers stay in cache
_SAMPLED = 256  # elements of each weight that are compared between ranks
_SAME_STEPS = "all ranks must take the same steps, and so need the same number of batches"
_SUMMED_AS = {np.float16: np.float32, np.bool_: np.int32}  # MPI has no sum of these


class MissingMPIError(MXNetError, ImportError):
    """mpi4py is not installed, or finds no MPI library."""


def _digest(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8], "little", signed=True)


class World:
    """All ranks must call its methods in the same order."""

    def __init__(self, mpi: Any) -> None:
        self._mpi, self._comm = mpi, mpi.COMM_WORLD.Dup()
        self.rank: int = self._comm.rank
        self.size: int = self._comm.size
        self._completed = 0  # collective calls
        self._unfinished: Any = None  # such a call, and the memory that MPI may still write
        self._exits: dict[int, int] = {}  # the calls completed by each rank that has exited

    # ---- Waiting ----

    def _collective(self, start: Callable[..., Any], *buffers: Any, may_nap: bool) -> None:
        if self._unfinished is not None:
            raise MXNetError("the ranks are out of step, as an earlier exchange did not finish")
        request, began = start(*buffers), time.monotonic()
        self._unfinished = request, buffers
        # MPI's own wait spins, which takes the core from the rank that it is waiting for.
        while not request.Test():
            if (waited := time.monotonic() - began) > _EAGER_WAIT_SECONDS:
                self._check_exits()
                if may_nap:
                    time.sleep(min(waited / 50, _LONGEST_NAP_SECONDS))
            os.sched_yield()
        self._unfinished = None
        self._completed += 1

    def _receive_exits(self) -> None:
        while self._comm.iprobe():
            rank, completed = self._comm.recv()
            self._exits[rank] = completed

    def _check_exits(self) -> None:
        self._receive_exits()
        for rank, completed in self._exits.items():
            if completed <= self._completed:
                raise MXNetError(
                    f"rank {rank} has exited, and rank {self.rank} is waiting for it; {_SAME_STEPS}"
                )

    # ---- Meeting ----

    def _gather(self, value: Any, room: int = _CARD_BYTES) -> list[Any]:
        """The value of each rank."""
        data = pickle.dumps(value)
        card = len(data).to_bytes(8, "little") + data[:room].ljust(room)
        cards = np.empty((self.size, len(card)), np.uint8)
        self._collective(self._comm.Iallgather, card, cards, may_nap=True)
        longest = max(int.from_bytes(row[:8], "little") for row in cards)
        if longest > room:
            return self._gather(value, longest)
        return [pickle.loads(row[8:].data) for row in cards]

    def meet(
        self, action: str, arrays: Named = (), note: Any = None, compares_names: bool = False
    ) -> list[Any]:
        """Wait for all the ranks, and return their notes. It raises if action or arrays differ."""
        plan = [(name * compares_names, x.dtype.__name__, x.shape) for name, x in arrays]
        digests, notes = zip(
            *self._gather((_digest(repr((action, plan)).encode()), note)), strict=True
        )
        if len(set(digests)) > 1:
            names = [name for name, _ in arrays]
            raise MXValueError(_difference(self._gather((action, plan, names))))
        return list(notes)

    def have_drifted(self, weights: Sequence[NDArray], in_full: bool = False) -> bool:
        """Whether these, or a sample of them, differ between the ranks."""
        checksum = 0
        for x in weights:
            values = x.detach().reshape(-1)[: None if in_full else _SAMPLED]
            checksum = zlib.crc32(values.asnumpy().data, checksum)
        return len(set(self.meet("updating weights", note=checksum))) > 1

    # ---- Transfers, of arrays that a meeting has compared ----

    def add_up(self, arrays: Sequence[NDArray]) -> None:
        """Replace each array by its sum over the ranks."""
        in_place = self._mpi.IN_PLACE
        self._transfer(arrays, lambda piece: self._comm.Iallreduce(in_place, self._writable(piece)))

    def broadcast(self, arrays: Sequence[NDArray]) -> None:
        """Replace each array by rank 0's."""
        self._transfer(arrays, lambda piece: self._comm.Ibcast(self._writable(piece)))

    def _writable(self, piece: np.ndarray) -> np.ndarray:
        """Older versions of NumPy mark whatever comes through DLPack as read-only."""
        memory = self._mpi.buffer.fromaddress(piece.ctypes.data, piece.nbytes)
        return np.frombuffer(memory, piece.dtype)

    def _transfer(self, arrays: Sequence[NDArray], start: Callable[[np.ndarray], Any]) -> None:
        small: dict[Any, list[NDArray]] = defaultdict(list)
        for x in arrays if self.size > 1 else ():
            flat = x.detach().reshape(-1)
            if flat.size > _MOST_PACKED:
                self._transfer_in_place(flat, start)
            elif flat.size:
                small[flat.dtype].append(flat)
        for parts in small.values():
            packed, end = nd.concat(*parts, dim=0), 0
            self._transfer_in_place(packed, start)
            for part in parts:
                part[:] = packed[end : (end := end + part.size)]

    def _transfer_in_place(self, flat: NDArray, start: Callable[[np.ndarray], Any]) -> None:
        carried = flat.astype(_SUMMED_AS.get(flat.dtype, flat.dtype), copy=False)
        # The export passes the write gate, and lasts only as long as `memory`.
        memory = np.from_dlpack(carried)
        for first in range(0, flat.size, _PIECE):
            self._collective(start, memory[first : first + _PIECE], may_nap=False)
        if carried.dtype != flat.dtype:
            flat[:] = carried

    # ---- Starting and ending ----

    def divide_cores(self) -> None:
        """Share this rank's cores with the other ranks that may run on them."""
        host, cores = self._mpi.Get_processor_name(), os.sched_getaffinity(0)
        places = self.meet("starting", note=(host, cores))
        sharing = sum(other == host and not cores.isdisjoint(used) for other, used in places)
        if "OMP_NUM_THREADS" not in os.environ:
            lib.mxl_runtime_set_threads(min(len(cores) // sharing, lib.mxl_runtime_threads()))

    def watch_for_exit(self) -> None:
        mpi, process = self._mpi, os.getpid()
        # MPI deletes this attribute first if the program finalizes it by itself.
        key = mpi.Comm.Create_keyval(delete_fn=lambda *_: self._wait_for_all_to_exit())
        mpi.COMM_SELF.Set_attr(key, True)

        @atexit.register
        def leave() -> None:
            if os.getpid() == process and not mpi.Is_finalized():
                mpi.COMM_SELF.Delete_attr(key)

    def _wait_for_all_to_exit(self) -> None:
        sys.stdout.flush()  # the job may yet be ended from outside
        others = [rank for rank in range(self.size) if rank != self.rank]
        notices = [self._comm.isend((self.rank, self._completed), rank) for rank in others]
        while not self._mpi.Request.Testall(notices) or len(self._exits) < len(others):
            time.sleep(_EAGER_WAIT_SECONDS)
            self._receive_exits()
        if self._unfinished is not None:  # MPI cannot be finalized
            _launcher.say_last_words(f"rank {self.rank} left an exchange unfinished")
            self.abort()

    def abort(self) -> NoReturn:
        self._mpi.COMM_WORLD.Abort(1)
        os._exit(1)  # MPICH returns once it has told the launcher


def _difference(plans: Sequence[tuple[str, list[Any], list[str]]]) -> str:
    """Says how the first rank that disagrees differs from rank 0."""
    rank = next(i for i, other in enumerate(plans) if other[:2] != plans[0][:2])
    (action, plan, names), (other_action, other_plan, other_names) = plans[0], plans[rank]
    if action != other_action:
        return f"rank 0 is {action}, but rank {rank} is {other_action}; {_SAME_STEPS}"
    place = next(i for i, (a, b) in enumerate(zip_longest(plan, other_plan)) if a != b)

    def described(items: list[Any], labels: list[str]) -> str:
        if place >= len(items):
            return "nothing"
        return f"{labels[place]} ({items[place][1]}, shape {items[place][2]})"

    return (
        f"the ranks have different parameters, found while {action}: where rank 0 has "
        f"{described(plan, names)}, rank {rank} has {described(other_plan, other_names)}"
    )


def _wait_for_all_ranks_to_start() -> Any:
    # A rank that has exited before this point leaves the others waiting inside MPI.
    faulthandler.dump_traceback_later(_LONGEST_START_SECONDS, file=2, exit=True)
    try:
        from mpi4py import MPI

    except (ImportError, RuntimeError) as error:
        raise MissingMPIError(
            "the KVStore dist_sync needs mpi4py and an MPI library: install the extra "
            "mxlite[mpi] or pip install mpi4py, and pip install mpich if the machine has no MPI"
        ) from error
    finally:
        faulthandler.cancel_dump_traceback_later()
    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise MXNetError("the KVStore dist_sync needs MPI to be initialized, and not yet finalized")
    return MPI


@cache
def join() -> World:
    """The job that this process is a rank of. Without a launcher, it is the only one."""
    mpi = _wait_for_all_ranks_to_start()
    world = World(mpi)
    if world.size == 1 and (launched := _launcher.job_size()) > 1:
        raise MXNetError(
            f"{launched} workers were launched, but MPI sees only this one; start them with the "
            f"mpiexec of the MPI library that mpi4py uses"
        )
    if world.size > 1:
        _launcher.end_job_on_exception(world.rank, world.abort)
        world.watch_for_exit()
        world.divide_cores()
    return world
