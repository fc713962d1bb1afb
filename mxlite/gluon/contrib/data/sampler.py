"""A sampler that lays one long sequence out as a batch of streams."""

from __future__ import annotations

from collections.abc import Iterator

from ....base import MXAssertionError
from ...data.sampler import Sampler


class IntervalSampler(Sampler):
    """Every `interval`-th index below `length`; with `rollover`, then again from 1, 2 and so on."""

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        if not 0 < interval <= length:
            raise MXAssertionError(
                f"interval must be from 1 to the length {length}, not {interval}"
            )
        self._runs = [
            range(first, length, interval) for first in range(interval if rollover else 1)
        ]

    def __iter__(self) -> Iterator[int]:
        return (index for run in self._runs for index in run)

    def __len__(self) -> int:
        return sum(map(len, self._runs))
