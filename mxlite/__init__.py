"""mxlite: a small, fast replacement for Apache MXNet 1.x."""

import os as _os
from typing import Any

from . import _launcher, autograd, base, context, ndarray, operator, symbol
from ._submodules import install_as_mxnet, load_submodule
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
    globals()[name] = module = load_submodule(__name__, _SHORT_NAMES.get(name, name))
    return module


if _os.environ.get("MXNET_PROFILER_AUTOSTART") == "1":
    from . import profiler
