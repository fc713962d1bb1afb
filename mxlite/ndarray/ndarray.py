"""The array class. Arithmetic, indexing, reshape and asnumpy come from the front end."""

from __future__ import annotations

from collections.abc import Iterator
from ctypes import byref, c_int, c_int64
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _fluent, _frontend, autograd
from .._arguments import extents, refuse
from .._library import check, lib, new_handle
from ..base import MXTypeError, MXValueError, UnsupportedError
from ..context import Context
from . import _internal, op

_wrap = _frontend.ndarray.wrap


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

    def __init__(self, *args: Any, **kwargs: Any) -> None:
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
            raise MXValueError("an NDArray is always copied into a NumPy array")
        return np.asarray(self.asnumpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.asnumpy(), *self._device)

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

    def _get_advanced(self, key: Any) -> NDArray:
        raise UnsupportedError("advanced indexing is not supported")

    def _set_advanced(self, key: Any, value: Any) -> None:
        raise UnsupportedError("advanced indexing is not supported")

    # ---- Copies ----

    @property
    def context(self) -> Context:
        kind, number = self._device
        return Context(Context.devtype2str[kind], number)

    ctx = context

    def astype(self, dtype: Any, copy: bool = True) -> NDArray:
        """The elements in another dtype; without `copy`, this array if it has that one already."""
        if not copy and np.dtype(dtype) == self.dtype:
            return self
        return op.cast(self, dtype=np.dtype(dtype))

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
