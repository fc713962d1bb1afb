"""Arrays, and every operator as a function of them."""

from typing import TYPE_CHECKING, Any

from .. import _frontend
from .._cached_op import CachedOp
from . import _internal, contrib, image, linalg, op, random
from .creation import *
from .function import add_functions
from .ndarray import NDArray, waitall
from .utils import load, load_frombuffer, save

invoke = _frontend.ndarray.invoke
add_functions(globals(), "")

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
