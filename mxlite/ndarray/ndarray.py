"""The array class. Arithmetic, indexing, reshape and asnumpy come from the front end."""

from __future__ import annotations

from collections.abc import Iterator
from ctypes import byref, c_int, c_int64
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .. import _fluent, _frontend, autograd
from .._arguments import DTYPES, dtype_code, extents, refuse
from .._cached_op import CachedOp
from .._library import check, lib, new_handle
from ..base import MXTypeError, MXValueError, UnsupportedError
from ..context import Context
from . import _internal, arrangement, dlpack, indexing, op, utils

_wrap = _frontend.ndarray.wrap
_CASTS = [CachedOp("Cast", 1, dtype=dtype) for dtype in DTYPES]

# Names that programs import from MXNet's module of this name.
py_slice = slice
_DTYPE_MX_TO_NP = {-1: None, **dict(enumerate(DTYPES))}
_DTYPE_NP_TO_MX = {dtype: code for code, dtype in _DTYPE_MX_TO_NP.items()}
_GRAD_REQ_MAP = {"null": 0, "write": 1, "add": 3}
_STORAGE_TYPE_STR_TO_ID = {"undefined": -1, "default": 0, "row_sparse": 1, "csr": 2}


def waitall() -> None:
    """Returns at once: every call has finished by the time it returns."""


def check_dense(stype: str | None) -> None:
    if stype not in (None, "default"):
        raise UnsupportedError(f"sparse storage ({stype!r}) is not supported")


