"""Between image files and uint8 pixels of shape (height, width, channels), on Pillow."""

from __future__ import annotations

import io
import struct
from functools import cache
from typing import Any

import numpy as np

from .base import MXValueError

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "GIF", "JPEG2000")  # none runs a program
_SEGMENT = struct.Struct(
    ">HHBHHB"
)  # marker, length and, for a frame: bits, height, width, channels
_FRAME_MARKERS = (0xFFC0, 0xFFC1, 0xFFC2)
_TABLE_MARKERS = (0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE, *range(0xFFE0, 0xFFF0))
_MAX_DIRECT_PIXELS = 1 << 24  # larger images meet Pillow's check against decompression bombs


@cache
def pillow() -> Any:
    """Pillow's Image module."""
    try:
        from PIL import Image
    except ImportError as error:
        raise ImportError("mxlite needs Pillow for image files: pip install pillow") from error
    return Image


def _plain_jpeg_header(data: bytes) -> tuple[bytes, tuple[int, int]] | None:
    """An ordinary JPEG file up to its width and height, and those; None for anything else."""
    at = 2 if data.startswith(b"\xff\xd8") else len(data)
    while at + _SEGMENT.size <= len(data):
        marker, length, bits, height, width, channels = _SEGMENT.unpack_from(data, at)
        if marker in _FRAME_MARKERS and bits == 8 and channels in (1, 3):
            is_usual = 0 < width * height <= _MAX_DIRECT_PIXELS
            return (data[: at + _SEGMENT.size], (width, height)) if is_usual else None
        if marker not in _TABLE_MARKERS or length < 2:
            break
        at += 2 + length
    return None


def _open(data: bytes, channels: int | None) -> Any:
    # Image.open takes longer over the header than the decoder takes over a small image.
    if channels in (1, 3) and (header := _plain_jpeg_header(data)):
        image = pillow().new(_MODES[channels], header[1], None)
        image.frombytes(data, "jpeg", image.mode, "")
        return image
    image = pillow().open(io.BytesIO(data), formats=_FORMATS)
    if image.mode.startswith("I"):  # 16 bits, which convert() would clip
        image = pillow().fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if channels is None:
        has_alpha = "A" in image.mode or "transparency" in image.info
        channels = 4 if has_alpha else 1 if image.mode in ("1", "L") else 3
    if "transparency" in image.info:  # Pillow warns if this is dropped in one step
        image = image.convert("RGBA")
    return image if image.mode == _MODES[channels] else image.convert(_MODES[channels])


def to_pixels(image: Any) -> np.ndarray:
    return np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width, -1)


def to_image(pixels: np.ndarray) -> Any:
    return pillow().fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def decode(data: bytes, channels: int | None, name: str = "the buffer") -> np.ndarray:
    """Read-only gray (1), RGB (3) or RGBA (4) pixels; for None, whichever the file has."""
    try:
        return to_pixels(_open(data, channels))
    except pillow().UnidentifiedImageError:
        raise MXValueError(f"{name} is not a valid image: its format is not known") from None
    except (OSError, ValueError, SyntaxError, pillow().DecompressionBombError) as error:
        raise MXValueError(f"{name} is not a valid image: {error}") from error


class Decoder:
    """Decodes one image after another, JPEG files straight into memory that the next one reuses.

    That works for 1 or 4 channels, which are the layouts inside Pillow.
    """

    def __init__(self, channels: int, name: str) -> None:
        self._channels, self._name = channels, name
        self._mode = {1: "L", 3: None, 4: "RGBX"}[channels]
        self._source_mode = "L" if channels == 1 else "RGB"
        self._header: Any = ()  # which the files of a data set often share
        self._pixels = np.empty(0, np.uint8)

    def __call__(self, data: bytes) -> np.ndarray:
        if data.startswith(self._header) or self._prepare(data):
            try:
                self._image.frombytes(data, "jpeg", self._source_mode, "")
                return self._pixels
            except (OSError, ValueError):
                pass  # `decode` says what is wrong
        return decode(data, self._channels, self._name)

    def _prepare(self, data: bytes) -> bool:
        if self._mode is None or not (header := _plain_jpeg_header(data)):
            return False
        self._header, (width, height) = header
        if self._pixels.shape[:2] != (height, width):
            self._pixels = np.empty((height, width, self._channels), np.uint8)
            layout = "raw", self._mode, 0, 1
            self._image = pillow().frombuffer(self._mode, (width, height), self._pixels, *layout)
            self._image.readonly = False
        return True


def encode(pixels: np.ndarray, extension: str, quality: int) -> bytes:
    formats: dict[str, dict[str, Any]] = {
        ".jpg": {"format": "JPEG", "quality": quality},
        ".jpeg": {"format": "JPEG", "quality": quality},
        ".png": {"format": "PNG", "compress_level": min(quality, 9)},
    }
    if extension.lower() not in formats:
        raise MXValueError(f"the image format must be one of {list(formats)}, not {extension!r}")
    if pixels.dtype != np.uint8:
        pixels = np.clip(np.rint(pixels), 0, 255).astype(np.uint8)
    file = io.BytesIO()
    to_image(pixels).save(file, **formats[extension.lower()])
    return file.getvalue()


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    return pixels if channels < 3 else pixels[..., [2, 1, 0, 3][:channels]]
