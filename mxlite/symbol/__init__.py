"""Graphs, and every operator as a function of them."""

from typing import TYPE_CHECKING, Any

from .._cached_op import CachedOp
from .._unsupported import NUMPY, stand_in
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

# `import *` leaves out the stand-ins, since `np` would replace a program's NumPy.
vars().update(__all__=[name for name in vars() if name[0] != "_"])
np = numpy = stand_in("mx.sym.np", NUMPY)
npx = numpy_extension = stand_in("mx.sym.npx", NUMPY)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