class NDArray(_frontend.ndarray.NDArrayBase):
    """A contiguous array. Make one with `nd.array`, `nd.zeros` or any operator."""

    __slots__ = ()
    __array_priority__ = 1000.0  # a NumPy scalar on the left leaves the arithmetic to us
    stype = "default"
    writable = True

    def __init__(self, handle: Any, writable: bool = True) -> None:
        # MXNet's pickles call NDArray(None), and then __setstate__.
        if handle is not None or not writable:
            raise MXTypeError("make an NDArray with nd.array, nd.zeros or an operator")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    # ---- As a Python value ----

    def __repr__(self) -> str:
        shape = "x".join(map(str, self.shape))
        return f"\n{self.asnumpy()}\n<{type(self).__name__} {shape} @{self.context}>"

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[NDArray]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        if self.size > 1:
            raise MXValueError(f"an array of {self.size} elements is neither true nor false")
        return self.size == 1 and bool(self.asscalar())

    def __abs__(self) -> NDArray:
        return op.abs(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise MXValueError("np.asarray always copies an NDArray; np.from_dlpack shares it")
        return np.asarray(self.asnumpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.asnumpy(), *self._device)

    def __setstate__(self, state: dict[str, bytes]) -> None:
        self._adopt(utils.load_pickled(state["handle"]))

    def __copy__(self) -> NDArray:
        return self.detach().copy()

    def __deepcopy__(self, memo: Any) -> NDArray:
        return self.__copy__()

    def asscalar(self) -> Any:
        """The only element, as a NumPy scalar."""
        if self.size != 1:
            raise MXValueError(f"an array of shape {self.shape} is not a scalar")
        return self.asnumpy().flat[0]

    def wait_to_read(self) -> None:
        """Returns at once: every call has finished by the time it returns."""

    # ---- Shape ----

    @property
    def T(self) -> NDArray:
        return self if self.ndim < 2 else op.transpose(self)

    def set_shape(self, shape: Any) -> None:
        """Change the shape of this array alone.

        It keeps its values if the size is the same. Otherwise it takes new storage, filled with
        zeros, and other views keep the old one. An array that autograd is tracking is refused.
        """
        shape = extents(shape)
        check(lib.mxl_array_set_shape(self.handle, (c_int64 * len(shape))(*shape), len(shape)))

    def expand_dims(self, axis: int, inplace: bool = False) -> NDArray:
        """Insert an axis of length 1. With `inplace` the result is a view, else a copy."""
        if not inplace:
            return op.expand_dims(self, axis=axis)
        (place,) = arrangement.checked_axes(axis, self.ndim + 1)
        return self[(slice(None),) * place + (None,)]

    def flatten(self, inplace: bool = False) -> NDArray:
        """Merge all axes but the first. With `inplace` the result is a view, else a copy."""
        return self.reshape(0, -1) if inplace and self.size else op.flatten(self)

    def squeeze(self, axis: Any = None, inplace: bool = False) -> NDArray:
        """Remove axes of length 1. With `inplace` the result is a view, else a copy."""
        if not inplace:
            return op.squeeze(self) if axis is None else op.squeeze(self, axis=axis)
        ones = [i for i, extent in enumerate(self.shape) if extent == 1]
        removed = ones if axis is None else arrangement.checked_axes(axis, self.ndim)
        if not set(removed) <= set(ones):
            raise MXValueError(f"axis {axis} of the shape {self.shape} does not have length 1")
        return self[tuple(0 if i in removed else slice(None) for i in range(self.ndim))]

    def broadcast_to(self, shape: Any) -> NDArray:
        """Repeat axes of length 1 to reach a shape, which may have more axes in front."""
        shape = extents(shape)
        missing = len(shape) - self.ndim
        return op.broadcast_to(self[(None,) * missing] if missing > 0 else self, shape=shape)

    def broadcast_like(self, other: NDArray) -> NDArray:
        """As broadcast_to, with the shape of another array."""
        return op.broadcast_like(self[(None,) * (other.ndim - self.ndim)], other)

    split_v2 = arrangement.split_v2

    # ---- Indexing ----

    _get_advanced = indexing.get_item
    _set_advanced = indexing.set_item

    def slice_assign(self, rhs: NDArray, begin: Any, end: Any, step: Any) -> NDArray:
        """Write an array over the elements that nd.slice would select, and return this one."""
        return _internal._slice_assign(self, rhs, begin=begin, end=end, step=step, out=self)

    def slice_assign_scalar(self, value: Any, begin: Any, end: Any, step: Any) -> NDArray:
        """As slice_assign, with a number."""
        return _internal._slice_assign_scalar(self, value, begin, end, step, out=self)

    def _at(self, idx: int) -> NDArray:
        return self[idx]

    def _slice(self, start: int | None, stop: int | None) -> NDArray:
        return self[start:stop]

    def _full(self, value: Any) -> NDArray:
        return _internal._set_value(value, self)

    def _sync_copyfrom(self, source_array: Any) -> None:
        _frontend.ndarray.from_numpy(np.asarray(source_array, self.dtype)).copyto(self)

    # ---- Copies ----

    @property
    def context(self) -> Context:
        kind, number = self._device
        return Context(Context.devtype2str[kind], number)

    ctx = context

    def astype(self, dtype: Any, copy: bool = True) -> NDArray:
        """The elements in another dtype; without `copy`, this array if it has that one already."""
        code = dtype_code(dtype)
        return self if not copy and DTYPES[code] is self.dtype else _CASTS[code](self)

    def copy(self) -> NDArray:
        return op.identity(self)

    def copyto(self, other: NDArray | Context) -> NDArray:
        """Copy into an array of the same shape, or to a new one in a context."""
        if isinstance(other, Context):
            return _internal._copyto(self, ctx=other)
        if not isinstance(other, NDArray):
            refuse("the target of copyto", "an NDArray or a Context", other)
        if other.shape != self.shape:
            raise MXValueError(f"cannot copy the shape {self.shape} into the shape {other.shape}")
        other[...] = self
        return other

    def as_in_context(self, context: Context) -> NDArray:
        """This array if it is in that context, else a copy there."""
        return self if self.context == context else self.copyto(context)

    def tostype(self, stype: str) -> NDArray:
        check_dense(stype)
        return self.copy()

    def as_nd_ndarray(self) -> NDArray:
        return self

    def as_np_ndarray(self) -> NoReturn:
        raise UnsupportedError("the arrays of mx.np are not supported")

    # ---- Sharing memory ----

    __dlpack__ = dlpack.export
    to_dlpack_for_read, to_dlpack_for_write = dlpack.to_dlpack_for_read, dlpack.to_dlpack_for_write

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CPU

    # ---- Autograd ----

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Make this a variable, whose gradient backward will put in `grad`."""
        check_dense(stype)
        autograd.mark_variables(self, op.zeros_like(self.detach()), grad_req)

    @property
    def grad(self) -> Any:
        """The gradient array, or None if this is not a variable."""
        handle = new_handle(lib.mxl_autograd_get_grad, self.handle)
        return _wrap(handle) if handle else None

    def _exchange_fresh_grad(self, value: int = -1) -> bool:
        """Whether backward has written `grad` since this flag was cleared; 0 or 1 then sets it."""
        previous = c_int()
        check(lib.mxl_autograd_fresh(self.handle, value, byref(previous)))
        return bool(previous.value)

    @property
    def _fresh_grad(self) -> bool:
        return self._exchange_fresh_grad()

    @_fresh_grad.setter
    def _fresh_grad(self, state: bool) -> None:
        self._exchange_fresh_grad(bool(state))

    def _is_tracked(self) -> bool:
        return bool(lib.mxl_autograd_is_tracked(self.handle))

    def detach(self) -> NDArray:
        """A view that autograd does not track."""
        return _wrap(new_handle(lib.mxl_array_detach, self.handle))

    def backward(
        self, out_grad: NDArray | None = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """Compute the gradients of the variables that this array was recorded from."""
        autograd.backward(self, out_grad, retain_graph, train_mode)


def _unpickle(values: np.ndarray, device_type: int, device_id: int) -> NDArray:
    return _frontend.ndarray.from_numpy(values, device_type, device_id)


for _name in _fluent.METHODS:
    if _name not in vars(NDArray):
        setattr(NDArray, _name, getattr(op, _name))
_frontend.ndarray.set_array_class(NDArray)
