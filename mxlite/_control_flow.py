"""What control flow on arrays and on symbols have in common."""

from __future__ import annotations

from typing import Any

from ._nesting import leaves
from .base import MXAssertionError, MXValueError


def operands(nested: Any, kind: type, what: str) -> list[Any]:
    found = leaves(nested)
    for leaf in found:
        if not isinstance(leaf, kind):
            wrong = type(leaf).__name__
            raise MXAssertionError(f"{what} must be {kind.__name__}s or lists of them, not {wrong}")
    return found


def step_results(results: Any, what: str) -> tuple[Any, Any]:
    """The outputs and the states that a loop's body gave, with [] for None."""
    if not isinstance(results, (list, tuple)) or len(results) != 2:
        raise MXValueError(f"the body of {what} must return its outputs and its new states")
    return [] if results[0] is None else results[0], [] if results[1] is None else results[1]


def check_count(before: list[Any], after: list[Any], what: str) -> None:
    if len(before) != len(after):
        raise MXAssertionError(f"the number of {what} goes from {len(before)} to {len(after)}")


def check_loop(variables: list[Any], max_iterations: Any) -> int:
    """Checks the arguments of while_loop, and returns the most steps."""
    if max_iterations is None:
        raise MXValueError("while_loop needs max_iterations")
    if not variables:
        raise MXValueError("while_loop needs at least one loop variable")
    most = int(getattr(max_iterations, "asscalar", lambda: max_iterations)())
    if most < 0:
        raise MXValueError(f"max_iterations cannot be {most}")
    return most


def spread(loop_vars: Any) -> list[Any]:
    """The arguments for a while_loop's functions."""
    return list(loop_vars) if isinstance(loop_vars, (list, tuple)) else [loop_vars]
