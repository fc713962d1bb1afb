"""Files of arrays, in MXNet's format.

A file is little-endian: a magic number, a reserved word, the number of arrays, the arrays, the
number of names, and each name after its length. An array is its shape, device, dtype and elements.
Since format V1 a magic number comes first and extents have 64 bits; V2 adds a storage type.
"""

from __future__ import annotations

import ctypes
import io
import math
import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _frontend
from .._arguments import DTYPES, dtype_code, refuse
from .._files import Path, atomic_write, open_saved
from .._library import MAX_RANK, ArrayInfo, check, lib, new_handle
from ..base import MXValueError, UnsupportedError

if TYPE_CHECKING:
    from .ndarray import NDArray

_FILE_MAGIC = 0x112
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA  # V3 has NumPy's meaning of an empty shape
_CPU = 1


def _elements(x: NDArray) -> Any:
    """The array's own memory, which saves a copy. Only a new array may be written this way."""
    info = ArrayInfo()
    check(lib.mxl_array_inspect(x.handle, ctypes.byref(info)))
    return (ctypes.c_char * (info.size * np.dtype(x.dtype).itemsize)).from_address(info.data)


def save(fname: Path, data: Any) -> None:
    """Write an array, a list of arrays, or a dict of them by name."""
    names = list(data) if isinstance(data, Mapping) else []
    arrays = list(data.values()) if isinstance(data, Mapping) else data
    arrays = arrays if isinstance(arrays, (list, tuple)) else [arrays]
    for name in names:
        if not isinstance(name, str):
            refuse("the name of a saved array", "a string", name)
    for x in arrays:
        if not isinstance(x, _frontend.ndarray.NDArrayBase):
            refuse("what is saved", "an NDArray, or a list or dict of them", x)
    with atomic_write(fname) as file:
        file.write(struct.pack("<QQQ", _FILE_MAGIC, 0, len(arrays)))
        for x in (array.detach() for array in arrays):  # a view that no other thread can resize
            file.write(struct.pack(f"<Iii{x.ndim}q", _V2, 0, x.ndim, *x.shape))
            file.write(struct.pack("<iii", _CPU, 0, dtype_code(x.dtype)))
            file.write(_elements(x))
        file.write(struct.pack("<Q", len(names)))
        for encoded in map(str.encode, names):
            file.write(struct.pack("<Q", len(encoded)) + encoded)


def load(fname: Path) -> Any:
    """Read a list of arrays, or a dict of them if they were saved with names."""
    with open_saved(fname) as file:
        return _Reader(file if file.seekable() else io.BytesIO(file.read()), str(fname)).read_file()


def load_frombuffer(buf: bytes) -> Any:
    """As `load`, from the bytes of a file."""
    return _Reader(io.BytesIO(buf), "the buffer").read_file()


def load_pickled(state: bytes) -> NDArray:
    """Read the one array that MXNet puts in a pickle."""
    return _Reader(io.BytesIO(state), "the pickle").read_array()


class _Reader:
    def __init__(self, file: Any, name: str) -> None:
        self._file, self._name = file, name
        self._left = file.seek(0, io.SEEK_END)
        file.seek(0)

    def read_file(self) -> Any:
        magic, _, count = self._unpack("QQQ")
        self._require(magic == _FILE_MAGIC, "it does not begin like one")
        arrays = [self.read_array() for _ in range(count)]
        (count,) = self._unpack("Q")
        self._require(count in (0, len(arrays)), f"it has {len(arrays)} arrays but {count} names")
        names = [self._read_name() for _ in range(count)]
        return dict(zip(names, arrays, strict=True)) if names else arrays

    def _require(self, condition: bool, problem: str) -> None:
        if not condition:
            raise MXValueError(f"{self._name} is not a valid file of arrays: {problem}")

    def _claim(self, size: int) -> int:
        self._require(size <= self._left, "it is cut short")
        self._left -= size
        return size

    def _take(self, size: int) -> bytes:
        return self._file.read(self._claim(size))

    def _unpack(self, fields: str) -> tuple[int, ...]:
        return struct.unpack("<" + fields, self._take(struct.calcsize("<" + fields)))

    def _read_name(self) -> str:
        return self._take(*self._unpack("Q")).decode(errors="replace")

    def read_array(self) -> NDArray:
        (version,) = self._unpack("I")
        if version in (_V2, _V3) and self._unpack("i") != (0,):
            raise UnsupportedError(f"{self._name} holds a sparse array, which is not supported")
        has_magic = version in (_V1, _V2, _V3)
        (rank,) = self._unpack("i") if has_magic else (version,)
        if rank == (-1 if version == _V3 else 0):  # an array that never had a value
            return _frontend.ndarray.from_numpy(np.empty(0, np.float32))
        self._require(0 <= rank <= MAX_RANK, f"an array has {rank} axes")
        shape = self._unpack(f"{rank}q" if has_magic else f"{rank}I")
        _, _, code = self._unpack("iii")  # whatever device it was on, it loads on the CPU
        self._require(0 <= code < len(DTYPES), f"the dtype number {code} is not supported")
        is_possible = min(shape, default=0) >= 0 and math.prod(filter(None, shape)) < 2**56
        self._require(is_possible, f"an array has the shape {shape}")
        size = self._claim(math.prod(shape) * np.dtype(DTYPES[code]).itemsize)
        extents = (ctypes.c_int64 * max(rank, 1))(*shape or (1,))
        handle = new_handle(lib.mxl_array_create, None, extents, len(extents), code, _CPU, 0)
        array = _frontend.ndarray.wrap(handle)
        self._require(self._file.readinto(_elements(array)) == size, "it is cut short")
        return array
