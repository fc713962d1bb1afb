"""Comparing NDArrays, NumPy arrays and numbers.

A tolerance may be a number, a dict by dtype, or None for the default of the coarser dtype.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..ndarray import NDArray

__all__ = [
    *("almost_equal", "assert_allclose", "assert_almost_equal", "assert_almost_equal_ignore_nan"),
    *("assert_almost_equal_with_err", "assert_exception", "checkShapes", "compare_ndarray_tuple"),
    *("default_atols", "default_numeric_eps", "default_rtols", "effective_dtype", "get_atol"),
    *("get_etol", "get_rtol", "get_tolerance", "get_tols", "same", "same_array"),
    "same_symbol_structure",
]

_FLOATS = "float16", "float32", "float64"
_EXACT = "bool", "int8", "uint8", "int32", "uint32", "int64", "uint64"


def _by_dtype(*of_floats: float) -> dict[np.dtype[Any], float]:
    values = dict.fromkeys(_EXACT, 0.0) | dict(zip(_FLOATS, of_floats, strict=True))
    return {np.dtype(name): value for name, value in values.items()}


def default_rtols() -> dict[np.dtype[Any], float]:
    return _by_dtype(1e-2, 1e-4, 1e-5)


def default_atols() -> dict[np.dtype[Any], float]:
    return _by_dtype(1e-1, 1e-3, 1e-20)


def default_numeric_eps() -> dict[np.dtype[Any], float]:
    """The steps for finite differences: powers of two, which add without rounding."""
    return {dtype: step for dtype, step in _by_dtype(2**-6, 2**-9, 2**-14).items() if step}


def effective_dtype(dat: Any) -> np.dtype[Any]:
    return np.dtype(dat.dtype) if hasattr(dat, "dtype") else np.asarray(dat).dtype


def get_tolerance(dat: Any, tol: Any, default_tol: Mapping[Any, float]) -> float:
    if tol is not None and not isinstance(tol, Mapping):
        return tol
    given = {np.dtype(dtype): value for dtype, value in (tol or {}).items()}
    return {**default_tol, **given}.get(effective_dtype(dat), 0)


def get_tols(x: Any, y: Any, rtol: Any, atol: Any) -> tuple[float, float]:
    return (
        max(get_tolerance(side, rtol, default_rtols()) for side in (x, y)),
        max(get_tolerance(side, atol, default_atols()) for side in (x, y)),
    )


def get_rtol(rtol: float | None = None, dtype: Any = np.float64) -> float:
    return default_rtols()[np.dtype(dtype)] if rtol is None else rtol


def get_atol(atol: float | None = None, dtype: Any = np.float64) -> float:
    return default_atols()[np.dtype(dtype)] if atol is None else atol


def get_etol(etol: float | None = None) -> float:
    """The share of the elements that may differ."""
    return etol or 0


def checkShapes(a: Any, b: Any) -> None:
    if np.shape(a) != np.shape(b):
        raise AssertionError(f"the shapes differ: {np.shape(a)} and {np.shape(b)}")


def same(a: Any, b: Any) -> bool:
    """Whether the shapes and all the elements are equal."""
    return np.array_equal(np.asarray(a), np.asarray(b))


def _differing(a: Any, b: Any, rtol: Any, atol: Any, equal_nan: bool) -> np.ndarray:
    a, b = np.asarray(a), np.asarray(b)
    rtol, atol = get_tols(a, b, rtol, atol)
    if not (rtol or atol or equal_nan):  # integers above 2**53 would be rounded
        return np.asarray(a != b)
    return ~np.isclose(a.astype(np.float64), b.astype(np.float64), rtol, atol, equal_nan)


def almost_equal(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    """Whether |a - b| <= atol + rtol |b| throughout."""
    if not use_broadcast:
        checkShapes(a, b)
    return not _differing(a, b, rtol, atol, equal_nan).any()


def assert_almost_equal_with_err(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    etol: float | None = None,
    names: tuple[str, str] = ("a", "b"),
    equal_nan: bool = False,
    mismatches: tuple[int, int] = (10, 10),
) -> None:
    """As `assert_almost_equal`, but the share `etol` of the elements may differ."""
    differs = _differing(a, b, rtol, atol, equal_nan)
    if differs.sum() <= get_etol(etol) * differs.size:
        return
    rtol, atol = get_tols(a, b, rtol, atol)
    left, right = np.broadcast_arrays(np.asarray(a), np.asarray(b))
    lines = [f"{differs.sum()} of {differs.size} elements differ ({rtol=}, {atol=}):"]
    for position in map(tuple, np.argwhere(differs)[: mismatches[0]].tolist()):
        lines.append(f"  at {position}: {names[0]}={left[position]}, {names[1]}={right[position]}")
    raise AssertionError("\n".join(lines))


def assert_almost_equal(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    names: tuple[str, str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: tuple[int, int] = (10, 10),
) -> None:
    """Raise an AssertionError that lists up to `mismatches[0]` elements, unless `almost_equal`."""
    if not use_broadcast:
        checkShapes(a, b)
    assert_almost_equal_with_err(a, b, rtol, atol, 0, names, equal_nan, mismatches)


def assert_almost_equal_ignore_nan(
    a: Any, b: Any, rtol: Any = None, atol: Any = None, names: tuple[str, str] = ("a", "b")
) -> None:
    """Leaves out the positions at which either has a NaN."""
    a, b = np.asarray(a), np.asarray(b)
    is_nan = np.isnan(a) | np.isnan(b)
    assert_almost_equal(np.where(is_nan, 0, a), np.where(is_nan, 0, b), rtol, atol, names)


def assert_allclose(
    a: Any, b: Any, rtol: float = 1e-07, atol: float = 0, equal_nan: bool = True
) -> None:
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def compare_ndarray_tuple(t1: Any, t2: Any, rtol: Any = None, atol: Any = None) -> None:
    """`assert_almost_equal` for nested tuples, such as optimizer states. None matches anything."""
    if t1 is None or t2 is None:
        return
    if not isinstance(t1, (tuple, list)):
        return assert_almost_equal(t1, t2, rtol, atol)
    for first, second in zip(t1, t2, strict=False):
        compare_ndarray_tuple(first, second, rtol, atol)


def assert_exception(f: Callable[..., Any], exception_type: Any, *args: Any, **kwargs: Any) -> None:
    try:
        f(*args, **kwargs)
    except exception_type:
        return
    raise AssertionError(f"{f} did not raise {exception_type}")


def same_array(array1: NDArray, array2: NDArray) -> bool:
    """Whether the two share their memory, which is found out by changing one for a moment."""
    original = array1.asnumpy()
    if not same(original, array2):
        return False
    changed = (original == 0).astype(original.dtype)
    array1[:] = changed
    follows = same(changed, array2)
    array1[:] = original
    return follows


def same_symbol_structure(sym1: Any, sym2: Any) -> bool:
    """Whether two graphs have the same operators in the same order."""
    first, second = ([node["op"] for node in x._graph()["nodes"]] for x in (sym1, sym2))
    return first == second
