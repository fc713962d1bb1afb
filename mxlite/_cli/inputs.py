"""Reads the files for `mxlite predict`. Each gives the forms that a model may want, in order."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from .. import image
from ..base import MXValueError

_IMAGE_OPTIONS = "size", "mean", "std", "bgr"


def _size(text: str) -> tuple[int, int]:
    found = re.fullmatch("([1-9][0-9]{0,4})(?:[x,]([1-9][0-9]{0,4}))?", text)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 224 or 240x320")
    return int(found[1]), int(found[2] or found[1])


def _channel_values(text: str) -> list[float]:
    try:
        values = [float(x) for x in text.split(",")]
    except ValueError:
        values = []
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise argparse.ArgumentTypeError(f"{text!r} is not one number or three, such as 1,2,3")
    return values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("images", "The model gets (pixel - mean) / std, from 0..255.")
    group.add_argument(
        "--size",
        type=_size,
        metavar="HxW",
        help="resize to this (default: the size that the graph declares, else the image's own)",
    )
    group.add_argument("--mean", type=_channel_values, help="one number, or one for each channel")
    group.add_argument("--std", type=_channel_values, help="likewise; 255 gives values from 0 to 1")
    group.add_argument("--bgr", action="store_true", help="put blue first, as OpenCV does")


def _array_forms(path: str) -> list[np.ndarray]:
    """As it is, then as a batch of one."""
    try:
        # A mapping compares the header with the file's size, before anything is allocated.
        values = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, OverflowError) as error:
        raise MXValueError(f"{path} is not a valid .npy file of numbers: {error}") from error
    if values.dtype.kind not in "biuf" or values.size == 0:
        raise MXValueError(f"{path} has {values.size} elements of {values.dtype}, not real numbers")
    return [np.atleast_1d(values), values[None]]


def _image_forms(
    path: str, declared: Sequence[int], options: argparse.Namespace
) -> list[np.ndarray]:
    """In colour and then in gray; each with its channels first, and then last."""
    is_channels_last = len(declared) == 4 and declared[3] in (1, 3) and declared[1] not in (1, 3)
    size = options.size or (declared[1:3] if is_channels_last else declared[2:4])
    mean, std = (np.array(x, np.float32) for x in (options.mean or [0], options.std or [1]))
    if not std.all():
        raise MXValueError("--std cannot be 0")
    forms = []
    for is_colour in (True, False) if mean.size == std.size == 1 else (True,):
        pixels = image.imread(path, flag=int(is_colour), to_rgb=not options.bgr)
        if len(size) == 2 and all(size):
            pixels = image.imresize(pixels, size[1], size[0])
        forms.append(((pixels.asnumpy() - mean) / std)[None])
    return forms if is_channels_last else [x.transpose(0, 3, 1, 2) for x in forms] + forms


def read(
    paths: Mapping[str, str], declared: Mapping[str, Sequence[int]], options: argparse.Namespace
) -> dict[str, list[np.ndarray]]:
    images = {name for name, path in paths.items() if not path.lower().endswith(".npy")}
    if not images and (used := [key for key in _IMAGE_OPTIONS if getattr(options, key)]):
        raise MXValueError(f"--{used[0]} is for images; a .npy file is used as it is")
    return {
        name: _image_forms(path, declared[name], options) if name in images else _array_forms(path)
        for name, path in paths.items()
    }
