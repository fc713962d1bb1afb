"""Binary functions that broadcast, and take an array or a number on either side."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from .._arguments import ARITHMETIC, is_scalar, refuse
from . import _internal, op
from .ndarray import NDArray

__all__ = [
    *("add", "divide", "equal", "greater", "greater_equal", "lesser", "lesser_equal"),
    *("logical_and", "logical_or", "logical_xor", "maximum", "minimum", "modulo", "multiply"),
    *("not_equal", "power", "subtract", "true_divide"),
]

Binary = Callable[[Any, Any], Any]


def _binary(name: str, result: str, of_numbers: Binary, slot: str | None = None) -> Binary:
    """Without a number slot, the function is symmetric and its operators are named after it."""
    names = ARITHMETIC[slot] if slot else (f"broadcast_{name}", *[f"_{name}_scalar"] * 2)
    of_arrays = getattr(op, names[0])
    number_right, number_left = (getattr(_internal, scalar_name) for scalar_name in names[1:])

    def function(lhs: Any, rhs: Any) -> Any:
        if isinstance(lhs, NDArray):
            if isinstance(rhs, NDArray):
                return of_arrays(lhs, rhs)
            return number_right(lhs, scalar=_number(rhs))
        if isinstance(rhs, NDArray):
            return number_left(rhs, scalar=_number(lhs))
        return of_numbers(_number(lhs), _number(rhs))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"For each element, {result}. Either side may be a number; arrays broadcast."
    return function


def _number(operand: Any) -> Any:
    if not is_scalar(operand):
        refuse("an operand", "an NDArray or a number", operand)
    return operand


def _test(name: str, condition: str, holds: Binary, slot: str | None = None) -> Binary:
    return _binary(name, f"1 if {condition}, else 0", lambda a, b: int(holds(a, b)), slot)


add = _binary("add", "lhs + rhs", operator.add, "add")
subtract = _binary("subtract", "lhs - rhs", operator.sub, "sub")
multiply = _binary("multiply", "lhs * rhs", operator.mul, "mul")
divide = true_divide = _binary("divide", "lhs / rhs", operator.truediv, "truediv")
modulo = _binary("modulo", "lhs % rhs", operator.mod, "mod")
maximum = _binary("maximum", "the larger of lhs and rhs", max)
minimum = _binary("minimum", "the smaller of lhs and rhs", min)
equal = _test("equal", "lhs == rhs", operator.eq, "eq")
not_equal = _test("not_equal", "lhs != rhs", operator.ne, "ne")
greater = _test("greater", "lhs > rhs", operator.gt, "gt")
greater_equal = _test("greater_equal", "lhs >= rhs", operator.ge, "ge")
lesser = _test("lesser", "lhs < rhs", operator.lt, "lt")
lesser_equal = _test("lesser_equal", "lhs <= rhs", operator.le, "le")
logical_and = _test("logical_and", "neither is 0", lambda a, b: bool(a and b))
logical_or = _test("logical_or", "at least one is not 0", lambda a, b: bool(a or b))
logical_xor = _test("logical_xor", "exactly one is 0", lambda a, b: bool(a) != bool(b))
_power = _binary("power", "lhs ** rhs", operator.pow, "pow")


def power(base: Any, exp: Any) -> Any:
    """For each element, base ** exp. Either side may be a number; arrays broadcast."""
    return _power(base, exp)
