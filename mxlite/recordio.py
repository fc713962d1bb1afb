"""RecordIO: a file of byte strings, read in order or through an index.

A record is one or more parts. Each is a magic number, a word with the part's kind in its top three
bits and its length in the rest, and that many bytes, padded to a multiple of four. A record is
split wherever it holds the magic number at such a multiple, and the number is left out there.
"""

from __future__ import annotations

import numbers
import os
import struct
from collections import namedtuple
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ._arguments import refuse
from ._codec import decode, encode, swap_red_and_blue
from ._files import Path
from ._text_files import bad_line, numbered_lines
from .base import MXTypeError, MXValueError

_MAGIC = 0xCED7230A
_MAGIC_BYTES = struct.pack("<I", _MAGIC)
_PART = struct.Struct("<II")
_PART_BYTES, _unpack_part = _PART.size, _PART.unpack_from  # looked up once, not for each record
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_LENGTH_BITS = 29
_MAX_LENGTH = (1 << _LENGTH_BITS) - 1
_SMALL_BYTES = 1 << 12
_WINDOW_BYTES = 1 << 16


class RecordFile:
    """Reads records at given offsets. It has no position, so threads and forks can share it."""

    _descriptor = -1

    def __init__(self, path: Path) -> None:
        self.path = os.fspath(path)
        with open(path, "rb", buffering=0) as file:
            self._size = file.seek(0, os.SEEK_END)
            self._descriptor = os.dup(file.fileno())
        self._window = 0, b""  # an offset and the bytes there, which spare small records a call
        self._ahead = -1  # if a read starts here, small records are being read in order

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        if self._descriptor >= 0:
            close(self._descriptor)  # bound early, as `os` may be gone at exit

    def read_at(self, offset: int) -> tuple[bytes | None, int]:
        """The record at an offset, or None at the end of the file, and the offset of the next."""
        start, window = self._window
        at = offset - start + _PART_BYTES
        if _PART_BYTES <= at <= len(window):  # the usual case, without another call
            magic, word = _unpack_part(window, at - _PART_BYTES)
            if magic == _MAGIC and at + word <= len(window):  # so the kind is _WHOLE
                end = start + at + (word + 3 & ~3)
                self._ahead = end if word < _SMALL_BYTES else -1
                return window[at : at + word], end
        kind, record, end = self._read_part(offset)
        if kind == _WHOLE or record is None:
            return record, end
        self._require(kind == _FIRST, offset, "is the middle of a record")
        parts = [record]
        while kind != _LAST:
            kind, part, end = self._read_part(end)
            if part is None or kind not in (_MIDDLE, _LAST):
                raise self._damage(offset, "lacks its last part")
            parts.append(part)
        return _MAGIC_BYTES.join(parts), end

    def offsets(self) -> Iterator[int]:
        """Where each record starts, found without reading the large ones."""
        offset = 0
        while header := os.pread(self._descriptor, _PART_BYTES, offset):
            kind, length = self._parse_header(header, offset)
            yield offset
            if kind == _WHOLE:
                offset += _PART_BYTES + (length + 3 & ~3)
            else:
                offset = self.read_at(offset)[1]

    def _read_part(self, offset: int) -> tuple[int, bytes | None, int]:
        size = _WINDOW_BYTES if offset == self._ahead else _SMALL_BYTES
        window = os.pread(self._descriptor, size, offset)
        if not window:
            return _WHOLE, None, offset
        self._window = offset, window
        kind, length = self._parse_header(window, offset)
        end = offset + _PART_BYTES + (length + 3 & ~3)
        self._ahead = end if kind == _WHOLE and length < _SMALL_BYTES else -1
        if _PART_BYTES + length <= len(window):
            return kind, window[_PART_BYTES : _PART_BYTES + length], end
        part = os.pread(self._descriptor, length, offset + _PART_BYTES)
        if len(part) != length:
            raise self._damage(offset, "is cut short")
        return kind, part, end

    def _parse_header(self, data: bytes, offset: int) -> tuple[int, int]:
        if len(data) < _PART_BYTES:
            raise self._damage(offset, "is cut short")
        magic, word = _unpack_part(data)
        if magic != _MAGIC:
            raise self._damage(offset, "does not begin with the magic number")
        length = word & _MAX_LENGTH
        if offset + _PART_BYTES + length > self._size:
            self._size = os.fstat(self._descriptor).st_size  # it may still be growing
            is_there = offset + _PART_BYTES + length <= self._size
            self._require(is_there, offset, f"claims {length} bytes, but the file is cut short")
        return word >> _LENGTH_BITS, length

    def _require(self, condition: bool, offset: int, problem: str) -> None:
        if not condition:
            raise self._damage(offset, problem)

    def _damage(self, offset: int, problem: str) -> MXValueError:
        return MXValueError(
            f"{self.path} is not valid RecordIO: the record at byte {offset} {problem}"
        )


