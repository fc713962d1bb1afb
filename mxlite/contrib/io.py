"""Gluon's data for a Module."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .. import ndarray as nd
from ..base import MXValueError
from ..io import DataDesc, DataIter


class DataLoaderIter(DataIter):
    """Iterates over a DataLoader of (data, label) pairs. A short batch is padded with zeros."""

    def __init__(
        self,
        loader: Iterable[Any],
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: Any = "float32",
    ) -> None:
        first = next(iter(loader), None)
        if first is None:
            raise MXValueError("the loader has no batches")
        data, label = first
        super().__init__(len(data))
        self.dtype, self._loader = dtype, loader
        self.provide_data = [DataDesc(data_name, data.shape, dtype)]
        self.provide_label = [DataDesc(label_name, label.shape, dtype)]
        self.reset()

    def reset(self) -> None:
        self._batches = iter(self._loader)

    def iter_next(self) -> bool:
        self._batch: Any = next(self._batches, None)
        return self._batch is not None

    def _padded(self, x: nd.NDArray) -> list[nd.NDArray]:
        whole = nd.zeros((self.batch_size, *x.shape[1:]), x.context, self.dtype)
        whole[: len(x)] = x
        return [whole]

    def getdata(self) -> list[nd.NDArray]:
        return self._padded(self._batch[0])

    def getlabel(self) -> list[nd.NDArray]:
        return self._padded(self._batch[1])

    def getpad(self) -> int:
        return self.batch_size - len(self._batch[0])
