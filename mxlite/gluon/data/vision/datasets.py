"""Datasets of (image, label). An image is a uint8 NDArray of shape (height, width, channels).

`transform` is called with both. The well-known datasets read their standard files from `root`, by
default a folder under MXNET_HOME, and download only files that are not there.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .... import image, recordio
from .... import ndarray as nd
from ...._files import Path
from ....base import MXValueError
from ....io._formats import read_mnist
from .._standard_files import dataset_root, fetch, unpack
from ..dataset import Dataset, RecordFileDataset, _DownloadedDataset, transformed

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "MNIST",
    "FashionMNIST",
    "ImageFolderDataset",
    "ImageRecordDataset",
]

Transform = Callable[[Any, Any], Any] | None


class MNIST(_DownloadedDataset):
    """Handwritten digits of 28 by 28 pixels, by LeCun, Cortes and Burges."""

    _namespace = "mnist"
    _hashes = {
        "train-images-idx3-ubyte.gz": "6c95f4b05d2bf285e1bfb0e7960c31bd3b3f8a7d",
        "train-labels-idx1-ubyte.gz": "2a80914081dc54586dbdf242f9805a6b8d2a15fc",
        "t10k-images-idx3-ubyte.gz": "c3a25af1f52dad7f726cce8cacb138654b760d48",
        "t10k-labels-idx1-ubyte.gz": "763e7fa3757d93b0cdec073cef058b2004252c17",
    }

    def __init__(
        self, root: Path | None = None, train: bool = True, transform: Transform = None
    ) -> None:
        self._train = train
        super().__init__(dataset_root(root, self._namespace), transform)

    def _get_data(self) -> None:
        names = [name for name in self._hashes if name.startswith("train") == bool(self._train)]
        paths = [fetch(self._root, self._namespace, name, self._hashes[name]) for name in names]
        images, labels = read_mnist(*paths)
        self._data, self._label = (
            nd.array(images[..., None], dtype=np.uint8),
            labels.astype(np.int32),
        )


class FashionMNIST(MNIST):
    """Clothes in MNIST's format, by Zalando Research."""

    _namespace = "fashion-mnist"
    _hashes = {
        "train-images-idx3-ubyte.gz": "0cf37b0d40ed5169c6b3aba31069a9770ac9043d",
        "train-labels-idx1-ubyte.gz": "236021d52f1e40852b06a4c3008d8de8aef1e40b",
        "t10k-images-idx3-ubyte.gz": "626ed6a7c06dd17c0eec72fa3be1740f146a2863",
        "t10k-labels-idx1-ubyte.gz": "17f9ab60e7257a1620f4ad76bbbaf857c3920701",
    }


class CIFAR10(_DownloadedDataset):
    """Photographs of 32 by 32 pixels in 10 classes, by Krizhevsky, Nair and Hinton."""

    _namespace = "cifar10"
    _archive = "cifar-10-binary.tar.gz", "fab780a1e191a7eda0f345501ccd62d20f7ed891"
    _train_files, _test_files = [f"data_batch_{i}.bin" for i in range(1, 6)], ["test_batch.bin"]
    _num_labels, _chosen_label = 1, 0

    def __init__(
        self, root: Path | None = None, train: bool = True, transform: Transform = None
    ) -> None:
        self._train = train
        super().__init__(dataset_root(root, self._namespace), transform)

    def _read_rows(self, path: str) -> np.ndarray:
        values, width = np.fromfile(path, np.uint8), self._num_labels + 3 * 32 * 32
        if values.size == 0 or values.size % width:
            raise MXValueError(f"{path} has {values.size} bytes, not whole samples of {width}")
        return values.reshape(-1, width)

    def _get_data(self) -> None:
        names = self._train_files if self._train else self._test_files
        paths = unpack(self._root, self._namespace, names, *self._archive)
        rows = np.concatenate([self._read_rows(path) for path in paths])
        planes = nd.array(rows[:, self._num_labels :], dtype=np.uint8).reshape((-1, 3, 32, 32))
        self._data = planes.transpose((0, 2, 3, 1))
        self._label = rows[:, self._chosen_label].astype(np.int32)


class CIFAR100(CIFAR10):
    """As CIFAR10, with 20 classes or, for `fine_label`, 100."""

    _namespace = "cifar100"
    _archive = "cifar-100-binary.tar.gz", "a0bb982c76b83111308126cc779a992fa506b90b"
    _train_files, _test_files = ["train.bin"], ["test.bin"]
    _num_labels = 2

    def __init__(
        self,
        root: Path | None = None,
        fine_label: bool = False,
        train: bool = True,
        transform: Transform = None,
    ) -> None:
        self._chosen_label = int(fine_label)
        super().__init__(root, train, transform)


class ImageRecordDataset(RecordFileDataset):
    """The images in a RecordIO file, in color or, for a flag of 0, in gray."""

    def __init__(self, filename: Path, flag: int = 1, transform: Transform = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform

    def __getitem__(self, idx: Any) -> Any:
        record = super().__getitem__(idx)
        try:
            header, encoded = recordio.unpack(record)
            pixels = image.imdecode(encoded, self._flag)
        except MXValueError as error:
            raise MXValueError(f"record {idx} of {self.filename}: {error}") from error
        return transformed(self._transform, pixels, header.label)


class ImageFolderDataset(Dataset):
    """The images in `root`/class/name.jpg. A label is its class's place in the sorted `synsets`."""

    def __init__(self, root: Path, flag: int = 1, transform: Transform = None) -> None:
        self._root, self._flag, self._transform = os.path.expanduser(root), flag, transform
        self._exts = [".jpg", ".jpeg", ".png"]
        self._list_images(self._root)

    def _list_images(self, root: str) -> None:
        self.synsets: list[str] = []
        self.items: list[tuple[str, int]] = []
        ignored = []
        for kind in sorted(os.listdir(root)):
            folder = os.path.join(root, kind)
            if not os.path.isdir(folder):
                ignored.append(folder)
                continue
            for name in sorted(os.listdir(folder)):
                path = os.path.join(folder, name)
                if os.path.splitext(name)[1].lower() in self._exts:
                    self.items.append((path, len(self.synsets)))
                else:
                    ignored.append(path)
            self.synsets.append(kind)
        if ignored:
            message = (
                f"{len(ignored)} files are not {self._exts} in a class's folder: {ignored[:3]}"
            )
            warnings.warn(message, stacklevel=3)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, idx: Any) -> Any:
        path, label = self.items[idx]
        return transformed(self._transform, image.imread(path, self._flag), label)
