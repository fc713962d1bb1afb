"""Older spellings that programs still use."""

import sys
from typing import Any

from .._submodules import load_submodule
from ..ndarray import contrib as ndarray
from ..symbol import contrib as symbol
from . import autograd

nd, sym = ndarray, symbol
sys.modules.update({f"{__name__}.ndarray": ndarray, f"{__name__}.symbol": symbol})


def __getattr__(name: str) -> Any:
    return load_submodule(__name__, "quantization" if name == "quant" else name)
