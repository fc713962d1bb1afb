"""mxlite: a small, fast replacement for Apache MXNet 1.x."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from . import autograd, base, context, ndarray, symbol
from .attribute import AttrScope
from .base import MXNetError
from .context import Context, cpu, cpu_pinned, current_context, gpu

__version__ = "0.1.0"

_SHORT_NAMES = {
    "img": "image",
    "init": "initializer",
    "kv": "kvstore",
    "mod": "module",
    "mon": "monitor",
    "nd": "ndarray",
    "rnd": "random",
    "sym": "symbol",
    "viz": "visualization",
}


def __getattr__(name: str) -> Any:
    """Submodules load on first use, which keeps `import mxlite` quick."""
    path = f"{__name__}.{_SHORT_NAMES.get(name, name)}"
    if not name.isidentifier() or find_spec(path) is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = module = import_module(path)
    return module
