"""The image iterator that is written to be subclassed."""

from __future__ import annotations

import os
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ndarray as nd
from .. import recordio
from .._files import Path
from .._frontend import ndarray as frontend
from .._text_files import read_image_list
from ..base import MXTypeError, MXValueError
from ..io.io import DataBatch, DataIter, check_batching, check_part
from ..ndarray import NDArray
from .augmenters import CreateAugmenter
from .functions import imdecode


class ImageIter(DataIter):
    """Batches of augmented RGB images, of shape (batch_size, *data_shape).

    The images are in the RecordIO file `path_imgrec`, which needs `path_imgidx` to be shuffled or
    split, or in files under `path_root`. Files and their labels are listed in the .lst file
    `path_imglist`, or in `imglist` as [label, ..., name]. Without `aug_list`, further keywords go
    to `CreateAugmenter`. `last_batch_handle` is as for NDArrayIter.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: Path | None = None,
        path_imglist: Path | None = None,
        path_root: Path | None = None,
        path_imgidx: Path | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Any] | None = None,
        imglist: Sequence[Any] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: str = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        check_batching(batch_size, last_batch_handle)
        check_part(part_index, num_parts)
        self.check_data_shape(data_shape)
        super().__init__(batch_size)
        self.data_shape, self.label_width, self.dtype = tuple(data_shape), label_width, dtype
        self.path_root, self.shuffle, self.last_batch_handle = path_root, shuffle, last_batch_handle
        self.provide_data = [(data_name, (batch_size, *data_shape))]
        label_shape = (batch_size, label_width) if label_width > 1 else (batch_size,)
        self.provide_label: list[Any] = [(label_name, label_shape)]
        self.auglist: Any = self._augmenters(CreateAugmenter, data_shape, aug_list, kwargs)

        self.imglist: Any = read_image_list(path_imglist, dtype) if path_imglist else None
        if self.imglist is None and imglist is not None:
            self.imglist = {
                str(i): (np.array(entry[:-1], dtype).ravel(), entry[-1])
                for i, entry in enumerate(imglist, 1)
            }
        self.imgrec: Any = None
        self.imgidx: list[int] | None = None
        if path_imgrec and path_imgidx:
            self.imgrec = recordio.MXIndexedRecordIO(path_imgidx, path_imgrec, "r")
            self.imgidx = list(self.imgrec.keys)
        elif path_imgrec:
            if shuffle or num_parts > 1:
                raise MXValueError("path_imgrec needs path_imgidx to be shuffled or split")
            self.imgrec = recordio.MXRecordIO(path_imgrec, "r")
        elif self.imglist is None:
            raise MXValueError("give the images as path_imgrec, path_imglist or imglist")

        self.seq: Any = self.imgidx if self.imgrec else list(self.imglist)  # keys, in their order
        self.num_image = None if self.seq is None else len(self.seq) // num_parts
        if self.seq is not None and self.num_image is not None:
            self.seq = self.seq[part_index * self.num_image :][: self.num_image]
        self._carried: list[tuple[NDArray, np.ndarray]] = []
        self.reset()

    @staticmethod
    def _augmenters(create: Any, data_shape: Any, given: Any, options: dict[str, Any]) -> Any:
        if given is not None and options:
            raise MXTypeError(f"with aug_list, these options have no effect: {', '.join(options)}")
        return create(data_shape, **options) if given is None else given

    def reset(self) -> None:
        if self.shuffle:
            random.shuffle(self.seq)
        self._rewind()

    def hard_reset(self) -> None:
        """Begin the next epoch without the samples that would roll over."""
        self._carried = []
        self.reset()

    def _rewind(self) -> None:
        self.cur, self._has_ended = 0, False
        if self.imgrec is not None:
            self.imgrec.reset()

    # ---- The steps that a subclass may replace ----

    def next_sample(self) -> tuple[Any, bytes]:
        """The label and the encoded image of the next sample."""
        if self.seq is None:
            record = self.imgrec.read()
        elif self.cur >= len(self.seq):
            record = None
        elif self.imgrec is not None:
            record = self.imgrec.read_idx(self.seq[self.cur])
        else:
            label, name = self.imglist[self.seq[self.cur]]
            self.cur += 1
            return label, self.read_image(name)
        if record is None:
            raise StopIteration
        self.cur += 1
        header, encoded = recordio.unpack(record)
        key = header.id if self.seq is None else self.seq[self.cur - 1]
        return (header.label if self.imglist is None else self.imglist[key][0]), encoded

    def read_image(self, fname: Path) -> bytes:
        with open(os.path.join(self.path_root or "", fname), "rb") as file:
            return file.read()

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        if len(data_shape) != 3 or data_shape[0] != 3:
            raise MXValueError(f"data_shape must be (3, height, width), not {data_shape}")

    def imdecode(self, s: bytes) -> NDArray:
        try:
            return imdecode(s)
        except MXValueError as error:
            key = self.cur - 1 if self.seq is None else self.seq[self.cur - 1]
            source = f"record {key} of {self.imgrec.uri}" if self.imgrec else self.imglist[key][1]
            raise MXValueError(f"{source}: {error}") from error

    def check_valid_image(self, data: Sequence[NDArray]) -> None:
        if data[0].size == 0:
            raise MXValueError("the image is empty")

    def augmentation_transform(self, data: NDArray) -> Any:
        for step in self.auglist:
            data = step(data)
        return data

    def postprocess_data(self, datum: NDArray) -> NDArray:
        return nd.transpose(datum, axes=(2, 0, 1))

    # ---- Batches ----

    def _prepare(self, image: NDArray, label: Any) -> tuple[NDArray, np.ndarray]:
        """An augmented image, and its label in the shape that it has in a batch."""
        values = np.asarray(label, self.dtype)
        if values.size != self.label_width:
            raise MXValueError(f"label_width is {self.label_width}, but a label is {values}")
        return self.augmentation_transform(image), values

    def _fill(self, samples: list[tuple[NDArray, np.ndarray]]) -> None:
        while len(samples) < self.batch_size:
            try:
                label, encoded = self.next_sample()
            except StopIteration:
                return
            image = self.imdecode(encoded)
            self.check_valid_image([image])
            image, label = self._prepare(image, label)
            samples.append((self.postprocess_data(image), label))

    def next(self) -> DataBatch:
        if self._has_ended:
            raise StopIteration
        samples, self._carried = self._carried, []
        pad = -len(samples) % self.batch_size
        self._fill(samples)
        if len(samples) < self.batch_size:
            pad = self.batch_size - len(samples)
            while self.last_batch_handle == "pad" and 0 < len(samples) < self.batch_size:
                self._rewind()
                self._fill(samples)
            self._has_ended = True
            if len(samples) < self.batch_size:
                self._carried = samples if self.last_batch_handle == "roll_over" else []
                raise StopIteration
        images, labels = zip(*samples, strict=True)
        data = nd.stack(*[image.astype(np.float32, copy=False) for image in images])
        if data.shape[1:] != self.data_shape:
            raise MXValueError(
                f"the augmenters give images of {data.shape[1:]}, not {self.data_shape}"
            )
        label = np.reshape(labels, self.provide_label[0][1])
        return DataBatch([data], [frontend.from_numpy(label)], pad)
