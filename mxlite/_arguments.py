"""Turns Python values into the plain ones that the C API takes.

Both front ends use these. The Cython one skips them for values that are plain already.
"""

from __future__ import annotations

import operator
import struct
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from .base import MXIndexError, MXTypeError, MXValueError, numeric_types

# In the order of mxl_dtype.
DTYPES: tuple[type[np.generic], ...] = (
    *(np.float32, np.float64, np.float16, np.uint8),
    *(np.int32, np.int8, np.int64, np.bool_),
)
_DTYPE_CODES = {np.dtype(scalar): code for code, scalar in enumerate(DTYPES)}

AT, RANGE, NEW_AXIS, ELLIPSIS = range(4)
_pack_index, INDEX_BYTES = struct.Struct("4q").pack, 32
OPEN_END = -(2**63)
_LARGEST = 2**63 - 1
_MOST_ITEMS = 64  # more than any valid index or list of reshape codes has

# For each number slot: the operators for two arrays, for array and scalar, and for the reverse.
ARITHMETIC = {
    "add": ("broadcast_add", "_plus_scalar", "_plus_scalar"),
    "sub": ("broadcast_sub", "_minus_scalar", "_rminus_scalar"),
    "mul": ("broadcast_mul", "_mul_scalar", "_mul_scalar"),
    "truediv": ("broadcast_div", "_div_scalar", "_rdiv_scalar"),
    "mod": ("broadcast_mod", "_mod_scalar", "_rmod_scalar"),
    "pow": ("broadcast_power", "_power_scalar", "_rpower_scalar"),
    "lt": ("broadcast_lesser", "_lesser_scalar", "_greater_scalar"),
    "le": ("broadcast_lesser_equal", "_lesser_equal_scalar", "_greater_equal_scalar"),
    "eq": ("broadcast_equal", "_equal_scalar", "_equal_scalar"),
    "ne": ("broadcast_not_equal", "_not_equal_scalar", "_not_equal_scalar"),
    "gt": ("broadcast_greater", "_greater_scalar", "_lesser_scalar"),
    "ge": ("broadcast_greater_equal", "_greater_equal_scalar", "_lesser_equal_scalar"),
}


def dtype_code(dtype: Any) -> int:
    try:
        return _DTYPE_CODES[np.dtype(dtype)]
    except (KeyError, TypeError):
        names = ", ".join(map(str, _DTYPE_CODES))
        raise MXTypeError(f"the dtype must be one of {names}, not {dtype}") from None


def c_text(text: str) -> bytes:
    if "\0" in text:
        raise MXValueError(f"a name or attribute cannot contain a NUL character: {text!r}")
    return text.encode()


def attribute_text(value: Any) -> str:
    """Spell an attribute as graph files do."""
    if type(value) in (str, int, float, bool):
        return str(value)
    if isinstance(value, (np.generic, np.ndarray)):
        return attribute_text(value.tolist())
    if isinstance(value, (tuple, list, range)):
        items = ", ".join([repr(x) if type(x) is str else attribute_text(x) for x in value])
        if isinstance(value, list):
            return f"[{items}]"
        return f"({items},)" if len(value) == 1 else f"({items})"
    if isinstance(value, np.dtype) or (
        isinstance(value, type) and issubclass(value, numeric_types)
    ):
        return np.dtype(value).name
    return str(value)


def is_scalar(operand: Any) -> bool:
    """Whether arithmetic takes this as a number. A NumPy array is refused, not left to NumPy."""
    if isinstance(operand, np.ndarray):
        raise MXTypeError("a NumPy array cannot be an operand; convert it with nd.array")
    return isinstance(operand, numeric_types)


def refuse(what: str, expected: str, value: Any) -> NoReturn:
    raise MXTypeError(f"{what} must be {expected}, not {type(value).__name__}")


def _clamped(value: Any) -> int:
    """No array is large enough to tell the result from `value`."""
    if type(value) is int and -_LARGEST <= value <= _LARGEST:
        return value
    return max(-_LARGEST, min(_LARGEST, operator.index(value)))


def extents(shape: Any) -> tuple[int, ...]:
    """A shape, or a single extent, as a tuple of 64-bit integers."""
    try:
        return tuple(map(_clamped, shape)) if isinstance(shape, Iterable) else (_clamped(shape),)
    except TypeError:
        raise MXTypeError(f"a shape must consist of integers, not {shape!r}") from None


def reshape_arguments(*codes: Any, shape: Any = None, reverse: bool = False) -> tuple[Any, bool]:
    """The codes and the direction, from any spelling of NDArray.reshape's arguments."""
    if bool(codes) == (shape is not None):
        raise MXTypeError("reshape takes the shape once, by position or as shape=")
    codes = extents(codes[0] if len(codes) == 1 else codes or shape)
    if len(codes) > _MOST_ITEMS:
        raise MXValueError(f"reshape cannot take {len(codes)} extents")
    return codes, bool(reverse)


def _bound(value: Any) -> int:
    if value is None:
        return OPEN_END
    if not hasattr(value, "__index__"):
        refuse("the bound or step of a slice", "an integer", value)
    return _clamped(value)


def basic_index(key: Any) -> bytes | None:
    """An array of mxl_index, or None if the index is an advanced one."""
    if type(key) is slice and key.step is None:
        with_ends = type(key.start) is type(key.stop) is int
        if with_ends and 0 <= key.start <= key.stop <= _LARGEST:
            return _pack_index(RANGE, key.start, key.stop, OPEN_END)
    items = key if isinstance(key, tuple) else (key,)
    packed = []
    for item in items:
        if isinstance(item, slice):
            packed.append(
                _pack_index(RANGE, _bound(item.start), _bound(item.stop), _bound(item.step))
            )
        elif isinstance(item, (int, np.integer)) and not isinstance(item, bool):
            packed.append(_pack_index(AT, _clamped(item), 0, 0))
        elif item is None or item is Ellipsis:
            packed.append(_pack_index(NEW_AXIS if item is None else ELLIPSIS, 0, 0, 0))
        else:
            return None
    if len(items) > _MOST_ITEMS:
        raise MXIndexError(f"an index cannot have {len(items)} items")
    return b"".join(packed)


def assigned_values(value: Any, dtype: Any) -> np.ndarray:
    """The right side of `x[key] = value`, in a dtype from which the library can cast it."""
    if isinstance(value, int):
        return np.array([value], np.int64 if abs(value) <= _LARGEST else np.float64)
    if isinstance(value, float):
        return np.array([value])
    values = np.asarray(value)
    if values.dtype.kind not in "biuf":
        refuse("the assigned value", "a number or an array of numbers", value)
    return values if values.dtype in _DTYPE_CODES else values.astype(dtype)
