"""mxlite: a small, fast replacement for Apache MXNet 1.x."""

import os as _os
from typing import Any

from . import _launcher, autograd, base, context, ndarray, operator, symbol
from ._submodules import install_as_mxnet, list_submodules, load_submodule
from .attribute import AttrScope
from .base import MXNetError
from .context import Context, cpu, cpu_pinned, current_context, gpu
from .util import (
    is_np_array,
    is_np_shape,
    np_array,
    np_shape,
    set_np_shape,
    use_np,
    use_np_array,
    use_np_shape,
)

__version__ = "0.1.0"

ndarray.Custom = ndarray.op.Custom = operator.Custom
_launcher.watch_start()
# Programs count on these from `import *`; the two modules load before the classes exist.
vars(autograd).update(NDArray=ndarray.NDArray, Symbol=symbol.Symbol)
vars(operator).update(NDArray=ndarray.NDArray)

_SHORT_NAMES = {
    "img": "image",
    "init": "initializer",
    "kv": "kvstore",
    "mod": "module",
    "mon": "monitor",
    "nd": "ndarray",
    "np": "numpy",
    "npx": "numpy_extension",
    "rnd": "random",
    "sym": "symbol",
    "viz": "visualization",
}


def __getattr__(name: str) -> Any:
    """Submodules load on first use, which keeps `import mxlite` quick."""
    globals()[name] = module = load_submodule(__name__, _SHORT_NAMES.get(name, name))
    return module


if _os.environ.get("MXNET_PROFILER_AUTOSTART") == "1":
    from . import profiler


def __dir__() -> list[str]:
    modules = list_submodules(__path__)
    short_names = [short for short, name in _SHORT_NAMES.items() if name in modules]
    return sorted({*globals(), *modules, *short_names})
