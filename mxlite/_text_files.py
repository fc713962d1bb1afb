"""The text files that hold or describe data: CSV files, image lists and record indices."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import numpy as np

from ._files import Path
from .base import MXValueError


def numbered_lines(path: Path) -> Generator[tuple[int, str], None, None]:
    """The lines that are not blank, without their ends, each after its number."""
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(file, 1):
            if line.strip(" \t\n,;"):  # a spreadsheet saves an empty row as its separators
                yield number, line.rstrip("\n")


def bad_line(path: Path, number: int, cause: str) -> MXValueError:
    return MXValueError(f"{path}, line {number}: {cause}")


def expand_paths(paths: Path) -> list[str]:
    """The files meant by a file, a folder, or several of them joined with semicolons."""
    text = os.fspath(paths)
    files = []
    for path in [text] if os.path.exists(text) else text.split(";"):
        if os.path.isdir(path):
            names = [os.path.join(path, name) for name in os.listdir(path) if name[0] != "."]
            files += sorted(filter(os.path.isfile, names))
        else:
            files.append(path)
    return files


def read_image_list(path: Path, dtype: Any = np.float32) -> dict[int, tuple[np.ndarray, str]]:
    """The labels and the file name of each image in a .lst file, by its index."""
    images: dict[int, tuple[np.ndarray, str]] = {}
    for number, line in numbered_lines(path):
        try:
            index, *labels, name = line.strip().split("\t")
            key, label = int(index), np.array(labels, np.float64).astype(dtype)
        except ValueError:
            labels = []
        if not labels:
            expected = "an index, labels and a file name, with tabs between them"
            raise bad_line(path, number, f"expected {expected}, but found {line[:80]!r}")
        if key in images:
            raise bad_line(path, number, f"the index {key} is used twice")
        images[key] = label, name
    if not images:
        raise MXValueError(f"{path} lists no images")
    return images
