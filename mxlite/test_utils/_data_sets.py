"""Fetching and unpacking files, and MNIST."""

from __future__ import annotations

import bz2
import os
import shutil
import zipfile
from functools import partial
from typing import Any

import numpy as np

from .._download import download as _download
from .._files import atomic_write
from .._unsupported import refusal
from ..io import MNISTIter

__all__ = [
    *("download", "download_model", "get_bz2_data", "get_cifar10", "get_im2rec_path", "get_mnist"),
    *("get_mnist_iterator", "get_mnist_pkl", "get_mnist_ubyte", "get_zip_data"),
]

_MNIST_PARTS = {"train": "train", "test": "t10k"}
_MNIST_FILES = "{}-images-idx3-ubyte", "{}-labels-idx1-ubyte"

download_model, get_cifar10, get_im2rec_path, get_mnist_pkl = (
    refusal(f"test_utils.{name}", "fetching MXNet's sample files")
    for name in ("download_model", "get_cifar10", "get_im2rec_path", "get_mnist_pkl")
)


def download(
    url: str,
    fname: str | None = None,
    dirname: str | None = None,
    overwrite: bool = False,
    retries: int = 5,
) -> str:
    """Fetch `url`, unless the file is there already, and return the file's name."""
    path = os.path.join(dirname or "", fname or url.rsplit("/", 1)[-1])
    return _download(url, path, overwrite=overwrite, retries=retries)


def get_zip_data(data_dir: str, url: str, data_origin_name: str) -> None:
    """Unless `data_dir` has the file `data_origin_name`, fetch it and unpack it there."""
    if not os.path.exists(os.path.join(data_dir, data_origin_name)):
        with zipfile.ZipFile(download(url, data_origin_name, data_dir)) as archive:
            archive.extractall(data_dir)


def get_bz2_data(data_dir: str, data_name: str, url: str, data_origin_name: str) -> None:
    """Unless `data_dir` has the file `data_name`, make it from a fetched `data_origin_name`."""
    path = os.path.join(data_dir, data_name)
    if not os.path.exists(path):
        archive = download(url, data_origin_name, data_dir)
        with bz2.open(archive) as source, atomic_write(path) as target:
            shutil.copyfileobj(source, target)
        os.remove(archive)


def _mnist_file(name: str) -> str:
    """From the current folder, from ./data, or else from where gluon's MNIST keeps it."""
    from ..gluon.data._standard_files import dataset_root, fetch
    from ..gluon.data.vision import MNIST

    nearby = [os.path.join(folder, name + end) for folder in (".", "data") for end in ("", ".gz")]
    root = os.fspath(dataset_root(None, "mnist"))
    found = next(filter(os.path.exists, nearby), None)
    return found or fetch(root, "mnist", f"{name}.gz", MNIST._hashes[f"{name}.gz"])


def get_mnist() -> dict[str, np.ndarray]:
    """`train_data` and `test_data`, from 0 to 1 and of shape (n, 1, 28, 28), and their labels."""
    from ..io._formats import read_mnist

    arrays = {}
    for part, prefix in _MNIST_PARTS.items():
        images, labels = read_mnist(*(_mnist_file(name.format(prefix)) for name in _MNIST_FILES))
        arrays[f"{part}_data"] = images[:, None] / np.float32(255)
        arrays[f"{part}_label"] = labels.astype(np.int8)
    return arrays


def get_mnist_ubyte() -> None:
    """Put the four files of MNIST into ./data, unzipped."""
    import gzip

    os.makedirs("data", exist_ok=True)
    for name in (x.format(prefix) for prefix in _MNIST_PARTS.values() for x in _MNIST_FILES):
        if not os.path.exists(path := os.path.join("data", name)):
            found = _mnist_file(name)
            opener: Any = gzip.open if found.endswith(".gz") else open
            with opener(found, "rb") as source, atomic_write(path) as target:
                shutil.copyfileobj(source, target)


def get_mnist_iterator(
    batch_size: int, input_shape: Any, num_parts: int = 1, part_index: int = 0
) -> tuple[Any, ...]:
    """For training and for validation. Images are flat unless `input_shape` has 3 axes."""
    get_mnist_ubyte()
    make = partial(MNISTIter, num_parts=num_parts, part_index=part_index, batch_size=batch_size)
    iterators = []
    for prefix in _MNIST_PARTS.values():
        image, label = (os.path.join("data", name.format(prefix)) for name in _MNIST_FILES)
        iterators.append(make(image=image, label=label, flat=len(input_shape) != 3))
    return tuple(iterators)
