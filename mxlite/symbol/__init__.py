"""Graphs, and every operator as a function of them."""

from typing import TYPE_CHECKING, Any

from .._cached_op import CachedOp
from . import _internal, arithmetic, contrib, creation, image, linalg, op, random, sparse, symbol
from .arithmetic import *
from .creation import *
from .function import Custom, add_functions, invoke
from .sections import split_v2
from .serialization import load, load_json
from .symbol import Group, Symbol, Variable, var

add_functions(globals(), "")

# Programs also import these from the submodule in which MXNet defines them.
for _name in *arithmetic.__all__, *creation.__all__, "load", "load_json", "split_v2":
    setattr(symbol, _name, globals()[_name])

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
