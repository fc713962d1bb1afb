"""Variational dropout, an LSTM with a projection, and unrolling for any length."""

from __future__ import annotations

from typing import Any

from ...._recurrent import steps, unrolling
from ...._recurrent.steps import Step
from ....base import MXAssertionError
from ...rnn.rnn_cell import BidirectionalCell, ModifierCell, _DenseCell


class VariationalDropoutCell(ModifierCell):
    """Dropout of the inputs, first state and outputs, with the same masks until `reset`."""

    _remembers_steps = True

    def __init__(
        self,
        base_cell: Any,
        drop_inputs: float = 0.0,
        drop_states: float = 0.0,
        drop_outputs: float = 0.0,
    ) -> None:
        if drop_states and isinstance(base_cell, BidirectionalCell):
            raise MXAssertionError("drop_states needs steps; apply it to the cells inside instead")
        super().__init__(base_cell)
        self.drop_inputs, self.drop_states, self.drop_outputs = (
            drop_inputs,
            drop_states,
            drop_outputs,
        )

    def _alias(self) -> str:
        return "vardrop"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out = {self.drop_outputs}, p_state = {self.drop_states})"

    def reset(self) -> None:
        super().reset()
        self._masks: dict[str, Any] = {}

    def _drop(self, F: Any, x: Any, role: str, rate: float) -> Any:
        if rate and role not in self._masks:
            self._masks[role] = F.Dropout(F.ones_like(x), p=rate)
        return x * self._masks[role] if rate else x

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Step:
        if self.drop_states:
            states = [self._drop(F, states[0], "state", self.drop_states), *states[1:]]
        output, states = self.base_cell(self._drop(F, inputs, "input", self.drop_inputs), states)
        return self._drop(F, output, "output", self.drop_outputs), states

    def _unroll(self, *args: Any, **options: Any) -> Step:
        if self.drop_states:
            return super()._unroll(*args, **options)
        length, inputs, states, layout, merge = args
        inputs, axis, F, _ = unrolling.format_sequence(length, inputs, layout, True)
        inputs = _drop_along(F, inputs, self.drop_inputs, axis)
        with unrolling.unwrapped(self.base_cell) as cell:
            outputs, states = cell.unroll(length, inputs, states, layout, True, **options)
        outputs = _drop_along(F, outputs, self.drop_outputs, axis)
        return unrolling.format_sequence(length, outputs, layout, merge)[0], states


def _drop_along(F: Any, sequence: Any, rate: float, time_axis: int) -> Any:
    return F.Dropout(sequence, p=rate, axes=(time_axis,)) if rate else sequence


class LSTMPCell(_DenseCell):
    """An LSTM whose output is projected down to `projection_size`."""

    _kind = steps.LSTM

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        h2r_weight_initializer: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        kwargs["projection"] = projection_size, h2r_weight_initializer
        super().__init__(
            hidden_size, i2h_weight_initializer, h2h_weight_initializer, *args, **kwargs
        )
        self._projection_size = projection_size

    def _alias(self) -> str:
        return "lstmp"

    def __repr__(self) -> str:
        return self._describe(f" -> {self._projection_size}")

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        output, memory = super().state_info(batch_size)
        return [output | {"shape": (batch_size, self._projection_size)}, memory]

    def _step(
        self, F: Any, i2h: Any, h2h: Any, states: Any, name: str, h2r_weight: Any = None
    ) -> Step:
        hidden, (_, memory) = steps.lstm(F, i2h, h2h, states, name, "tanh", 1, output_name="hidden")
        size = self._projection_size
        output = F.FullyConnected(
            hidden, h2r_weight, num_hidden=size, no_bias=True, name=name + "out"
        )
        return output, [output, memory]


def dynamic_unroll(
    cell: Any,
    inputs: Any,
    begin_state: Any,
    drop_inputs: float = 0,
    drop_outputs: float = 0,
    layout: str = "TNC",
    valid_length: Any = None,
) -> Step:
    """Like `cell.unroll` with merged outputs, as a loop, so that a graph takes any length."""
    time_major = "T" + layout.replace("T", "")
    inputs, _, F, _ = unrolling.format_sequence(None, inputs, time_major, True, layout)
    inputs = _drop_along(F, inputs, drop_inputs, 0)
    if valid_length is None:
        outputs, states = F.contrib.foreach(cell, inputs, list(begin_state))
    else:

        def step(x: Any, carried: list[Any]) -> Step:
            *old, steps_left = carried
            output, new = cell(x, old)
            kept = [F.where(steps_left > 0, a, b) for a, b in zip(new, old, strict=True)]
            return output, [*kept, steps_left - 1]

        outputs, (*states, _) = F.contrib.foreach(step, inputs, [*begin_state, valid_length])
        outputs = F.SequenceMask(outputs, valid_length, use_sequence_length=True)
    outputs = _drop_along(F, outputs, drop_outputs, 0)
    return unrolling.format_sequence(None, outputs, layout, True, time_major)[0], states
