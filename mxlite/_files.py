"""Saving without ever leaving half a file, and opening what was saved."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from .base import MXFileNotFoundError

Path = str | os.PathLike[str]

_LARGE_BYTES = 1 << 22
_KEEP_SIZE, _START_WRITING = 1, 2  # FALLOC_FL_KEEP_SIZE and SYNC_FILE_RANGE_WRITE
_libc = ctypes.CDLL(None)
_SETTLING = "mxlite: settling a saved file"


def open_saved(path: Path) -> BinaryIO:
    """Programs look for a checkpoint by catching an MXNetError."""
    try:
        return open(path, "rb")
    except FileNotFoundError as error:
        raise MXFileNotFoundError(error.errno, error.strerror, error.filename) from None


@contextmanager
def atomic_write(path: Path, size: int = 0) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` once the block has ended without an error.

    A large file is saved faster if its `size` is given.
    """
    target = os.path.realpath(path)
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
        with open(path, "wb") as file:
            yield file
        return
    partial = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.partial")
    try:
        with ExitStack() as held:
            mode = None
            with suppress(FileNotFoundError):  # a rename alone would replace a protected file too
                old = os.open(path, os.O_WRONLY)
                held.callback(os.close, old)
                mode = os.fstat(old).st_mode
            with open(partial, "xb") as file:
                if mode is not None:
                    os.chmod(file.fileno(), mode)
                if size >= _LARGE_BYTES:
                    _reserve(file.fileno(), size, held)
                yield file
            os.replace(partial, target)
            if size >= _LARGE_BYTES:
                _settle_later(held.pop_all())
    except BaseException as error:
        with suppress(OSError):
            os.remove(partial)
        if isinstance(error, OSError) and error.errno and error.filename in (partial, None):
            error.filename = os.fspath(path)
        raise


def _reserve(descriptor: int, size: int, held: ExitStack) -> None:
    """Allocating all blocks at once is faster, and spares the flush that ext4 makes in a rename.

    That flush narrows the time in which a power cut loses the file, so `held` starts it instead.
    Both calls are hints: a failure that matters shows in the writes.
    """
    start, length = ctypes.c_int64(0), ctypes.c_int64(size)
    if _libc.fallocate(descriptor, _KEEP_SIZE, start, length):  # posix_fallocate may write it all
        wait_until_settled()  # for the room of the files that were replaced
    own = os.dup(descriptor)
    held.callback(os.close, own)
    held.callback(_libc.sync_file_range, own, start, length, _START_WRITING)


def _settle_later(held: ExitStack) -> None:
    """Flushing the new file and freeing the old one take as long as the writing did."""
    try:
        threading.Thread(target=held.close, name=_SETTLING).start()
    except RuntimeError:  # no thread can be started at exit
        held.close()


def wait_until_settled() -> None:
    for thread in threading.enumerate():
        if thread.name == _SETTLING and thread.is_alive():
            thread.join()
