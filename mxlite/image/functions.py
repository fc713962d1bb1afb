"""Functions on one image. A size is (width, height), and random choices come from `random`."""

from __future__ import annotations

import numbers
import random
from typing import Any

import numpy as np

from .. import _codec
from .. import ndarray as nd
from .._files import Path
from .._frontend import ndarray as frontend
from ..base import MXNetError, MXTypeError, MXValueError
from ..ndarray import NDArray
from ._geometry import Box, Size, choose_interpolation, random_region, shorter_side_to

__all__ = [
    "center_crop",
    "color_normalize",
    "copyMakeBorder",
    "fixed_crop",
    "imdecode",
    "imread",
    "imresize",
    "imrotate",
    "random_crop",
    "random_rotate",
    "random_size_crop",
    "resize_short",
    "scale_down",
]

_get_interp_method = choose_interpolation


class ImageFileError(OSError, MXNetError):
    """An image file cannot be opened."""


def _decode(data: bytes, name: str, flag: int, to_rgb: bool, out: NDArray | None) -> NDArray:
    if flag < 0:
        raise MXValueError(f"flag must be 0 for gray or 1 for color, not {flag}")
    pixels = _codec.decode(data, 3 if flag else 1, name)
    image = frontend.from_numpy(pixels if to_rgb else _codec.swap_red_and_blue(pixels))
    return image if out is None else image.copyto(out)


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None) -> NDArray:
    """The uint8 pixels in an image file's bytes: gray for a flag of 0, else RGB or BGR."""
    if not isinstance(buf, (bytes, bytearray, memoryview, np.ndarray, NDArray)):
        raise MXValueError(f"buf must be bytes or an array of them, not {type(buf).__name__}")
    data = bytes(buf.asnumpy() if isinstance(buf, NDArray) else buf)
    return _decode(data, "the buffer", flag, to_rgb, out)


def imread(
    filename: Path, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None
) -> NDArray:
    """As `imdecode`, from a file."""
    try:
        with open(filename, "rb") as file:
            data = file.read()
    except OSError as error:
        raise ImageFileError(error.errno, error.strerror, error.filename) from None
    return _decode(data, str(filename), flag, to_rgb, out)


def imresize(src: NDArray, w: int, h: int, interp: int = 1, out: NDArray | None = None) -> NDArray:
    """`interp` is nearest (0), bilinear (1), bicubic (2), by area (3) or Lanczos (4); 9 picks one
    that suits the sizes, and 10 one at random."""
    method = choose_interpolation(interp, (*src.shape[:2], h, w))
    return nd._internal._cvimresize(src, w=w, h=h, interp=method, out=out)


def copyMakeBorder(
    src: NDArray, top: int, bot: int, left: int, right: int, *args: Any, **kwargs: Any
) -> NDArray:
    """Add a border. `type` is OpenCV's border type, and `values` the color of a constant one."""
    return nd._internal._cvcopyMakeBorder(src, top, bot, left, right, *args, **kwargs)


def scale_down(src_size: Size, size: Size) -> Size:
    """`size`, shrunk in proportion if that is needed for it to fit in `src_size`."""
    width: float = size[0]
    height: float = size[1]
    if height > src_size[1]:
        width, height = width * src_size[1] / height, src_size[1]
    if width > src_size[0]:
        width, height = src_size[0], height * src_size[0] / width
    return int(width), int(height)


def _size_of(src: NDArray) -> Size:
    if src.ndim != 3:
        raise MXValueError(f"an image has the shape (height, width, channels), not {src.shape}")
    return src.shape[1], src.shape[0]


def resize_short(src: NDArray, size: int, interp: int = 2) -> NDArray:
    """Resize in proportion, so that the shorter side is `size`."""
    return imresize(src, *shorter_side_to(_size_of(src), size), interp)


def fixed_crop(
    src: NDArray, x0: int, y0: int, w: int, h: int, size: Size | None = None, interp: int = 2
) -> NDArray:
    """A copy of the region with this corner, width and height, resized if `size` is given."""
    region = nd.slice(src, begin=(y0, x0), end=(y0 + h, x0 + w))
    return region if size is None or tuple(size) == (w, h) else imresize(region, *size, interp)


