"""Gives every rank the first weights of rank 0, as soon as there are any."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ndarray as nd
from ..base import MXAssertionError, MXValueError
from ..kvstore._copies import CopiesOnRanks, Weight
from .parameter import Parameter


class Watcher:
    """Shares a parameter when it gets its values. The parameter does not keep it alive."""

    def __init__(self, copies: CopiesOnRanks, index: int, param: Parameter) -> None:
        self._copies, self._index, self._param = copies, index, param
        self._is_waiting = True
        param._dependents.add(self)

    def forget_arrays(self) -> None:
        if self._is_waiting:
            self._is_waiting, param = False, self._param
            self._copies.share_values([Weight(self._index, param.name, param.list_data())])

    def clear(self) -> None:
        """A change of dtype alone gives it no values."""


def share_first_weights(
    copies: CopiesOnRanks, params: Sequence[tuple[int, Parameter]]
) -> list[Watcher]:
    """Share the values that there are, and return the watchers of the other parameters."""
    types = [p._data and (p._data[0].shape, p._data[0].dtype) for _, p in params]
    everywhere = copies.world.meet("starting a Trainer", note=types)
    if len(set(counts := [len(each) for each in everywhere])) > 1:
        raise MXValueError(f"the ranks have different parameters: their numbers are {counts}")
    for (_, param), first in zip(params, everywhere[0], strict=True):
        if first and not param._data:  # rank 0 alone has loaded it, or has called its block
            try:
                param._load_init(nd.zeros(first[0], dtype=first[1]), None, may_keep=True)
            except MXAssertionError as error:
                raise MXValueError(f"the ranks have different parameters: {error}") from None
    copies.share_values([Weight(i, p.name, p._data) for i, p in params if p._data])
    return [Watcher(copies, i, p) for i, p in params if not p._data]
