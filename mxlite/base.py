"""The exceptions, and the groups of types that programs test against."""

import ctypes
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

string_types = (str,)
integer_types = (int, np.integer)
numeric_types = (float, int, np.generic)
mx_real_t = np.float32
_Null = None  # stands for an argument that is not given


class MXNetError(RuntimeError):
    """The base of the errors that mxlite raises."""


class MXValueError(MXNetError, ValueError):
    """A shape, an attribute or another value breaks a rule."""


class MXAssertionError(MXValueError, AssertionError):
    """A rule that MXNet checks with `assert`, so that programs catch it as an AssertionError."""


class MXTypeError(MXNetError, TypeError):
    """An argument has the wrong type, or an array the wrong dtype."""


class MXIndexError(MXNetError, IndexError):
    """An index is out of range."""


class MXMemoryError(MXNetError, MemoryError):
    """An array is too large for the memory."""


class MXFileNotFoundError(FileNotFoundError, MXNetError):
    """There is no file to load arrays or a graph from."""


class UnsupportedError(MXNetError, NotImplementedError):
    """The program uses a part of MXNet that mxlite does not have."""


NotSupportedForSparseNDArray = UnsupportedError


class NotImplementedForSymbol(MXTypeError):
    """The operation needs values, which an NDArray has and a Symbol does not."""

    def __init__(self, function: Any, alias: str | None = None, *args: Any) -> None:
        super().__init__(getattr(function, "__name__", function), alias)

    def __str__(self) -> str:
        return f"{self.args[1] or self.args[0]} works on an NDArray, but not on a Symbol"


def py_str(text: str | bytes) -> str:
    return text if isinstance(text, str) else text.decode()


def _as_list(items: Any) -> Any:
    return items if isinstance(items, (list, tuple)) else [items]


def data_dir() -> str:
    """Where models and data sets are kept: $MXNET_HOME, or ~/.mxnet."""
    return os.environ.get("MXNET_HOME") or data_dir_default()


def data_dir_default() -> str:
    return os.path.join(os.path.expanduser("~"), ".mxnet")


# ---- Modules that call MXNet's C interface can be imported, and raise when they call it. ----

mx_int, mx_uint, mx_float = ctypes.c_int, ctypes.c_uint, ctypes.c_float
NDArrayHandle = SymbolHandle = ExecutorHandle = ctypes.c_void_p


class _AbsentLibrary:
    def __getattr__(self, name: str) -> Any:
        if not name.startswith(("MX", "NN")):
            raise AttributeError(name)
        raise UnsupportedError(f"MXNet's C interface is not supported, and so neither is {name}")


_LIB = _AbsentLibrary()


def check_call(ret: int) -> None:
    if ret:
        raise MXNetError(f"a C function failed with the status {ret}")


def c_str(string: str) -> ctypes.c_char_p:
    return ctypes.c_char_p(string.encode())


def c_array(ctype: Any, values: Sequence[Any]) -> Any:
    return (ctype * len(values))(*values)


def c_handle_array(objs: Sequence[Any]) -> Any:
    return c_array(ctypes.c_void_p, [x.handle for x in objs])


def c_str_array(strings: Sequence[str]) -> Any:
    return c_array(ctypes.c_char_p, [string.encode() for string in strings])
