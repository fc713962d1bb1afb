"""Seeding, and the samplers of nd.random."""

from __future__ import annotations

from ctypes import c_uint64
from typing import Any

from ._library import check, lib
from .base import MXValueError, integer_types
from .context import Context, cpu
from .ndarray.random import (
    exponential,
    gamma,
    generalized_negative_binomial,
    multinomial,
    negative_binomial,
    normal,
    poisson,
    randint,
    randn,
    shuffle,
    uniform,
)

__all__ = [
    "exponential",
    "gamma",
    "generalized_negative_binomial",
    "multinomial",
    "negative_binomial",
    "normal",
    "poisson",
    "randint",
    "randn",
    "seed",
    "shuffle",
    "uniform",
]


def seed(seed_state: int, ctx: Any = "all") -> None:
    """Make the random numbers that follow repeatable, whatever the number of threads.

    All CPU contexts share one generator. Those of Python and NumPy are left alone.
    """
    if not isinstance(seed_state, integer_types):
        raise MXValueError(f"the seed must be an integer, not {seed_state!r}")
    device = cpu() if ctx == "all" else Context(ctx)
    check(lib.mxl_random_seed(c_uint64(int(seed_state)), device.device_typeid, device.device_id))
