"""Arrays, and every operator as a function of them."""

from typing import TYPE_CHECKING, Any

from .. import _frontend
from .._cached_op import CachedOp
from .._unsupported import NUMPY, stand_in
from . import (
    _internal,
    arithmetic,
    arrangement,
    contrib,
    creation,
    dlpack,
    image,
    linalg,
    ndarray,
    op,
    random,
    sparse,
    utils,
)
from .arithmetic import *
from .arrangement import *
from .creation import *
from .dlpack import *
from .function import add_functions
from .ndarray import _DTYPE_MX_TO_NP, _DTYPE_NP_TO_MX, _GRAD_REQ_MAP, NDArray, waitall
from .utils import load, load_frombuffer, save

imdecode = stand_in("mx.nd.imdecode", "this forerunner of mx.image.imdecode")
invoke = _frontend.ndarray.invoke
add_functions(globals(), "")

# Programs also import these from the submodules in which MXNet defines them.
for _module in arithmetic, arrangement, creation, dlpack:
    vars(ndarray).update({name: getattr(_module, name) for name in _module.__all__})
vars(utils).update({name: getattr(creation, name) for name in ("array", "empty", "zeros")})

# `import *` leaves out the stand-ins, since `np` would replace a program's NumPy.
vars().update(__all__=["Custom", *[name for name in vars() if name[0] != "_"]])
np = numpy = stand_in("mx.nd.np", NUMPY)
npx = numpy_extension = stand_in("mx.nd.npx", NUMPY)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
