"""Helpers for training loops."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any
from weakref import ref

import numpy as np

from .. import ndarray as nd
from .._download import _get_repo_file_url, _get_repo_url, check_sha1, download, replace_file
from ..base import MXAssertionError, MXValueError
from ..context import Context
from ..ndarray import NDArray

__all__ = [
    "HookHandle",
    "_get_repo_file_url",
    "_get_repo_url",
    "check_sha1",
    "clip_global_norm",
    "download",
    "replace_file",
    "shape_is_known",
    "split_and_load",
    "split_data",
]


def split_data(
    data: NDArray, num_slice: int, batch_axis: int = 0, even_split: bool = True
) -> list[NDArray]:
    """Cut along an axis. Without `even_split`, the first slices may be longer by one."""
    length = data.shape[batch_axis]
    if not 0 < num_slice <= length:
        raise MXValueError(f"an axis of length {length} cannot be cut into {num_slice} slices")
    share, rest = divmod(length, num_slice)
    if rest and even_split:
        raise MXValueError(
            f"an axis of length {length} cannot be cut into {num_slice} equal slices; use a "
            f"multiple of {num_slice} as the batch size, or pass even_split=False"
        )
    cuts = [i * share + min(i, rest) for i in range(num_slice + 1)]
    return [nd.slice_axis(data, axis=batch_axis, begin=a, end=b) for a, b in pairwise(cuts)]


def split_and_load(
    data: Any, ctx_list: Sequence[Context], batch_axis: int = 0, even_split: bool = True
) -> list[NDArray]:
    """Cut a batch as `split_data` does, and put one slice in each context."""
    if not isinstance(data, NDArray):
        data = nd.array(data, ctx=ctx_list[0])
    count = len(ctx_list)
    slices = [data] if count == 1 else split_data(data, count, batch_axis, even_split)
    return [x.as_in_context(ctx) for x, ctx in zip(slices, ctx_list, strict=True)]


def clip_global_norm(
    arrays: Sequence[NDArray], max_norm: float, check_isfinite: bool = True
) -> Any:
    """Scale the arrays in place so that their joint 2-norm is at most `max_norm`.

    Returns the norm that they had: a number, or without `check_isfinite` an array.
    """
    if not arrays:
        raise MXAssertionError("clip_global_norm needs at least one array")
    widened = (x.astype(np.float32) if x.dtype == np.float16 else x for x in arrays)
    norm = math.hypot(*[nd.norm(x).asscalar() for x in widened])
    if check_isfinite and not math.isfinite(norm):
        warnings.warn(f"the norm is {norm}, so the clipped values mean nothing", stacklevel=2)
    scale = max_norm / (norm + 1e-8)
    if scale < 1:
        for x in arrays:
            x *= scale
    return np.float32(norm) if check_isfinite else nd.array([norm], arrays[0].context)


def shape_is_known(shape: Sequence[int] | None) -> bool:
    return bool(shape and min(shape) > 0)


def _indent(text: str, spaces: int) -> str:
    """Indent all lines but the first."""
    return text.replace("\n", "\n" + " " * spaces)


def _brief_print_list(items: Iterable[Any], limit: int = 7) -> str:
    quoted = [f"'{item}'" for item in items]
    if len(quoted) > limit:
        quoted[limit // 2 : -limit // 2] = ["..."]
    return ", ".join(quoted)


class Hooks(dict["HookHandle", Callable[..., Any]]):
    """The hooks of a block. Unlike a plain dict, it can be referred to weakly."""


class HookHandle:
    """Removes a hook on `detach`, or at the end of a `with` block."""

    def __init__(self) -> None:
        self._hooks: ref[Any] | None = None

    def attach(self, hooks_dict: Any, hook: Callable[..., Any]) -> None:
        if self._hooks is not None:
            raise MXAssertionError("a handle can be attached only once")
        self._hooks = ref(hooks_dict)
        hooks_dict[self] = hook

    def detach(self) -> None:
        hooks = self._hooks and self._hooks()
        if hooks:
            hooks.pop(self, None)

    def __getstate__(self) -> dict[str, Any]:
        return {"hooks": self._hooks and self._hooks()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._hooks = None if state["hooks"] is None else ref(state["hooks"])

    def __enter__(self) -> HookHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()
