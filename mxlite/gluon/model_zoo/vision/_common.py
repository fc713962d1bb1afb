"""What the networks have in common.

Layers are numbered as they are made, so the order of construction decides the parameters' names.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ....base import MXAssertionError
from ....context import cpu
from ... import nn
from ...contrib.nn import HybridConcurrent
from ..model_store import get_model_file

_Network = TypeVar("_Network", bound="Classifier")


class Classifier(nn.HybridBlock):
    """A network made of `features`, and the `output` that turns them into scores."""

    features: Any
    output: Any

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.output(self.features(x))


def chain(*layers: nn.HybridBlock) -> nn.HybridSequential:
    sequence = nn.HybridSequential(prefix="")
    sequence.add(*layers)
    return sequence


def branches(*layers: nn.HybridBlock, prefix: str = "") -> HybridConcurrent:
    """Their outputs, side by side as channels."""
    fork = HybridConcurrent(axis=1, prefix=prefix)
    fork.add(*layers)
    return fork


def relu() -> nn.Activation:
    return nn.Activation("relu")


def look_up(table: Mapping[Any, Any], key: Any, what: str) -> Any:
    if key not in table:
        raise MXAssertionError(f"{what} must be one of {', '.join(map(str, table))}, not {key!r}")
    return table[key]


def finish(net: _Network, name: str, pretrained: bool, ctx: Any, root: Any) -> _Network:
    if pretrained:
        net.load_parameters(get_model_file(name, root), ctx or cpu())
    return net


def variant(name: str, getter: Callable[..., Any], *args: Any, **fixed: Any) -> Callable[..., Any]:
    """A function that makes one member of a family."""

    def make(**kwargs: Any) -> Any:
        return getter(*args, **kwargs | fixed)

    make.__name__ = make.__qualname__ = name
    make.__module__ = getter.__module__
    make.__doc__ = f"Calls {getter.__name__} with {', '.join(map(repr, args))} and these keywords."
    return make
