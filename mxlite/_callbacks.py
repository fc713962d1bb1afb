"""Python functions as the library's mxl_callback, and what they exchange with it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_int, c_void_p
from itertools import count
from typing import TYPE_CHECKING, Any

from . import _frontend
from ._arguments import c_text
from ._library import callback, check, handles, lib, new_handle

if TYPE_CHECKING:
    from .ndarray import NDArray

# A payload is a key of this table, which holds the function until the library lets go of it.
_functions: dict[int, tuple[Callable[[list[Any]], None], Any]] = {}
_payloads = count(1)


@callback(c_void_p, c_void_p, c_int)
def _call(payload: int, items: int, length: int) -> None:
    function, item_type = _functions[payload]
    function(ctypes.cast(items, POINTER(item_type))[:length])


_destroy = ctypes.CFUNCTYPE(None, c_void_p)(_functions.pop)
# Arrays and symbols that outlive this module, as the interpreter ends, still call it.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_destroy))
_ADDRESSES = ctypes.cast(_call, c_void_p), ctypes.cast(_destroy, c_void_p)


def c_callback(function: Callable[[list[Any]], None], item_type: Any = c_void_p) -> Any:
    """An mxl_callback that passes `function` its items. It must be given to the library."""
    payload = next(_payloads)
    _functions[payload] = function, item_type
    return (c_void_p * 3)(*_ADDRESSES, payload)


def view(handle: int | None) -> Any:
    """An untracked view of an array that the library has lent; None for null."""
    return _frontend.ndarray.wrap(new_handle(lib.mxl_array_detach, handle)) if handle else None


def record(
    name: str,
    inputs: Sequence[int],
    outputs: Sequence[int],
    kept: Sequence[Any],
    backward: Callable[[list[Any], list[NDArray], list[NDArray]], None],
) -> None:
    """Put a call on the tape, given the handles of its inputs and outputs.

    `backward` gets the arrays to write the inputs' gradients into (None where there is no need),
    the outputs' gradients, and `kept` with the values that they have now. It must not refer to
    the tracked outputs, or neither would ever be freed.
    """
    first_head, first_kept = len(inputs), len(inputs) + len(outputs)

    def call(lent: list[int]) -> None:
        arrays = list(map(view, lent))
        backward(arrays[:first_head], arrays[first_head:first_kept], arrays[first_kept:])

    operands = [part for x in (inputs, outputs) for part in ((c_void_p * len(x))(*x), len(x))]
    check(
        lib.mxl_autograd_record(c_text(name), *operands, handles(kept), len(kept), c_callback(call))
    )
