"""Further samplers and datasets."""

from . import sampler, text
from .sampler import IntervalSampler
