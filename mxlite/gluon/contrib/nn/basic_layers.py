"""Parallel branches, pixel shuffles, and other layers that `gluon.nn` lacks."""

from __future__ import annotations

from typing import Any

from .... import ndarray
from ....base import UnsupportedError
from ...block import Block, HybridBlock
from ...nn import BatchNorm, HybridSequential, Sequential
from ...nn.conv_layers import Sizes, per_axis

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SparseEmbedding",
    "SyncBatchNorm",
]


class _Branches(Block):
    def __init__(self, axis: int = -1, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def _empty_like(self) -> Any:
        return type(self)(self.axis, self._prefix)

    def _join(self, F: Any, x: Any) -> Any:
        return F.concat(*[branch(x) for branch in self._children.values()], dim=self.axis)


class Concurrent(_Branches, Sequential):
    """Gives all its children the same input, and joins their outputs along `axis`."""

    def forward(self, x: Any) -> Any:
        return self._join(ndarray, x)


class HybridConcurrent(_Branches, HybridSequential):
    """Concurrent, for hybrid children."""

    hybrid_forward = _Branches._join


class Identity(HybridBlock):
    """Returns its input, as the shortcut in a HybridConcurrent does."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x


class SparseEmbedding(Block):
    """Not supported, as arrays are dense."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise UnsupportedError("sparse weights are not supported; use nn.Embedding")


class SyncBatchNorm(BatchNorm):
    """BatchNorm over the batches of `num_devices` devices together."""

    def __init__(
        self, in_channels: int = 0, num_devices: int | None = None, *args: Any, **kwargs: Any
    ) -> None:
        kwargs["in_channels"] = in_channels
        super().__init__(1, *args, **kwargs)
        del self._kwargs["axis"]
        self._kwargs |= {"ndev": num_devices or 1, "key": self.prefix}

    def hybrid_forward(
        self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
    ) -> Any:
        inputs = x, gamma, beta, running_mean, running_var
        return F.contrib.SyncBatchNorm(*inputs, name="fwd", **self._kwargs)


class _PixelShuffle(HybridBlock):
    _rank: int

    def __init__(self, factor: Sizes) -> None:
        super().__init__()
        self._factors = tuple(map(int, per_axis(factor, self._rank)))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        # One axis at a time, the last first: MXNet cannot transpose more than six axes.
        for axis, factor in reversed(list(enumerate(self._factors))):
            order = [0, 1, *range(3, 3 + self._rank)]
            order.insert(3 + axis, 2)
            x = F.transpose(F.reshape(x, shape=(0, -4, -1, factor, -2)), axes=tuple(order))
            x = F.reshape(x, shape=(0, 0, *[0] * axis, -3, -2))
        return x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors[0] if self._rank == 1 else self._factors})"


class PixelShuffle1D(_PixelShuffle):
    """Moves channels into space: (N, f * C, W) becomes (N, C, f * W)."""

    _rank = 1


class PixelShuffle2D(_PixelShuffle):
    """Moves channels into space: (N, f * g * C, H, W) becomes (N, C, f * H, g * W)."""

    _rank = 2


class PixelShuffle3D(_PixelShuffle):
    """As PixelShuffle2D, with three factors and three spatial axes."""

    _rank = 3
