"""Checks of samplers. A generator takes a count and returns that many draws as a NumPy array."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

__all__ = [
    *("chi_square_check", "gen_buckets_probs_with_ppf", "mean_check", "var_check"),
    "verify_generator",
]

Generator = Callable[[int], Any]


def gen_buckets_probs_with_ppf(
    ppf: Callable[[float], float], nbuckets: int
) -> tuple[list[tuple[float, float]], list[float]]:
    """Equally likely intervals, from the quantile function, and their probabilities."""
    edges = [ppf(i / nbuckets) for i in range(nbuckets + 1)]
    return list(pairwise(edges)), [1 / nbuckets] * nbuckets


def mean_check(generator: Generator, mu: float, sigma: float, nsamples: int = 1000000) -> bool:
    """Whether the sample mean is within three standard errors of `mu`."""
    mean = np.asarray(generator(nsamples), np.float64).mean()
    return bool(abs(mean - mu) < 3 * sigma / math.sqrt(nsamples))


def var_check(generator: Generator, sigma: float, nsamples: int = 1000000) -> bool:
    """The same for the variance, with the standard error that normal draws have."""
    variance = np.asarray(generator(nsamples), np.float64).var(ddof=1)
    return bool(abs(variance - sigma**2) < 3 * sigma**2 * math.sqrt(2 / (nsamples - 1)))


def _chi_square_tail(statistic: float, degrees: int) -> float:
    """The regularized upper incomplete gamma function, a finite sum at whole and half orders."""
    if not 0 < statistic < math.inf:
        return float(statistic == 0)
    x, start = statistic / 2, degrees % 2 / 2
    orders = (start + i for i in range(degrees // 2))
    tail = math.erfc(math.sqrt(x)) if start else 0
    return tail + sum(math.exp(a * math.log(x) - x - math.lgamma(a + 1)) for a in orders)


def chi_square_check(
    generator: Generator, buckets: Sequence[Any], probs: Sequence[float], nsamples: int = 1000000
) -> tuple[float, np.ndarray, np.ndarray]:
    """Pearson's test: the p-value, and the observed and the expected count of each bucket.

    A bucket is a value, or an interval (low, high) that holds its lower end.
    """
    draws = np.sort(np.asarray(generator(nsamples), np.float64), axis=None)
    bounds = np.asarray(buckets, np.float64)
    if bounds.ndim == 1:
        observed = draws.searchsorted(bounds, "right") - draws.searchsorted(bounds)
    else:
        observed = np.diff(draws.searchsorted(bounds)).ravel()
    expected = nsamples * np.asarray(probs, np.float64)
    is_possible = expected > 0
    statistic = ((observed - expected)[is_possible] ** 2 / expected[is_possible]).sum()
    if observed[~is_possible].any():
        statistic = math.inf
    return _chi_square_tail(float(statistic), int(is_possible.sum()) - 1), observed, expected


def verify_generator(
    generator: Generator,
    buckets: Sequence[Any],
    probs: Sequence[float],
    nsamples: int = 1000000,
    nrepeat: int = 5,
    success_rate: float = 0.2,
    alpha: float = 0.05,
) -> list[float]:
    """Assert that the share `success_rate` of the p-values exceeds `alpha`, and return them."""
    runs = [chi_square_check(generator, buckets, probs, nsamples) for _ in range(nrepeat)]
    p_values = [p for p, _, _ in runs]
    if sum(p > alpha for p in p_values) < success_rate * nrepeat:
        _, observed, expected = runs[-1]
        raise AssertionError(
            f"the draws do not fit: the p-values are {p_values}, and the last run had the counts "
            f"{observed} where {expected} were expected"
        )
    return p_values
