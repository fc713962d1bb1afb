"""How a batch is divided among contexts."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

from ._unsupported import stand_in
from .base import MXValueError

_FEATURE = "this forerunner of Module"
DataParallelExecutorGroup = stand_in("executor_manager.DataParallelExecutorGroup", _FEATURE)
DataParallelExecutorManager = stand_in("executor_manager.DataParallelExecutorManager", _FEATURE)


def _split_input_slice(batch_size: int, work_load_list: Sequence[float]) -> list[slice]:
    """A slice for each context, in proportion to its load. The last takes what is left."""
    shares = [round(load * batch_size / sum(work_load_list)) for load in work_load_list[:-1]]
    slices = [slice(*ends) for ends in pairwise([0, *accumulate(shares), batch_size])]
    if any(part.start >= part.stop for part in slices):
        raise MXValueError(
            f"a batch of {batch_size} cannot be split into the loads {work_load_list}"
        )
    return slices
