"""Arrays and operator calls, through ctypes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_int64, c_void_p
from types import MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _arguments
from .._arguments import ARITHMETIC, DTYPES, INDEX_BYTES, c_text, refuse
from .._library import (
    ArrayInfo,
    HandleOwner,
    _OneHandle,
    c_attrs,
    check,
    lib,
    new_handle,
    raise_error,
)

if TYPE_CHECKING:
    from ..ndarray import NDArray

_array_class: Any = None
_free_array = lib.mxl_array_free
_memory_of: Any = (c_int64 * 0).from_buffer  # quicker than ndarray.ctypes
_get = lib.mxl_array_get
get_mode: Callable[[int], int] = lib.mxl_autograd_get_mode
set_mode: Callable[[int, int], int] = lib.mxl_autograd_set_mode


def set_array_class(cls: type) -> None:
    """Name the subclass of NDArrayBase that results are made of."""
    global _array_class
    _array_class = cls


def wrap(handle: int) -> NDArray:
    """An array that owns this handle."""
    array = object.__new__(_array_class)
    array._handle, array._free = handle, MethodType(_free_array, handle)
    return array


def from_numpy(source: np.ndarray, device_type: int = 1, device_id: int = 0) -> NDArray:
    """A copy with the same dtype. No axes become the shape (1,)."""
    source = np.ascontiguousarray(source)
    shape = (c_int64 * source.ndim)(*source.shape)
    data = source.tobytes() if source.size < 1024 else source.ctypes.data  # the cheaper of the two
    code = _arguments.dtype_code(source.dtype)
    return wrap(
        new_handle(lib.mxl_array_create, data, shape, source.ndim, code, device_type, device_id)
    )


def _handles(arrays: Sequence[Any], what: str) -> Any:
    for x in arrays:
        if not isinstance(x, NDArrayBase):
            refuse(what, "an NDArray", x)
    return (c_void_p * len(arrays))(*[x._handle for x in arrays])


def _run(op: int, num_outputs: int, inputs: Sequence[Any], out: Any) -> Any:
    given = _handles(inputs, "an input")
    if out is not None:
        targets = _handles(out if isinstance(out, (list, tuple)) else (out,), "out")
        check(lib.mxl_op_invoke_into(op, given, len(given), targets, len(targets)))
        return out
    results: Any = (c_void_p * num_outputs)()
    if status := lib.mxl_op_invoke(op, given, len(given), results, num_outputs):
        raise_error(status)
    return wrap(results[0]) if num_outputs == 1 else [wrap(handle) for handle in results]


def _call(record: int, inputs: Sequence[Any], attrs: Mapping[str, Any], out: Any) -> Any:
    op = new_handle(lib.mxl_op_create, record, len(inputs), c_attrs(attrs), len(attrs))
    try:
        return _run(op, lib.mxl_op_num_outputs(op), inputs, out)
    finally:
        lib.mxl_op_free(op)


class CachedOpBase(HandleOwner):
    """Owns an mxl_op."""

    __slots__ = ("_num_outputs", "handle")

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        op = super().__new__(cls)
        op.handle = op._num_outputs = 0
        return op

    def _adopt(self, handle: int) -> None:
        if self.handle:
            lib.mxl_op_free(handle)
            refuse("a CachedOp", "initialised once", self)
        self._free = MethodType(lib.mxl_op_free, handle)
        self.handle: int = handle
        self._num_outputs: int = lib.mxl_op_num_outputs(handle)

    def __call__(self, *args: Any, out: Any = None) -> Any:
        return _run(self.handle, self._num_outputs, args, out)


def invoke(op: CachedOpBase, args: Sequence[Any], out: Any = None, name: str | None = None) -> Any:
    """Run a CachedOp on a list of arrays.

    Returns an array, a list of them if there are several outputs, or `out`. The name is accepted
    so that the same code can build symbols.
    """
    if not isinstance(op, CachedOpBase):
        refuse("op", "a CachedOp", op)
    if not isinstance(args, (list, tuple)):
        refuse("args", "a list of NDArrays", args)
    return _run(op.handle, op._num_outputs, args, out)


class FunctionBase:
    """An operator as a function or a method. A subclass sorts out unusual arguments in `_bind`."""

    __slots__ = ("_record",)
    _bind: Callable[[tuple[Any, ...], dict[str, Any]], tuple[list[Any], dict[str, Any]]]

    def __init__(self, record: int) -> None:
        self._record = record

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args: Any, out: Any = None, name: Any = None, **attrs: Any) -> Any:
        for x in args:
            if not isinstance(x, NDArrayBase):
                return _call(self._record, *self._bind(args, attrs), out)
        for x in attrs.values():
            if x is None or isinstance(x, NDArrayBase):
                return _call(self._record, *self._bind(args, attrs), out)
        return _call(self._record, args, attrs, out)


def _find(name: str) -> int:
    return new_handle(lib.mxl_record_find, c_text(name))


def _create(name: str, num_inputs: int) -> int:
    return new_handle(lib.mxl_op_create, _find(name), num_inputs, None, 0)


_NEGATIVE = _create("negative", 1)


def _slot(name: str, reflected: bool = False, in_place: bool = False) -> Callable[[Any, Any], Any]:
    op, with_scalar = _create(ARITHMETIC[name][0], 2), _find(ARITHMETIC[name][1 + reflected])

    def method(self: Any, other: Any) -> Any:
        out = self if in_place else None
        if isinstance(other, NDArrayBase):
            return _run(op, 1, (other, self) if reflected else (self, other), out)
        if _arguments.is_scalar(other):
            return _call(with_scalar, (self,), {"scalar": other}, out)
        return NotImplemented

    return method


def _slots(name: str) -> tuple[Callable[[Any, Any], Any], ...]:
    return _slot(name), _slot(name, reflected=True), _slot(name, in_place=True)


class NDArrayBase(HandleOwner):
    """Owns an mxl_array. A subclass supplies `_get_advanced` and `_set_advanced`."""

    __slots__ = ("_handle",)
    _handle: int
    _get_advanced: Callable[[Any], NDArray]
    _set_advanced: Callable[[Any, Any], None]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        array = super().__new__(cls)
        array._handle = 0
        return array

    @property
    def handle(self) -> int:
        return self._handle

    def _adopt(self, source: NDArrayBase) -> None:
        """Move the handle of `source` into this array, which has none yet."""
        if self._handle:
            refuse("an NDArray", "initialised once", self)
        self._handle, source._handle = source._handle, 0
        self._free = source._free
        del source._free

    def _info(self) -> ArrayInfo:
        info = ArrayInfo()
        if status := lib.mxl_array_inspect(self._handle, byref(info)):
            raise_error(status)
        return info

    @property
    def shape(self) -> tuple[int, ...]:
        info = self._info()
        return tuple(info.shape[: info.rank])

    @property
    def ndim(self) -> int:
        return self._info().rank

    @property
    def size(self) -> int:
        return self._info().size

    @property
    def dtype(self) -> Any:
        return DTYPES[self._info().dtype]

    @property
    def _device(self) -> tuple[int, int]:
        info = self._info()
        return info.device_type, info.device_id

    def asnumpy(self) -> np.ndarray:
        """A NumPy array with a copy of the elements."""
        info = self._info()
        result = np.empty(info.shape[: info.rank], DTYPES[info.dtype])
        if status := lib.mxl_array_read(self._handle, _memory_of(result), result.nbytes):
            raise_error(status)
        return result

    def reshape(self, *shape: Any, **kwargs: Any) -> NDArray:
        """A view with another shape of the same size. See nd.Reshape for codes and `reverse`."""
        codes, reverse = _arguments.reshape_arguments(*shape, **kwargs)
        given = (c_int64 * len(codes))(*codes)
        return wrap(new_handle(lib.mxl_array_reshape, self._handle, given, len(codes), reverse))

    def __getitem__(self, key: Any) -> NDArray:
        index = _arguments.basic_index(key)
        if index is None:
            return self._get_advanced(key)
        result: Any = _OneHandle()
        if status := _get(self._handle, index, len(index) // INDEX_BYTES, result):
            raise_error(status)
        return wrap(result[0])

    def __setitem__(self, key: Any, value: Any) -> None:
        index = _arguments.basic_index(key)
        if index is None:
            return self._set_advanced(key, value)
        if not isinstance(value, NDArrayBase):
            value = from_numpy(_arguments.assigned_values(value, self.dtype))
        check(lib.mxl_array_set(self._handle, index, len(index) // INDEX_BYTES, value._handle))

    def __neg__(self) -> NDArray:
        return _run(_NEGATIVE, 1, (self,), None)

    __add__, __radd__, __iadd__ = _slots("add")
    __sub__, __rsub__, __isub__ = _slots("sub")
    __mul__, __rmul__, __imul__ = _slots("mul")
    __truediv__, __rtruediv__, __itruediv__ = _slots("truediv")
    __mod__, __rmod__, __imod__ = _slots("mod")
    __pow__, __rpow__ = _slot("pow"), _slot("pow", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _slot("lt"), _slot("le"), _slot("gt"), _slot("ge")
    __eq__, __ne__ = _slot("eq"), _slot("ne")
    __hash__ = object.__hash__
