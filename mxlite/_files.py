"""Saving without ever leaving half a file, and opening what was saved."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from .base import MXFileNotFoundError

Path = str | os.PathLike[str]


def open_saved(path: Path) -> BinaryIO:
    """Programs look for a checkpoint by catching an MXNetError."""
    try:
        return open(path, "rb")
    except FileNotFoundError as error:
        raise MXFileNotFoundError(error.errno, error.strerror, error.filename) from None


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` once the block has ended without an error."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):  # a pipe or a device
        with open(path, "wb") as file:
            yield file
        return
    partial = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(partial, os.stat(target).st_mode)
            yield file
        os.replace(partial, target)
    except BaseException as error:
        with suppress(OSError):
            os.remove(partial)
        if isinstance(error, OSError) and error.filename == partial:
            error.filename = os.fspath(path)
        raise
