"""Containers, and the layers that are neither convolutions nor activations."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import Any

from ... import ndarray, symbol
from ...base import MXAssertionError, MXValueError, UnsupportedError
from ..block import Block, HybridBlock
from ._normalization import BatchNorm, BatchNormReLU, GroupNorm, InstanceNorm, LayerNorm
from .activations import Activation as Activation
from .activations import optional_activation

__all__ = [
    "BatchNorm",
    "BatchNormReLU",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "GroupNorm",
    "HybridLambda",
    "HybridSequential",
    "InstanceNorm",
    "Lambda",
    "LayerNorm",
    "Sequential",
]


class _Container(Block):
    """A block whose children are a list."""

    def add(self, *blocks: Block) -> None:
        for block in blocks:
            self.register_child(block)

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._children.values()))

    def __getitem__(self, key: int | slice) -> Any:
        """A child, or for a slice a container that shares those children."""
        chosen = list(self._children.values())[key]
        if not isinstance(key, slice):
            return chosen
        part = self._empty_like()
        part.add(*chosen)
        return part

    def _empty_like(self) -> _Container:
        return type(self)(prefix=self._prefix)

    def __repr__(self) -> str:
        return self._list_blocks(self._children)


class Sequential(_Container):
    """Runs its children one after another."""

    def forward(self, x: Any) -> Any:
        for block in self._children.values():
            x = block(x)
        return x

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        if self._children and all(isinstance(x, HybridBlock) for x in self._children.values()):
            message = (
                f"all children of {self.prefix!r} are hybrid; HybridSequential would be faster"
            )
            warnings.warn(message, stacklevel=2)
        super().hybridize(active, **kwargs)


class HybridSequential(_Container, HybridBlock):
    """Runs its children one after another, and can become a single graph."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        for block in self._children.values():
            x = block(x)
        return x


class Dense(HybridBlock):
    """activation(x @ weight.T + bias).

    With `flatten` it reads all axes but the first as one; otherwise it works on the last axis.
    """

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._in_units, self._flatten = units, in_units, flatten
        self.weight = self._lazy_param("weight", (units, in_units), weight_initializer, dtype=dtype)
        self.bias = (
            self._lazy_param("bias", (units,), bias_initializer, dtype=dtype) if use_bias else None
        )
        with self.name_scope():
            self.act = optional_activation(activation)

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        units, flatten = self._units, self._flatten
        if bias is None:
            y = F.FullyConnected(
                x, weight, num_hidden=units, no_bias=True, flatten=flatten, name="fwd"
            )
        else:
            y = F.FullyConnected(x, weight, bias, num_hidden=units, flatten=flatten, name="fwd")
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        units, in_units = self.weight.shape
        return f"{type(self).__name__}({in_units or None} -> {units}, {self.act or 'linear'})"


class Dropout(HybridBlock):
    """In training, zeroes a share `rate` of the elements, with one mask all along `axes`."""

    def __init__(self, rate: float, axes: tuple[int, ...] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = rate, axes

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        if self._rate == 0:
            return F.identity(x)
        return F.Dropout(x, p=self._rate, axes=self._axes, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"


class Embedding(HybridBlock):
    """Looks up a row of `output_dim` numbers for each index below `input_dim`."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        sparse_grad: bool = False,
        **kwargs: Any,
    ) -> None:
        if sparse_grad:
            raise UnsupportedError("sparse gradients are not supported; pass sparse_grad=False")
        super().__init__(**kwargs)
        self._kwargs = {"input_dim": input_dim, "output_dim": output_dim, "dtype": dtype}
        shape = input_dim, output_dim
        self.weight = self._lazy_param("weight", shape, weight_initializer, dtype=dtype)

    def hybrid_forward(self, F: Any, x: Any, weight: Any) -> Any:
        self._kwargs["dtype"] = self.weight.dtype  # which casting and loading can change
        return F.Embedding(x, weight, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        sizes = "{input_dim} -> {output_dim}, {dtype}".format(**self._kwargs)
        return f"{type(self).__name__}({sizes})"


class Flatten(HybridBlock):
    """Joins all axes but the first."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Flatten(x)

    def __repr__(self) -> str:
        return type(self).__name__


class _Function(Block):
    """A block made from a function, or from the name of one in each of `_namespaces`."""

    _namespaces: tuple[Any, ...]

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        if isinstance(function, str):
            if not all(hasattr(namespace, function) for namespace in self._namespaces):
                raise MXAssertionError(f"there is no operator called {function!r}")
        elif not callable(function):
            raise MXValueError(f"a function or the name of one is needed, not {function!r}")
        self._function = function

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self._function, '__name__', self._function)})"


class Lambda(_Function):
    """Applies `function(*inputs)`, or the function of that name in `nd`."""

    _namespaces = (ndarray,)

    def forward(self, *args: Any) -> Any:
        if isinstance(self._function, str):
            return getattr(ndarray, self._function)(*args)
        return self._function(*args)


class HybridLambda(_Function, HybridBlock):
    """Applies `function(F, *inputs)`, or the operator of that name."""

    _namespaces = (ndarray, symbol)

    def hybrid_forward(self, F: Any, *args: Any) -> Any:
        if isinstance(self._function, str):
            return getattr(F, self._function)(*args)
        return self._function(F, *args)