def random_crop(src: NDArray, size: Size, interp: int = 2) -> tuple[NDArray, Box]:
    """A crop of `size` from anywhere, and its (x, y, width, height). A small image is enlarged."""
    width, height = _size_of(src)
    w, h = scale_down((width, height), size)
    box = random.randint(0, width - w), random.randint(0, height - h), w, h
    return fixed_crop(src, *box, size, interp), box


def center_crop(src: NDArray, size: Size, interp: int = 2) -> tuple[NDArray, Box]:
    """As `random_crop`, from the center."""
    width, height = _size_of(src)
    w, h = scale_down((width, height), size)
    box = (width - w) // 2, (height - h) // 2, w, h
    return fixed_crop(src, *box, size, interp), box


def random_size_crop(
    src: NDArray,
    size: Size,
    area: Any,
    ratio: tuple[float, float],
    interp: int = 2,
    *,
    min_area: float | None = None,
) -> tuple[NDArray, Box]:
    """A crop with a random share of the area and a random width to height ratio, resized.

    `area` is a range, or its lower end. If no such crop fits, this is `center_crop`.
    """
    area = area if min_area is None else min_area
    areas: Any = (area, 1.0) if isinstance(area, numbers.Real) else area
    box = random_region(_size_of(src), areas, ratio, random)
    if box is None:
        return center_crop(src, size, interp)
    return fixed_crop(src, *box, size, interp), box


def as_float(src: NDArray) -> NDArray:
    return src if np.dtype(src.dtype).kind == "f" else src.astype(np.float32)


def color_normalize(src: NDArray, mean: Any, std: Any = None) -> NDArray:
    """(src - mean) / std, where either may be None."""
    result = as_float(src)
    if mean is not None:
        result = result - nd.array(mean, result.context, result.dtype)
    return result if std is None else result / nd.array(std, result.context, result.dtype)


def imrotate(
    src: NDArray, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """Turn a float32 image (C, H, W), or a batch of them each by its own angle, anticlockwise.

    `zoom_in` enlarges it until no corner is empty; `zoom_out` shrinks it until all of it shows.
    """
    if zoom_in and zoom_out:
        raise MXValueError("choose either zoom_in or zoom_out")
    if src.dtype != np.float32:
        raise MXTypeError(f"only float32 images can be rotated, not {np.dtype(src.dtype)}")
    if src.ndim not in (3, 4):
        raise MXValueError(f"expected an image (C, H, W) or a batch of them, not {src.shape}")
    if src.ndim == 3 and not isinstance(rotation_degrees, numbers.Real):
        raise MXTypeError("the angle for a single image must be a number")
    images = src.reshape((-1, *src.shape[-3:]))
    count, _, height, width = images.shape
    angles = np.radians(np.asarray(rotation_degrees, np.float64))
    if angles.shape not in ((), (count,)):
        raise MXValueError(f"{count} images need as many angles, not {angles.shape}")
    angles = np.broadcast_to(angles, count)
    cos, sin = np.cos(angles), np.sin(angles)
    growth = np.abs(cos) + np.abs(sin) * max(width / height, height / width)
    scale = 1 / growth if zoom_in else growth if zoom_out else 1
    # The sampler's coordinates run from -1 to 1 along both sides.
    aspect = max(width - 1, 1) / max(height - 1, 1)
    matrices = np.array([cos, -sin / aspect, 0 * cos, sin * aspect, cos, 0 * cos]) * scale
    grid = nd.GridGenerator(nd.array(matrices.T, src.context), "affine", (height, width))
    return nd.BilinearSampler(images, grid).reshape(src.shape)


def random_rotate(
    src: NDArray, angle_limits: tuple[float, float], zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """As `imrotate`, by angles that `numpy.random` draws between two limits."""
    angles = np.random.uniform(*angle_limits, size=len(src) if src.ndim == 4 else None)
    return imrotate(src, angles, zoom_in, zoom_out)
