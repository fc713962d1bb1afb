"""Less common layers, cells and datasets."""

from typing import Any

from ..._submodules import load_submodule
from . import cnn, nn, rnn


def __getattr__(name: str) -> Any:
    """The datasets and the estimator load on first use."""
    return load_submodule(__name__, name)
