"""Loops and branches on arrays, with the interface that symbols need, so both can share code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._control_flow import check_count, check_loop, operands, spread, step_results
from .._nesting import shaped_like
from ..base import MXValueError
from . import op
from .creation import zeros
from .ndarray import NDArray

__all__ = ["cond", "foreach", "while_loop"]


def _items(sequence: NDArray) -> list[NDArray]:
    if not sequence._is_tracked() or len(sequence) == 1:
        return list(sequence)
    # Splitting once, unlike indexing, has a gradient whose cost is linear in the length.
    parts = op.split(sequence, num_outputs=len(sequence), axis=0)
    return [part.reshape(sequence.shape[1:] or 1) for part in parts]


def _stacked(outputs: Sequence[Any], length: int) -> Any:
    """Each output along a new first axis, with zeros for the steps that were not taken."""
    if not outputs:
        return []
    steps = [operands(step, NDArray, "the outputs of a loop") for step in outputs]
    for step in steps:
        check_count(steps[0], step, "outputs")
    results = [op.stack(*column) for column in zip(*steps, strict=True)]
    if missing := length - len(steps):
        padding = [zeros((missing, *x.shape[1:]), x.context, x.dtype) for x in results]
        results = [op.concat(*pair, dim=0) for pair in zip(results, padding, strict=True)]
    return shaped_like(outputs[0], results)


def _holds(condition: Any) -> bool:
    return bool(condition.asscalar() if isinstance(condition, NDArray) else condition)


def foreach(body: Callable[[Any, Any], Any], data: Any, init_states: Any, name: Any = None) -> Any:
    """Run `outputs, states = body(items, states)` along the first axis of `data`.

    Returns the stacked outputs and the last states. Each of these may be a nested list of arrays.
    """
    sequences = operands(data, NDArray, "the data of foreach")
    operands(init_states, NDArray, "the states of foreach")
    if len(lengths := {len(x) for x in sequences}) != 1:
        raise MXValueError(f"foreach needs data of one length, not {sorted(lengths)}")
    outputs, states = [], init_states
    for items in zip(*map(_items, sequences), strict=True):
        output, states = step_results(body(shaped_like(data, items), states), "foreach")
        outputs.append(output)
    return _stacked(outputs, len(outputs)), states


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: Any = None,
    name: Any = None,
) -> Any:
    """Run `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` is not zero.

    Returns the last `loop_vars`, after the outputs, which are stacked and padded with zeros to the
    length `max_iterations`, or are [] if no step was taken.
    """
    variables = operands(loop_vars, NDArray, "loop_vars")
    most = check_loop(variables, max_iterations)
    outputs: list[Any] = []
    while len(outputs) < most and _holds(cond(*spread(loop_vars))):
        output, stepped = step_results(func(*spread(loop_vars)), "while_loop")
        stepped = operands(stepped, NDArray, "the new loop_vars")
        check_count(variables, stepped, "loop_vars")
        loop_vars = shaped_like(loop_vars, stepped)
        outputs.append(output)
    return _stacked(outputs, most), loop_vars


def cond(
    pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any], name: Any = None
) -> Any:
    """The result of `then_func()` if `pred` is not zero, else that of `else_func()`."""
    return then_func() if _holds(pred) else else_func()
