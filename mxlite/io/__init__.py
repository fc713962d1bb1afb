"""Iterators that yield batches, as Module takes them."""

from . import io, utils
from .files import CSVIter, LibSVMIter, MNISTIter, MXDataIter
from .image_records import (
    ImageDetRecordIter,
    ImageRecordInt8Iter,
    ImageRecordIter,
    ImageRecordUInt8Iter,
)
from .io import DataBatch, DataDesc, DataIter, NDArrayIter, PrefetchingIter, ResizeIter
from .utils import _getdata_by_idx, _has_instance, _init_data

ImageRecordIter_v1, ImageRecordUInt8Iter_v1 = ImageRecordIter, ImageRecordUInt8Iter

# Programs also import the iterators over files from the submodule in which MXNet defines them.
vars(io).update({name: x for name, x in globals().items() if "Iter" in name})
