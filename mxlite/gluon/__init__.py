"""Gluon: networks as Python objects, which `hybridize` turns into graphs."""

from importlib import import_module
from typing import Any

from . import block, parameter, utils
from .block import Block, HybridBlock, SymbolBlock
from .parameter import (
    Constant,
    DeferredInitializationError,
    Parameter,
    ParameterDict,
    tensor_types,
)

_SUBMODULES = ("contrib", "data", "loss", "model_zoo", "nn", "rnn", "trainer")

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "Trainer",
    "tensor_types",
    "utils",
    *_SUBMODULES,
]


def __getattr__(name: str) -> Any:
    """The larger parts load on first use."""
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name == "Trainer":
        return import_module(f"{__name__}.trainer").Trainer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
