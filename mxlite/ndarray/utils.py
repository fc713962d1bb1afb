"""Files of arrays, in MXNet's format.

A file is little-endian: a magic number, a reserved word, the number of arrays, the arrays, the
number of names, and each name after its length. The library reads and writes the arrays.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Mapping
from ctypes import byref, c_int64, c_void_p
from typing import TYPE_CHECKING, Any, BinaryIO

from .. import _frontend
from .._arguments import refuse
from .._files import Path, atomic_write, open_saved
from .._library import check, handles, lib
from ..base import MXNetError, MXValueError

if TYPE_CHECKING:
    from .ndarray import NDArray

_FILE_MAGIC = 0x112
_START, _COUNT = struct.Struct("<QQQ"), struct.Struct("<Q")
_LEAST_ARRAY_BYTES = 12
_SPARE_ARRAYS = 1 << 16  # the oldest format spells an array without a value in four bytes


def _check(status: int) -> None:
    try:
        check(status)
    except MXNetError as error:
        if failure := re.fullmatch(r"errno (\d+): (.*)", str(error)):
            raise OSError(int(failure[1]), failure[2]) from None
        raise


def save(fname: Path, data: Any) -> None:
    """Write an array, a list of arrays, or a dict of them by name."""
    names = list(data) if isinstance(data, Mapping) else []
    arrays = list(data.values()) if isinstance(data, Mapping) else data
    arrays = list(arrays) if isinstance(arrays, (list, tuple)) else [arrays]
    for name in names:
        if not isinstance(name, str):
            refuse("the name of a saved array", "a string", name)
    for x in arrays:
        if not isinstance(x, _frontend.ndarray.NDArrayBase):
            refuse("what is saved", "an NDArray, or a list or dict of them", x)
    listing = b"".join([_COUNT.pack(len(name)) + name for name in map(str.encode, names)])
    given, size = handles(arrays), c_int64()
    check(lib.mxl_arrays_encoded_bytes(given, len(given), byref(size)))
    with atomic_write(fname, _START.size + size.value + _COUNT.size + len(listing)) as file:
        file.write(_START.pack(_FILE_MAGIC, 0, len(arrays)))
        file.flush()
        _check(lib.mxl_arrays_write(given, len(given), file.fileno()))
        file.write(_COUNT.pack(len(names)) + listing)


def load(fname: Path) -> Any:
    """Read a list of arrays, or a dict of them if they were saved with names."""
    with open_saved(fname) as file:
        return _parse(file if file.seekable() else file.read(), str(fname))


def load_frombuffer(buf: bytes) -> Any:
    """As `load`, from the bytes of a file."""
    return _parse(buf if isinstance(buf, bytes) else bytes(memoryview(buf)), "the buffer")


def load_pickled(state: bytes) -> NDArray:
    """Read the one array that MXNet puts in a pickle."""
    return _read_arrays(bytes(memoryview(state)), 0, 1)[0][0]


def _parse(source: bytes | BinaryIO, name: str) -> Any:
    try:
        start = source if isinstance(source, bytes) else source.read(_START.size)
        magic, _, count = _START.unpack_from(start)
        if magic != _FILE_MAGIC:
            raise MXValueError("it does not begin like one")
        arrays, rest = _read_arrays(source, _START.size, count)
        names = _read_names(rest, count)
    except struct.error:
        raise MXValueError(f"{name} is not a valid file of arrays: it is cut short") from None
    except (MXValueError, UnicodeDecodeError) as error:
        raise MXValueError(f"{name} is not a valid file of arrays: {error}") from None
    except MXNetError as error:
        raise type(error)(f"{name} cannot be loaded: {error}") from None
    return dict(zip(names, arrays, strict=True)) if names else arrays


def _read_arrays(source: bytes | BinaryIO, start: int, count: int) -> tuple[list[NDArray], bytes]:
    """The arrays, and the bytes that follow them."""
    if isinstance(source, bytes):
        place: tuple[bytes | None, int, int] = source, -1, len(source)
    else:
        place = None, source.fileno(), source.seek(0, os.SEEK_END)
    if count > min(place[2] // _LEAST_ARRAY_BYTES + _SPARE_ARRAYS, 2**31 - 1):
        raise MXValueError(f"it is cut short, as it claims {count} arrays")
    offset = c_int64(start)
    results: Any = (c_void_p * count)()
    _check(lib.mxl_arrays_read(*place, byref(offset), results, count))
    arrays = list(map(_frontend.ndarray.wrap, results[:]))
    if isinstance(source, bytes):
        return arrays, source[offset.value :]
    source.seek(offset.value)
    return arrays, source.read()


def _read_names(data: bytes, num_arrays: int) -> list[str]:
    (count,), names, end = _COUNT.unpack_from(data), [], _COUNT.size
    if count not in (0, num_arrays):
        raise MXValueError(f"it has {num_arrays} arrays but {count} names")
    for _ in range(count):
        start = end + _COUNT.size
        end = start + _COUNT.unpack_from(data, end)[0]
        if end > len(data):
            raise MXValueError("it is cut short")
        names.append(data[start:end].decode())
    return names
