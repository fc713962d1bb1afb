"""Reads pickles of optimizer states, mxlite's or MXNet's, without running code from them.

A pickle may hold plain data, arrays, and instances of the Optimizer and LRScheduler subclasses that
the program has already imported, or of the classes in the schedule that it is using. NumPy's own
constructors are not called, as they can be made to read any memory.
"""

from __future__ import annotations

import io
import pickle
import re
import sys
from collections import OrderedDict
from collections.abc import Callable
from types import FunctionType
from typing import Any, ClassVar

import numpy as np

from .. import lr_scheduler
from .. import optimizer as optimizers
from ..base import MXValueError
from ..ndarray.ndarray import NDArray, _unpickle
from ..ndarray.utils import load_pickled

_BASES = optimizers.Optimizer, lr_scheduler.LRScheduler
_MAX_NESTED_TUPLES = 1000  # hashing a tuple recurses in C, without a check
_MAX_GROWTH = 16  # bytes made for each in the pickle, which can use its data many times


def _schedule_classes(schedule: Any) -> set[type]:
    """Any callable object can be a schedule, and it may hold others, or their classes."""
    classes, seen, pending = set(), set(), [schedule]
    while pending:
        if id(item := pending.pop()) in seen:
            continue
        seen.add(id(item))
        cls = item if isinstance(item, type) else type(item)
        if cls in (list, tuple) and item is not cls:
            pending += item
        elif any(isinstance(vars(base).get("__call__"), FunctionType) for base in cls.__mro__):
            classes.add(cls)
            pending += () if item is cls else getattr(item, "__dict__", {}).values()
    return classes


def load_states(data: bytes, source: str, schedule: Any = None) -> Any:
    try:
        return _Unpickler(data, _schedule_classes(schedule)).load()
    except MemoryError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = error if isinstance(error, pickle.UnpicklingError) else repr(error)
        raise MXValueError(f"the optimizer states in {source} cannot be loaded: {cause}") from error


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
    if not re.fullmatch("[biuf][1248]", code):
        raise pickle.UnpicklingError(f"they hold the dtype {code[:40]}")
    return _Pending(lambda state: np.dtype(code).newbyteorder(state[1]))


def _numpy_array(state: Any) -> np.ndarray:
    _, shape, dtype, is_fortran, data = state
    values = np.frombuffer(_bytes(data), dtype)
    return values.reshape(shape, order="F" if is_fortran else "C").copy()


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
    ("mxnet", "NDArray"): lambda handle: _Pending(lambda state: load_pickled(state["handle"])),
    ("mxlite", "_unpickle"): _unpickle,
}
_PYTHON_2_NAMES = {"__builtin__": "builtins", "copy_reg": "copyreg"}
_STANDARD: Any = pickle._Unpickler.dispatch  # what each opcode does
_TUPLES = pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3
# Other ways to call a class or to find one, which no optimizer's pickle uses.
_REFUSED = pickle.INST + pickle.OBJ + pickle.EXT1 + pickle.EXT2 + pickle.EXT4


# Only the unpickler written in Python lets a subclass decide how objects are built.
class _Unpickler(pickle._Unpickler):
    stack: list[Any]

    def __init__(self, data: bytes, schedules: set[type]) -> None:
        super().__init__(io.BytesIO(data), encoding="latin-1")
        self.memo = _Memo()
        self._allowed = (*_BASES, *schedules)
        self._allowance = _MAX_GROWTH * len(data) + (1 << 20)
        self._nested: dict[int, tuple[int, Any]] = {}  # by id: a tuple's size, and the tuple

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
            if isinstance(found, type) and issubclass(found, self._allowed):
                return found
        raise pickle.UnpicklingError(
            f"they refer to {module}.{name}, which is not an Optimizer or LRScheduler class that "
            f"has been imported, nor part of the schedule in use"
        )

    def _build(self) -> None:
        target = self.stack[-2]
        if isinstance(target, _Pending):
            target.value = target.finish(self.stack.pop())
            self.stack[-1] = target.value
        elif isinstance(target, self._allowed):
            _STANDARD[pickle.BUILD[0]](self)
        else:
            raise pickle.UnpicklingError(f"they set the attributes of a {type(target).__name__}")
        self._charge(self.stack[-1])

    def _call(self) -> None:
        _STANDARD[pickle.REDUCE[0]](self)
        self._charge(self.stack[-1])

    def _charge(self, made: Any) -> None:
        if isinstance(made, NDArray):
            self._allowance -= made.size * np.dtype(made.dtype).itemsize
        held = getattr(made, "__dict__", made) if isinstance(made, self._allowed) else made
        self._allowance -= sys.getsizeof(held)
        if self._allowance < 0:
            raise pickle.UnpicklingError(f"they take over {_MAX_GROWTH} times their size in memory")

    def _tuple(self, code: int) -> None:
        _STANDARD[code](self)
        made = self.stack[-1]
        size = 1 + sum(self._nested.get(id(x), (1,))[0] for x in made if type(x) is tuple)
        if size > _MAX_NESTED_TUPLES:
            raise pickle.UnpicklingError(f"they nest more than {_MAX_NESTED_TUPLES} tuples")
        if size > 1:
            self._nested[id(made)] = size, made

    dispatch: ClassVar[Any] = {
        code: step for code, step in _STANDARD.items() if code not in _REFUSED
    }
    dispatch |= {pickle.BUILD[0]: _build, pickle.REDUCE[0]: _call}
    dispatch |= {code: lambda self, code=code: self._tuple(code) for code in _TUPLES}
    # Its own reader would allocate whatever length is claimed.
    dispatch[pickle.BYTEARRAY8[0]] = _STANDARD[pickle.BINBYTES8[0]]
