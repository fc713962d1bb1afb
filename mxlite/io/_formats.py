"""Readers of files that hold one array: CSV, and the IDX format of MNIST."""

from __future__ import annotations

import codecs
import gzip
import math
import struct
import zlib
from contextlib import closing
from ctypes import byref, c_int64
from typing import Any

import numpy as np

from .._arguments import dtype_code
from .._files import Path
from .._library import check, lib
from .._text_files import numbered_lines
from ..base import MXValueError

_IDX_OF_BYTES = b"\0\0\x08"


def read_idx(path: Path, rank: int) -> np.ndarray:
    """The uint8 array in an IDX file, which may be compressed with gzip."""
    with open(path, "rb") as file:
        data = file.read()
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise MXValueError(f"{path} is not a valid gzip file: {error}") from error
    start = 4 + 4 * rank
    if len(data) < start or data[:4] != _IDX_OF_BYTES + bytes([rank]):
        raise MXValueError(f"{path} is not an IDX file of bytes with {rank} axes")
    shape = struct.unpack_from(f">{rank}I", data, 4)
    if math.prod(shape) != len(data) - start:
        raise MXValueError(f"{path} claims the shape {shape}, but holds {len(data) - start} bytes")
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


def read_mnist(image_path: Path, label_path: Path) -> tuple[np.ndarray, np.ndarray]:
    images, labels = read_idx(image_path, 3), read_idx(label_path, 1)
    if len(images) != len(labels):
        raise MXValueError(
            f"{image_path} has {len(images)} images, but {label_path} {len(labels)} labels"
        )
    return images, labels


def _is_number(field: str) -> bool:
    try:
        float(field.strip('" '))
    except ValueError:  # 1,5 is a number that the parser will refuse, not a name
        return any(map(str.isdigit, field)) and not any(map(str.isalpha, field))
    return True


def _separator(line: str) -> str:
    return next((mark for mark in ";,\t" if mark in line.strip()), " ")


def _first_row(path: Path) -> tuple[int, str]:
    """The number and the text of the first line of values."""
    with closing(numbered_lines(path)) as lines:
        number, line = next(lines, (0, ""))
        is_header = not any(map(_is_number, line.split(_separator(line))))
        return next(lines, (0, "")) if is_header else (number, line)


def read_csv(path: Path, columns: int, dtype: Any) -> np.ndarray:
    """The rows of numbers in a text file, between commas, semicolons, tabs or spaces.

    Blank rows are skipped, and so is a first row that has no number in it.
    """
    number, line = _first_row(path)
    if not line:
        return np.empty((0, columns), dtype)
    with open(path, "rb") as file:
        text = file.read().removeprefix(codecs.BOM_UTF8)
    is_float = np.dtype(dtype).kind == "f"
    values = np.empty(
        len(text) // 2 + 1, np.result_type(dtype, np.float32) if is_float else np.int64
    )
    layout = number, ord(_separator(line)), columns, dtype_code(values.dtype)
    count = c_int64()
    try:
        check(lib.mxl_table_parse(text, len(text), *layout, values.ctypes.data, byref(count)))
    except MXValueError as error:
        raise MXValueError(f"{path}, {error}") from None
    values.resize(count.value, refcheck=False)
    table = values.astype(dtype, copy=False)
    if not is_float and (misfits := values[table != values]).size:
        raise MXValueError(f"{path} holds {misfits[0]}, which does not fit in {table.dtype}")
    return table.reshape(-1, columns)
