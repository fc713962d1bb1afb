"""Functions of two operands, each a symbol or a number. They do not broadcast."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable
from typing import Any

from .._arguments import is_scalar, refuse
from . import _internal
from .symbol import Symbol

__all__ = ["hypot", "maximum", "minimum", "pow", "power"]


def _symmetric(name: str, of_numbers: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    symbols = [x for x in (left, right) if isinstance(x, Symbol)]
    numbers = [x for x in (left, right) if not isinstance(x, Symbol)]
    for x in numbers:
        if not is_scalar(x):
            refuse("an operand", "a Symbol or a number", x)
    if not symbols:
        return of_numbers(left, right)
    if numbers:
        return getattr(_internal, f"{name}Scalar")(*symbols, scalar=numbers[0])
    return getattr(_internal, name)(left, right)


def maximum(left: Any, right: Any) -> Any:
    return _symmetric("_Maximum", builtins.max, left, right)


def minimum(left: Any, right: Any) -> Any:
    return _symmetric("_Minimum", builtins.min, left, right)


def hypot(left: Any, right: Any) -> Any:
    return _symmetric("_Hypot", math.hypot, left, right)


def power(base: Any, exp: Any) -> Any:
    return operator.pow(base, exp)


pow = power
