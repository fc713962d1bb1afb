"""Candidate sampling, written once for arrays and symbols."""

from __future__ import annotations

import math
from typing import Any


def rand_zipfian(
    F: Any, true_classes: Any, num_sampled: int, range_max: int, **placement: Any
) -> tuple[Any, Any, Any]:
    """Class k has the probability log((k + 2) / (k + 1)) / log(range_max + 1)."""
    log_range = math.log(range_max + 1)
    draws = F.random.uniform(0, log_range, shape=(num_sampled,), dtype="float64", **placement)
    samples = F.cast(F.clip(F.expm1(draws), 0, range_max - 1), dtype="int64")

    def expected_count(classes: Any) -> Any:
        return F.log1p(1 / (F.cast(classes, dtype="float64") + 1)) * (num_sampled / log_range)

    return samples, expected_count(true_classes), expected_count(samples)
