"""Loads libmxlite.so, and declares the C API for ctypes.

The ctypes front end makes all its calls through this module. So do the calls that are too rare to
be worth writing in Cython as well, such as inspecting a graph.
"""

from __future__ import annotations

import ctypes
import json
import opcode
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_void_p
from typing import Any, NoReturn

from . import base
from ._arguments import DTYPES, attribute_text, c_text

MAX_RANK = 12


class ArrayInfo(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("shape", POINTER(c_int64)),
        ("size", c_int64),
        ("rank", c_int32),
        ("dtype", c_int32),
        ("device_type", c_int32),
        ("device_id", c_int32),
    )


class Type(ctypes.Structure):
    _fields_ = (("dtype", c_int32), ("rank", c_int32), ("shape", c_int64 * MAX_RANK))

    @property
    def extents(self) -> list[int]:
        """With -1 for an unknown extent; empty if the rank is unknown."""
        return self.shape[: max(self.rank, 0)]

    @extents.setter
    def extents(self, extents: Sequence[int]) -> None:
        self.rank = len(extents) or -1  # the library refuses too many
        self.shape[: min(len(extents), MAX_RANK)] = extents[:MAX_RANK]

    @property
    def numpy_dtype(self) -> Any:
        return DTYPES[self.dtype] if self.dtype >= 0 else None


# PyDLL keeps the GIL during calls; the library gives it up itself when the work is long.
lib = ctypes.PyDLL(os.path.join(os.path.dirname(__file__), "libmxlite.so"))

# A letter for each argument: pointer, int, or 64-bit long. Every result is an int.
_PROTOTYPES = {
    "text_free": "p",
    "runtime_set_lock_hooks": "pp",
    "table_parse": "pllilipp",
    "array_create": "ppiiiip",
    "arrays_encoded_bytes": "pip",
    "arrays_write": "pii",
    "arrays_read": "pilppi",
    "array_free": "p",
    "array_inspect": "pp",
    "array_read": "ppl",
    "array_reshape": "ppiip",
    "array_set_shape": "ppi",
    "array_detach": "pp",
    "array_get": "ppip",
    "array_set": "ppip",
    "dlpack_export": "pip",
    "dlpack_import": "pip",
    "record_describe": "pp",
    "op_create": "pipip",
    "op_from_symbol": "pp",
    "op_free": "p",
    "op_num_outputs": "p",
    "op_invoke": "ppipi",
    "op_invoke_into": "ppipi",
    "autograd_is_tracked": "p",
    "autograd_mark": "ppi",
    "autograd_get_grad": "pp",
    "autograd_fresh": "pip",
    "symbol_compose": "pppippip",
    "symbol_free": "p",
    "symbol_num_outputs": "p",
    "symbol_name": "p",
    "symbol_output": "pip",
    "symbol_internals": "pp",
    "symbol_node_output": "pip",
    "symbol_children": "pp",
    "symbol_substitute": "ppi",
    "symbol_cut": "pppp",
    "symbol_set_attrs": "ppi",
    "symbol_head": "pp",
    "symbol_from_tape": "pp",
    "symbol_list": "pip",
    "symbol_describe": "pp",
    "symbol_infer": "ppipi",
}
_C_TYPES = {"p": c_void_p, "i": c_int, "l": c_int64}
for _name, _letters in _PROTOTYPES.items():
    getattr(lib, "mxl_" + _name).argtypes = [_C_TYPES[letter] for letter in _letters]
lib.mxl_last_error.restype = lib.mxl_symbol_name.restype = c_char_p

_ERRORS = {
    1: base.MXNetError,
    2: base.MXValueError,
    3: base.MXTypeError,
    4: base.MXIndexError,
    5: base.MXMemoryError,
    6: base.UnsupportedError,
}
CALLBACK_ERROR = 7
_failed_callback = threading.local()


def raise_error(status: int) -> NoReturn:
    """Raise the exception for a failed call: that of a callback, if one was the cause."""
    if status == CALLBACK_ERROR:
        raise vars(_failed_callback).pop("error")
    raise _ERRORS[status](lib.mxl_last_error().decode(errors="replace"))


def check(status: int) -> None:
    if status:
        raise_error(status)


def _defer_signals_at_entry(function: Any) -> None:
    """Since 3.11, Python runs signal handlers as a function starts, before any `try` in it.

    In a callback, ctypes would then drop a KeyboardInterrupt and return an arbitrary status.
    """
    code = bytearray(function.__code__.co_code)
    if "RESUME" in opcode.opmap:
        start = 2 * code[::2].index(opcode.opmap["RESUME"])
        code[start + 1] = 2  # as after `yield from`, where it runs none
        function.__code__ = function.__code__.replace(co_code=bytes(code))


class HandleOwner:
    """For the ctypes front end. Its destructor is `_free`, a C function bound to the handle.

    A `__del__` in Python could be where a KeyboardInterrupt is raised, which would then be dropped.
    """

    __slots__ = ("_free",)
    _free: Callable[[], None]


HandleOwner.__del__ = vars(HandleOwner)["_free"]  # type: ignore[attr-defined]


def callback(*argument_types: Any) -> Callable[[Callable[..., None]], Any]:
    """Make a C function that returns a status, and keeps its exception for `raise_error`."""

    def decorate(function: Callable[..., None]) -> Any:
        def guarded(*args: Any) -> int:
            try:
                function(*args)
            except BaseException as error:
                _failed_callback.error = error
                return CALLBACK_ERROR
            return 0

        _defer_signals_at_entry(guarded)
        return ctypes.CFUNCTYPE(c_int, *argument_types)(guarded)

    return decorate


_OneHandle = c_void_p * 1


def new_handle(function: Any, *args: Any) -> int:
    """Call a function whose last argument receives a handle, and return that."""
    result: Any = _OneHandle()
    if status := function(*args, result):
        raise_error(status)
    return result[0]


_parse_json = json.JSONDecoder().raw_decode


def read_json(function: Any, *args: Any) -> Any:
    """Call a function whose last argument receives JSON text, and return its value."""
    text = new_handle(function, *args)
    try:
        return _parse_json(c_char_p(text).value.decode())[0]  # type: ignore[union-attr]
    finally:
        lib.mxl_text_free(text)


def handles(owners: Sequence[Any]) -> ctypes.Array[c_void_p]:
    """A C array of the objects' handles, with null for None."""
    found = [None if x is None else x.handle for x in owners]
    if 0 in found:  # which would pass for None
        raise base.MXValueError("an array or symbol was never initialised: its handle is null")
    return (c_void_p * len(owners))(*found)


def c_attrs(attrs: Mapping[str, Any]) -> ctypes.Array[c_char_p]:
    """An array of mxl_attr, all as text: such an item is a key, eight zero bytes and a value."""
    words = (c_char_p * (3 * len(attrs)))()
    at = 0
    for key, value in attrs.items():
        words[at] = c_text(key)
        words[at + 2] = c_text(attribute_text(value))
        at += 3
    return words


@callback(c_char_p)
def _warn(message: bytes) -> None:
    warnings.warn(message.decode(errors="replace"), stacklevel=3)


def active_isa() -> str:
    return ctypes.string_at(new_handle(lib.mxl_runtime_isa)).decode()


active_isa()  # refuses a bad MXLITE_ISA
lib.mxl_runtime_set_warning_handler(_warn)
lib.mxl_runtime_set_lock_hooks(
    ctypes.pythonapi.PyEval_SaveThread, ctypes.pythonapi.PyEval_RestoreThread
)
