"""Sharing memory with other libraries. The library reads and writes the tensors in the capsules."""

from __future__ import annotations

import ctypes
from ctypes import c_char_p, c_int, c_void_p, py_object, pythonapi
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _frontend
from .._arguments import DTYPES, refuse
from .._library import lib, new_handle, raise_error
from ..base import MXAssertionError, MXValueError
from ..context import Context

if TYPE_CHECKING:
    from .ndarray import NDArray

__all__ = ["from_dlpack", "from_numpy", "to_dlpack_for_read", "to_dlpack_for_write"]

CPU = 1, 0  # as DLPack numbers it
_VERSION = 1, 0
_VERSIONED, _COPY, _SHARE = 1, 2, 4
_COPY_FLAGS = {None: 0, True: _COPY, False: _SHARE}
_VALUE_ERROR = 2
# By the flag _VERSIONED. A capsule only points at its name, and may outlive this module.
_NAMES = b"dltensor", b"dltensor_versioned"
_USED_NAMES = b"used_dltensor", b"used_dltensor_versioned"
pythonapi.Py_IncRef(py_object((_NAMES, _USED_NAMES)))


def _capsule_function(name: str, result: Any, *arguments: Any) -> Any:
    """A prototype of our own, as other packages change those of `pythonapi`."""
    return ctypes.PYFUNCTYPE(result, *arguments)((f"PyCapsule_{name}", pythonapi))


_new_capsule = _capsule_function("New", py_object, c_void_p, c_char_p, c_void_p)
_get_name = _capsule_function("GetName", c_char_p, py_object)
_set_name = _capsule_function("SetName", c_int, py_object, c_char_p)
_get_pointer = _capsule_function("GetPointer", c_void_p, py_object, c_char_p)
_Capsule = type(_new_capsule(1, None, None))
# It is C, as a destructor may run while an exception is raised, or as the interpreter ends.
_DESTRUCTOR = ctypes.cast(lib.mxl_dlpack_free_capsule, c_void_p).value
lib.mxl_dlpack_set_capsule_hooks(_get_name, _get_pointer)


class SharingError(MXValueError, BufferError):
    """The memory cannot be shared in the way that was asked for."""


def _export(x: NDArray, flags: int) -> Any:
    tensor = new_handle(lib.mxl_dlpack_export, x.handle, flags)
    return _new_capsule(tensor, _NAMES[flags & _VERSIONED], _DESTRUCTOR)


def export(
    self: NDArray,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule with this array's memory, for the `from_dlpack` of another library."""
    if stream is not None:
        raise SharingError(f"an array on the CPU has no streams, so stream cannot be {stream!r}")
    if dl_device is not None and tuple(dl_device) != CPU:
        raise SharingError(f"an array can only be exported to the CPU {CPU}, not to {dl_device}")
    is_versioned = max_version is not None and max_version[0] >= 1
    return _export(self, is_versioned * _VERSIONED + bool(copy) * _COPY)


def to_dlpack_for_write(data: NDArray) -> Any:
    """A capsule of the older, unversioned kind that shares the array's memory."""
    if not isinstance(data, _frontend.ndarray.NDArrayBase):
        refuse("what is exported", "an NDArray", data)
    return _export(data, 0)


def to_dlpack_for_read(data: NDArray) -> Any:
    """The same as `to_dlpack_for_write`, as no work is ever pending."""
    return to_dlpack_for_write(data)


def _capsule_of(source: Any) -> Any:
    if not hasattr(source, "__dlpack__"):
        refuse("the source of from_dlpack", "a capsule or an object with __dlpack__", source)
    try:
        return source.__dlpack__(max_version=_VERSION)
    except TypeError:  # it is older than DLPack 1
        return source.__dlpack__()


def from_dlpack(dlpack: Any, *, device: Context | None = None, copy: bool | None = None) -> NDArray:
    """An array that shares the memory of a capsule, or of an object that has `__dlpack__`.

    A source that is read-only or not contiguous is copied, unless `copy` is False, which raises.
    With `copy=True` every source is copied.
    """
    if copy not in _COPY_FLAGS:
        refuse("copy", "True, False or None", copy)
    if device is not None and device != Context("cpu", 0):
        raise SharingError(f"from_dlpack gives arrays on cpu(0), not on {device}")
    capsule = dlpack if type(dlpack) is _Capsule else _capsule_of(dlpack)
    name = _get_name(capsule)
    if name not in _NAMES:
        reason = "has been used already" if name in _USED_NAMES else "does not hold a DLPack tensor"
        raise MXAssertionError(f"the capsule {reason}")
    kind = _NAMES.index(name)
    result: Any = (c_void_p * 1)()
    tensor = _get_pointer(capsule, name)
    _set_name(capsule, _USED_NAMES[kind])  # first, so that an interrupt cannot free it twice
    if status := lib.mxl_dlpack_import(tensor, kind | _COPY_FLAGS[copy], result):
        _set_name(capsule, _NAMES[kind])
        if status == _VALUE_ERROR:
            raise SharingError(lib.mxl_last_error().decode())
        raise_error(status)
    return _frontend.ndarray.wrap(result[0])


def from_numpy(ndarray: np.ndarray, zero_copy: bool = True) -> NDArray:
    """An array with the dtype and, if `zero_copy`, the memory of a contiguous NumPy array.

    As in MXNet, a source that is shared is marked read-only. It can be made writable again.
    """
    if not isinstance(ndarray, np.ndarray):
        refuse("the source of from_numpy", "a NumPy array", ndarray)
    if ndarray.dtype not in DTYPES:
        raise MXValueError(f"from_numpy: the dtype {ndarray.dtype} is not supported")
    if not zero_copy:
        return _frontend.ndarray.from_numpy(ndarray)
    flags = ndarray.flags
    if not (flags.c_contiguous and flags.aligned):
        raise SharingError("from_numpy can only share an array that is C-contiguous and aligned")
    try:
        flags.writeable = True  # an earlier call may have cleared it
    except ValueError:
        raise SharingError(
            "from_numpy cannot share read-only memory; pass zero_copy=False"
        ) from None
    try:
        return from_dlpack(ndarray.__dlpack__(), copy=False)
    finally:
        flags.writeable = False
