"""The inputs and outputs of a block, taken apart and put together again.

A format is 0 for a single value, -1 for None, n for a symbol with n outputs, or a list of formats.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import Any

from .._nesting import SEQUENCES
from ..base import MXValueError
from ..ndarray import NDArray
from ..symbol import Symbol


def signature(value: Any) -> Any:
    """A key for the nesting, with the device of each array and the type of anything else."""
    if not isinstance(value, SEQUENCES):
        return type(value)
    key = []
    for item in value:
        key.append(item._device if isinstance(item, NDArray) else signature(item))
    return tuple(key)


def flatten(args: Any, inout_str: str) -> tuple[list[Any], Any]:
    """The leaves and their format. `inout_str` says in an error what they are."""
    if isinstance(args, SEQUENCES):
        parts = [flatten(item, inout_str) for item in args]
        return [leaf for part, _ in parts for leaf in part], [fmt for _, fmt in parts]
    if args is None:
        return [None], -1
    if not isinstance(args, (NDArray, Symbol)):
        raise MXValueError(
            f"the {inout_str} of a hybridized block must be arrays, symbols or None, or nested "
            f"lists of them, not {type(args).__name__}"
        )
    return [args], args._num_outputs if isinstance(args, Symbol) and args._num_outputs > 1 else 0


def regroup(args: Iterable[Any], fmt: Any) -> Any:
    """The reverse of `flatten`."""
    remaining = iter(args)
    if isinstance(fmt, list):
        return [regroup(remaining, part) for part in fmt]
    return list(islice(remaining, fmt)) if fmt > 0 else next(remaining)


def regroup_outputs(outputs: Iterable[Any], fmt: Any) -> Any:
    """As `regroup`, for the outputs of a graph, which has none for a None."""
    remaining = iter(outputs)
    if isinstance(fmt, list):
        return [next(remaining) if part == 0 else regroup_outputs(remaining, part) for part in fmt]
    return None if fmt == -1 else regroup(remaining, fmt)
