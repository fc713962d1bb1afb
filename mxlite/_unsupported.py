"""Stand-ins for the parts of MXNet that mxlite lacks.

They can be imported, named and subclassed, so that the rest of a program runs. Calling one raises.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from .base import UnsupportedError

NUMPY = "the NumPy-like interface of mx.np and mx.npx"
SPARSE = "sparse storage"
QUANTIZATION = "quantization"
GPU = "computing on a GPU"
_EXTENSIONS = "loading native extensions"

_MODULES = {
    "contrib.amp": "automatic mixed precision",
    "contrib.onnx": "ONNX",
    "contrib.quantization": QUANTIZATION,
    "contrib.svrg_optimization": "SVRG optimization",
    "contrib.tensorboard": "logging to TensorBoard",
    "kvstore.kvstore_server": "running a parameter server",
    "library": _EXTENSIONS,
    "ndarray.numpy": NUMPY,
    "ndarray.numpy_extension": NUMPY,
    "notebook": "live plotting in notebooks",
    "numpy": NUMPY,
    "numpy_dispatch_protocol": NUMPY,
    "numpy_extension": NUMPY,
    "numpy_op_signature": NUMPY,
    "onnx": "ONNX",
    "rtc": GPU,
    "symbol.numpy": NUMPY,
    "symbol.numpy_extension": NUMPY,
    "torch": "calling Lua Torch",
    "tvmop": _EXTENSIONS,
}

# The names in those modules that do work, by the module that they come from.
_WORKING = {
    "mxlite.numpy": {
        "numpy": "bool_ dtype e float16 float32 float64 inf int8 int32 int64 nan newaxis pi uint8"
    },
    "mxlite.numpy_extension": {
        "mxlite.context": "Context cpu cpu_pinned current_context gpu num_gpus",
        "mxlite.ndarray": "waitall",
        "mxlite.util": "is_np_array is_np_shape reset_np set_np use_np use_np_array use_np_shape",
    },
}

_CONTRIB_OPERATORS = {
    GPU: "count_sketch fft ifft",
    SPARSE: "SparseEmbedding dgl_adjacency dgl_csr_neighbor_non_uniform_sample "
    "dgl_csr_neighbor_uniform_sample dgl_graph_compact dgl_subgraph edge_id getnnz",
    QUANTIZATION: "calibrate_entropy dequantize quantize quantize_asym quantize_v2 quantized_act "
    "quantized_batch_norm quantized_concat quantized_conv quantized_elemwise_add "
    "quantized_elemwise_mul quantized_embedding quantized_flatten quantized_fully_connected "
    "quantized_pooling quantized_rnn requantize",
}


def refusal(name: str, feature: str) -> Callable[..., NoReturn]:
    """A function that raises."""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise UnsupportedError(f"{name} cannot be used: {feature} is not supported")

    return refuse


def _member(owner: str, feature: str, name: str) -> Any:
    if name == "_amp_initialized":  # how programs learn that mixed precision is off
        return False
    # Tools probe for private names, and for pytest's hooks, to find out what an object is.
    if name.startswith(("_", "pytest")):
        raise AttributeError(f"{owner} has no attribute {name!r}")
    return stand_in(f"{owner}.{name}", feature)


class _StandIn(type):
    _path: str
    _feature: str

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        refusal(cls._path, cls._feature)()

    def __getattr__(cls, name: str) -> Any:
        return _member(cls._path, cls._feature, name)


@cache
def stand_in(path: str, feature: str) -> Any:
    """It may stand for a function, a class with no instances, or a module."""
    return _StandIn(path.rpartition(".")[2], (), {"_path": path, "_feature": feature})


def contrib_operators() -> dict[str, Any]:
    return {
        name: refusal(f"contrib.{name}", feature)
        for feature, names in _CONTRIB_OPERATORS.items()
        for name in names.split()
    }


class _Finder:
    """Imports the modules in the table, and all below them."""

    @staticmethod
    def _feature(name: str) -> str | None:
        found = (x for path, x in _MODULES.items() if f"{name}.".startswith(f"mxlite.{path}."))
        return next(found, None)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        loader: Any = self
        return self._feature(name) and ModuleSpec(name, loader, is_package=True)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path, feature = module.__name__, self._feature(module.__name__) or ""
        vars(module)["__getattr__"] = partial(_member, "mx" + path.removeprefix("mxlite"), feature)
        for source, names in _WORKING.get(path, {}).items():
            vars(module).update({x: getattr(import_module(source), x) for x in names.split()})


sys.meta_path.append(_Finder())  # the last, so that it delays no other import
