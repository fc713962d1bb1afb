"""Iterators that yield batches, as Module takes them."""

from . import io
from .io import DataBatch, DataDesc, DataIter, NDArrayIter, PrefetchingIter, ResizeIter
