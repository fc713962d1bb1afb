"""Datasets, samplers and the loader that makes batches of them."""

from . import dataset, sampler
from .dataset import ArrayDataset, Dataset, SimpleDataset
from .sampler import BatchSampler, FilterSampler, RandomSampler, Sampler, SequentialSampler
