"""mxlite: a small, fast replacement for Apache MXNet 1.x."""

from . import attribute, autograd, base, context, contrib, executor, name, ndarray, runtime, symbol
from . import ndarray as nd
from . import symbol as sym
from .attribute import AttrScope
from .base import MXNetError
from .context import Context, cpu, cpu_pinned, current_context, gpu

__version__ = "0.1.0"