def read_index(path: Path, key_type: Callable[[str], Any] = int) -> Iterator[tuple[Any, int]]:
    """The keys and offsets in an .idx file."""
    for number, line in numbered_lines(path):
        try:
            text, digits = line.strip().rsplit(None, 1)
            key, offset = key_type(text), int(digits)
        except ValueError:
            offset = -1
        if not 0 <= offset < 2**62:
            cause = f"expected a key, a tab and an offset, but found {line[:80]!r}"
            raise bad_line(path, number, cause)
        yield key, offset


def _split(record: bytes) -> list[bytes]:
    parts, start, at = [], 0, -1
    while (at := record.find(_MAGIC_BYTES, at + 1)) >= 0:
        if at % 4 == 0:
            parts.append(record[start:at])
            start = at + 4
    return [*parts, record[start:]]


class MXRecordIO:
    """A RecordIO file, opened with "r" to read it in order or with "w" to write it.

    A reader can be pickled or used after a fork. A writer belongs to the process that opened it.
    """

    is_open = False

    def __init__(self, uri: Path, flag: str) -> None:
        if flag not in ("r", "w"):
            raise MXValueError(f"flag must be 'r' or 'w', not {flag!r}")
        self.uri, self.flag, self.writable = os.fspath(uri), flag, flag == "w"
        self._reader: Any = None
        self._writers: list[Any] = []
        self.open()

    def open(self) -> None:
        self.close()
        if self.writable:
            self._start_writing(self.uri)
        else:
            self._reader = RecordFile(self.uri)
        self.pid, self._position, self.is_open = os.getpid(), 0, True

    def _start_writing(self, path: Path) -> None:
        self._writers.append(open(path, "wb"))  # noqa: SIM115

    def close(self) -> None:
        if not self.is_open:
            return
        writers, self._writers, self._reader, self.is_open = self._writers, [], None, False
        for file in writers:
            # After a fork, what is in the buffer is for the parent to write.
            (file if self.pid == os.getpid() else file.raw).close()

    def __del__(self) -> None:
        self.close()

    def __enter__(self) -> MXRecordIO:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        if self.writable:
            raise MXTypeError(f"the writer of {self.uri} cannot be pickled or copied")
        return {**vars(self), "_reader": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reader = RecordFile(self.uri) if self.is_open else None

    def reset(self) -> None:
        """Go back to the start. For a writer, this empties the file."""
        if self.is_open and not self.writable:
            self._position = 0
        else:
            self.open()

    def _not_open_for(self, purpose: str) -> MXValueError:
        return MXValueError(f"{self.uri} is not open for {purpose} in this process")

    def read(self) -> bytes | None:
        """The next record, or None at the end."""
        if self._reader is None:
            raise self._not_open_for("reading")
        record, self._position = self._reader.read_at(self._position)
        return record

    def write(self, buf: bytes) -> None:
        """Add a record, of less than 512 MB."""
        if not self._writers or self.pid != os.getpid():
            raise self._not_open_for("writing")
        if not isinstance(buf, (bytes, bytearray, memoryview)):
            refuse("a record", "bytes", buf)
        record = bytes(buf)
        if len(record) > _MAX_LENGTH:
            raise MXValueError(f"a record holds at most {_MAX_LENGTH} bytes, not {len(record)}")
        parts = _split(record)
        kinds = [_WHOLE] if len(parts) == 1 else [_FIRST, *[_MIDDLE] * (len(parts) - 2), _LAST]
        for kind, part in zip(kinds, parts, strict=True):
            header = _PART.pack(_MAGIC, kind << _LENGTH_BITS | len(part))
            self._position += self._writers[0].write(
                b"".join((header, part, bytes(-len(part) % 4)))
            )

    def tell(self) -> int:
        """The offset of the next record."""
        return self._position


class MXIndexedRecordIO(MXRecordIO):
    """A RecordIO file with a text index, through which records are read by key."""

    def __init__(
        self, idx_path: Path, uri: Path, flag: str, key_type: Callable[[Any], Any] = int
    ) -> None:
        self.idx_path, self.key_type = idx_path, key_type
        super().__init__(uri, flag)

    def open(self) -> None:
        super().open()
        if self.writable:
            self._start_writing(self.idx_path)
        entries = [] if self.writable else list(read_index(self.idx_path, self.key_type))
        self.idx, self.keys = dict(entries), [key for key, _ in entries]

    def seek(self, idx: Any) -> None:
        """Make the record with this key the next that is read."""
        if self._reader is None:
            raise self._not_open_for("reading")
        self._position = self.idx[idx]

    def read_idx(self, idx: Any) -> bytes:
        """The record with this key. Threads may call this at the same time."""
        if self._reader is None:
            raise self._not_open_for("reading")
        record, self._position = self._reader.read_at(self.idx[idx])
        if record is None:
            raise MXValueError(
                f"{self.uri} is cut short: it ends before record {idx!r} of {self.idx_path}"
            )
        return record

    def write_idx(self, idx: Any, buf: bytes) -> None:
        """Add a record under a key."""
        key, offset = self.key_type(idx), self._position
        if str(key).strip().splitlines() != [str(key)]:
            raise MXValueError(f"a key must be one line with no space around it, not {key!r}")
        self.write(buf)
        self._writers[1].write(f"{key}\t{offset}\n".encode())
        self.idx[key] = offset
        self.keys.append(key)


# `flag` is the number of labels that follow the header, or 0 if `label` is the only one.
IRHeader = namedtuple("IRHeader", ["flag", "label", "id", "id2"])
_HEADER = struct.Struct("<IfQQ")


def pack(header: Any, s: bytes) -> bytes:
    """A record of an IRHeader, whose label is a number or an array of them, and a payload."""
    _, label, first_id, second_id = header
    if isinstance(label, numbers.Number):
        return _HEADER.pack(0, label, first_id, second_id) + s
    labels = np.asarray(label, "<f4")
    return _HEADER.pack(labels.size, 0, first_id, second_id) + labels.tobytes() + s


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The IRHeader and the payload of a record that `pack` made."""
    if len(s) < _HEADER.size:
        raise MXValueError(f"a record of {len(s)} bytes is too short to hold a header")
    count, label, first_id, second_id = _HEADER.unpack_from(s)
    end = _HEADER.size + 4 * count
    if end > len(s):
        raise MXValueError(f"a record of {len(s)} bytes cannot hold the {count} labels it claims")
    if count:
        label = np.frombuffer(s[_HEADER.size : end], "<f4")
    return IRHeader(count, label, first_id, second_id), s[end:]


def pack_img(header: Any, img: Any, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """As `pack`, for an image in BGR order. For ".png", `quality` is the compression, up to 9."""
    return pack(header, encode(swap_red_and_blue(np.asarray(img)), img_fmt, quality))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, np.ndarray]:
    """As `unpack`, with the image decoded to BGR (1), to gray (0), or as it is stored (-1)."""
    header, payload = unpack(s)
    pixels = swap_red_and_blue(decode(payload, None if iscolor < 0 else 3 if iscolor else 1))
    return header, np.array(pixels[..., 0] if pixels.shape[2] == 1 else pixels, order="C")
