"""Graphs, and every operator as a function of them."""

from typing import TYPE_CHECKING, Any

from .._cached_op import CachedOp
from . import _internal, contrib, image, linalg, op, random, sparse
from .arithmetic import *
from .creation import *
from .function import Custom, add_functions, invoke
from .sections import split_v2
from .serialization import load, load_json
from .symbol import Group, Symbol, Variable, var

add_functions(globals(), "")

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
