"""Reads pickles of optimizer states, mxlite's or MXNet's, without running code from them.

A pickle may hold plain data, arrays, and instances of the Optimizer and LRScheduler subclasses that
the program has already imported. NumPy's own constructors are not called, as they can be made to
read any memory.
"""

from __future__ import annotations

import io
import pickle
import struct
import sys
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import lr_scheduler
from .. import ndarray as nd
from .. import optimizer as optimizers
from ..base import MXValueError
from ..ndarray.ndarray import _unpickle
from ..ndarray.utils import _FILE_MAGIC

_BASES = optimizers.Optimizer, lr_scheduler.LRScheduler


def load_states(data: bytes) -> Any:
    try:
        return _Unpickler(data).load()
    except MemoryError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = error if isinstance(error, pickle.UnpicklingError) else repr(error)
        raise MXValueError(f"the optimizer states cannot be loaded: {cause}") from error


class _Pending:
    """Stands for a value that can only be made once the pickle gives its state."""

    value = None

    def __init__(self, finish: Callable[[Any], Any]) -> None:
        self.finish = finish


class _Memo(dict[int, Any]):
    def __getitem__(self, key: int) -> Any:
        item = super().__getitem__(key)
        return item.value if isinstance(item, _Pending) else item


def _bytes(source: Any = b"", encoding: str = "") -> bytes:
    """Python 2 and the oldest protocols spell bytes as Latin-1 text."""
    return source.encode("latin-1") if isinstance(source, str) else bytes(memoryview(source))


def _dtype(code: str, *flags: Any) -> _Pending:
    dtype = np.dtype(code)
    if dtype.kind not in "biuf":
        raise pickle.UnpicklingError(f"they hold the dtype {dtype}")
    return _Pending(lambda state: dtype.newbyteorder(state[1]))


def _numpy_array(state: Any) -> np.ndarray:
    _, shape, dtype, is_fortran, data = state
    values = np.frombuffer(_bytes(data), dtype)
    return values.reshape(shape, order="F" if is_fortran else "C").copy()


def _mxnet_array(state: Any) -> Any:
    """MXNet pickles an array as it lies in a file of arrays."""
    header, no_names = struct.pack("<QQQ", _FILE_MAGIC, 0, 1), struct.pack("<Q", 0)
    return nd.load_frombuffer(header + state["handle"] + no_names)[0]


# By top-level package and name, since the modules in between have changed over the versions.
_SUBSTITUTES: dict[tuple[str, str], Any] = {
    ("builtins", "bytearray"): _bytes,
    ("builtins", "object"): None,
    ("builtins", "set"): set,
    ("_codecs", "encode"): _bytes,
    ("collections", "OrderedDict"): OrderedDict,
    ("copyreg", "_reconstructor"): lambda cls, base, state: object.__new__(cls),
    ("numpy", "dtype"): _dtype,
    ("numpy", "ndarray"): None,
    ("numpy", "scalar"): lambda dtype, data: np.frombuffer(_bytes(data), dtype)[0],
    ("numpy", "_reconstruct"): lambda *unused: _Pending(_numpy_array),
    ("mxnet", "NDArray"): lambda handle: _Pending(_mxnet_array),
    ("mxlite", "_unpickle"): _unpickle,
}
_PYTHON_2_NAMES = {"__builtin__": "builtins", "copy_reg": "copyreg"}
_STANDARD: Any = pickle._Unpickler.dispatch  # what each opcode does


# Only the unpickler written in Python lets a subclass decide how objects are built.
class _Unpickler(pickle._Unpickler):
    stack: list[Any]

    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data), encoding="latin-1")
        self.memo = _Memo()

    def find_class(self, module: str, name: str) -> Any:
        package = _PYTHON_2_NAMES.get(module, module.partition(".")[0])
        if (package, name) in _SUBSTITUTES:
            return _SUBSTITUTES[package, name]
        homes = [sys.modules.get(module)]
        if package == "mxnet":
            homes = [optimizers, optimizers.contrib, lr_scheduler]
        for home in homes:
            found: Any = home
            for part in name.split("."):
                found = getattr(found, "__dict__", {}).get(part)
            if isinstance(found, type) and issubclass(found, _BASES):
                return found
        raise pickle.UnpicklingError(
            f"they refer to {module}.{name}, which is not an Optimizer or LRScheduler class that "
            f"has been imported"
        )

    def _build(self) -> None:
        target = self.stack[-2]
        if isinstance(target, _Pending):
            target.value = target.finish(self.stack.pop())
            self.stack[-1] = target.value
        elif isinstance(target, _BASES):
            _STANDARD[pickle.BUILD[0]](self)
        else:
            raise pickle.UnpicklingError(f"they set the attributes of a {type(target).__name__}")

    dispatch = _STANDARD | {pickle.BUILD[0]: _build}
