"""Less common layers, cells and datasets."""

from importlib import import_module
from typing import Any

from . import cnn, nn, rnn


def __getattr__(name: str) -> Any:
    """The datasets load on first use."""
    if name == "data":
        return import_module(f"{__name__}.data")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
