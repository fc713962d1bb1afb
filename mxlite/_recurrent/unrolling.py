"""Running cells over sequences.

A sequence is a list of steps, or one array or symbol whose axes `layout` names. `merge` asks for
the latter if true, for the former if false, and for whichever is at hand if None.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .. import ndarray, symbol
from ..base import MXAssertionError
from .steps import Step

_TENSORS = (ndarray.NDArray, symbol.Symbol)


def is_merged(sequence: Any) -> bool:
    return isinstance(sequence, _TENSORS)


def format_sequence(
    length: int | None, inputs: Any, layout: str, merge: bool | None, in_layout: str | None = None
) -> tuple[Any, int, Any, int]:
    """The sequence in `layout`, its time axis, `nd` or `sym`, and the batch size (0 if unknown)."""
    in_layout = in_layout or layout
    if "T" not in layout or sorted(layout) != sorted(in_layout):
        raise MXAssertionError(f"a layout must name the time axis T, as NTC does, not {layout!r}")
    axis, in_axis = layout.index("T"), in_layout.index("T")
    if inputs is None or (not is_merged(inputs) and len(inputs) == 0):
        raise MXAssertionError("there are no inputs to unroll over")
    first = inputs if is_merged(inputs) else inputs[0]
    F: Any = ndarray if isinstance(first, ndarray.NDArray) else symbol
    if not is_merged(inputs):
        _check_length(length, len(inputs))
        batch_size = first.shape[0] if F is ndarray else 0
        return F.stack(*inputs, axis=axis) if merge else list(inputs), axis, F, batch_size
    batch_size = 0
    if F is ndarray:
        length = _check_length(length, inputs.shape[in_axis])
        batch_size = inputs.shape[in_layout.index("N")]
    elif inputs._num_outputs != 1:
        raise MXAssertionError("a group of symbols cannot be unrolled over; make it a list")
    if merge is False:
        return _split(F, inputs, length, in_axis), axis, F, batch_size
    return _swap(F, inputs, axis, in_axis), axis, F, batch_size


def _check_length(length: int | None, actual: int) -> int:
    if length not in (None, actual):
        raise MXAssertionError(f"the length is given as {length}, but there are {actual} steps")
    return actual


def _split(F: Any, merged: Any, length: int | None, axis: int) -> list[Any]:
    steps = F.split(merged, num_outputs=length, axis=axis, squeeze_axis=True)
    return [steps] if length == 1 else list(steps)


def _swap(F: Any, x: Any, first: int, second: int) -> Any:
    return x if first == second else F.swapaxes(x, dim1=first, dim2=second)


def mask_sequence(
    F: Any, data: Any, length: int, valid_length: Any, time_axis: int, merge: bool | None
) -> Any:
    """Zero the steps of each sample from its valid length on."""
    merged = data if is_merged(data) else F.stack(*data, axis=time_axis)
    masked = F.SequenceMask(merged, valid_length, use_sequence_length=True, axis=time_axis)
    return masked if merge else _split(F, masked, length, time_axis)


def _reverse(F: Any, steps: list[Any], valid_length: Any) -> list[Any]:
    if valid_length is None:
        return steps[::-1]
    merged = F.SequenceReverse(F.stack(*steps), valid_length, use_sequence_length=True)
    return _split(F, merged, len(steps), 0)


def _with_states(cells: Sequence[Any], states: Sequence[Any]) -> Iterator[tuple[Any, list[Any]]]:
    """Each cell, and its share of the states."""
    start = 0
    for cell in cells:
        info = cell.state_info  # a method in Gluon, a property in mx.rnn
        end = start + len(info() if callable(info) else info)
        yield cell, list(states[start:end])
        start = end


@contextmanager
def unwrapped(cell: Any) -> Iterator[Any]:
    """Lets a modifier use the cell that it wraps, which is closed to everyone else."""
    cell._modified = False
    try:
        yield cell
    finally:
        cell._modified = True


def check_not_wrapped(cell: Any) -> None:
    if cell._modified:
        raise MXAssertionError("this cell is wrapped by a modifier cell; use that one instead")


def unroll_steps(
    cell: Any,
    length: int,
    inputs: Any,
    states: Any,
    layout: str,
    merge: bool | None,
    valid_length: Any = None,
) -> Step:
    steps, axis, F, _ = format_sequence(length, inputs, layout, False)
    outputs, history = [], []
    for x in steps:
        output, states = cell(x, states)
        outputs.append(output)
        if valid_length is not None:
            history.append(states)
    if valid_length is None:
        return format_sequence(length, outputs, layout, merge)[0], states
    states = [
        F.SequenceLast(F.stack(*values), valid_length, use_sequence_length=True)
        for values in zip(*history, strict=True)
    ]
    return mask_sequence(F, outputs, len(steps), valid_length, axis, merge is not False), states


def unroll_at_once(
    cell: Any,
    length: int,
    inputs: Any,
    states: Any,
    layout: str,
    merge: bool | None,
    **options: Any,
) -> Step:
    """For a cell without states, which can take a merged sequence in a single call."""
    inputs = format_sequence(length, inputs, layout, merge)[0]
    if is_merged(inputs) and options.get("valid_length") is None:
        return cell(inputs, states)
    return unroll_steps(cell, length, inputs, states, layout, merge, **options)


def step_stack(cells: Sequence[Any], x: Any, states: Sequence[Any]) -> Step:
    new_states = []
    for cell, own in _with_states(cells, states):
        x, own = cell(x, own)
        new_states += own
    return x, new_states


def unroll_stack(
    cells: Sequence[Any],
    length: int,
    inputs: Any,
    states: Any,
    layout: str,
    merge: bool | None,
    **options: Any,
) -> Step:
    new_states = []
    for position, (cell, own) in enumerate(_with_states(cells, states), 1):
        wanted = merge if position == len(cells) else None
        inputs, own = cell.unroll(length, inputs, own, layout, wanted, **options)
        new_states += own
    return inputs, new_states


def unroll_residual(
    base_cell: Any,
    add: Callable[[Any, Any], Any],
    length: int,
    inputs: Any,
    states: Any,
    layout: str,
    merge: bool | None,
    **options: Any,
) -> Step:
    with unwrapped(base_cell):
        outputs, states = base_cell.unroll(length, inputs, states, layout, merge, **options)
    inputs, axis, F, _ = format_sequence(length, inputs, layout, is_merged(outputs))
    if options.get("valid_length") is not None:
        inputs = mask_sequence(F, inputs, length, options["valid_length"], axis, is_merged(inputs))
    return add(outputs, inputs) if is_merged(outputs) else list(map(add, outputs, inputs)), states


def unroll_both_ways(
    cells: Sequence[Any],
    name: str,
    length: int,
    inputs: Any,
    states: Any,
    layout: str,
    merge: bool | None,
    **options: Any,
) -> Step:
    valid_length = options.get("valid_length")
    steps, axis, F, _ = format_sequence(length, inputs, layout, False)
    (first, first_states), (second, second_states) = _with_states(cells, states)
    onward, first_states = first.unroll(length, steps, first_states, layout, merge, **options)
    backward = _reverse(F, steps, valid_length)
    backward, second_states = second.unroll(
        length, backward, second_states, layout, False, **options
    )
    backward = _reverse(F, backward, valid_length)
    if is_merged(onward):
        outputs = F.concat(onward, F.stack(*backward, axis=axis), dim=2, name=name + "out")
    else:
        pairs = enumerate(zip(onward, backward, strict=True))
        outputs = [F.concat(*pair, dim=1, name=f"{name}t{t}") for t, pair in pairs]
    return outputs, [*first_states, *second_states]
