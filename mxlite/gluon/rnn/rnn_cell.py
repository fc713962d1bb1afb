"""Recurrent cells. `cell(inputs, states)` gives the output and the next states."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from ... import ndarray, symbol
from ..._recurrent import steps, unrolling
from ..._recurrent.steps import Step
from ...base import MXAssertionError
from ..block import Block, HybridBlock

__all__ = [
    "BidirectionalCell",
    "DropoutCell",
    "GRUCell",
    "HybridRecurrentCell",
    "HybridSequentialRNNCell",
    "LSTMCell",
    "ModifierCell",
    "RNNCell",
    "RecurrentCell",
    "ResidualCell",
    "SequentialRNNCell",
    "ZoneoutCell",
]

_format_sequence, _mask_sequence_variable_length = (
    unrolling.format_sequence,
    unrolling.mask_sequence,
)


def _get_begin_state(cell: Any, F: Any, begin_state: Any, inputs: Any, batch_size: int) -> Any:
    if begin_state is not None:
        return begin_state
    if F is symbol:
        return cell.begin_state(func=F.zeros, batch_size=batch_size)
    with (inputs if unrolling.is_merged(inputs) else inputs[0]).context:
        return cell.begin_state(func=F.zeros, batch_size=batch_size)


def make_state(func: Callable[..., Any], name: str, info: Any, options: dict[str, Any]) -> Any:
    settings = {**(info or {}), **options}
    settings.pop("__layout__", None)  # only a Module reads it
    return func(name=name, **settings)


class RecurrentCell(Block):
    """The base of the cells. Subclasses define `state_info` and `forward`."""

    _remembers_steps = False  # whether a step depends on earlier ones beyond its states

    def __init__(self, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix, params)
        self._modified = False
        self.reset()

    def reset(self) -> None:
        """Start on another sequence."""
        self._counter = self._init_counter = -1
        for child in self._children.values():
            if isinstance(child, RecurrentCell):
                child.reset()

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """The shape and layout of each state."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info")

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] = ndarray.zeros, **kwargs: Any
    ) -> list[Any]:
        """The states before the first step, made by a function such as nd.zeros or sym.zeros."""
        unrolling.check_not_wrapped(self)
        if self._reg_params and func in (ndarray.zeros, symbol.zeros):
            kwargs.setdefault("dtype", next(iter(self._reg_params.values())).dtype)
        infos, first = self.state_info(batch_size), self._init_counter + 1
        self._init_counter += len(infos)
        return [
            make_state(func, f"{self._prefix}begin_state_{number}", info, kwargs)
            for number, info in enumerate(infos, first)
        ]

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> Step:
        """The outputs and the last states for a sequence: a list of steps, or one array.

        The outputs are one array if `merge_outputs` is true, a list if it is false, and whichever
        is cheaper if it is None. With a `valid_length` for each sample, later outputs are zero and
        the states are those of the last valid step.
        """
        self.reset()
        inputs, _, F, batch_size = _format_sequence(length, inputs, layout, None)
        states = _get_begin_state(self, F, begin_state, inputs, batch_size)
        return self._unroll(
            length, inputs, states, layout, merge_outputs, valid_length=valid_length
        )

    def _unroll(self, *args: Any, **options: Any) -> Step:
        return unrolling.unroll_steps(self, *args, **options)

    def _get_activation(self, F: Any, inputs: Any, activation: Any, name: str | None = None) -> Any:
        return steps.activate(F, inputs, activation, name)

    def forward(self, inputs: Any, states: Any) -> Step:
        vars(self)["_counter"] += 1  # spares each step the checks of __setattr__
        return super().forward(inputs, states)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """A cell whose step can be a graph. Subclasses define `state_info` and `hybrid_forward`."""

    def hybridize(self, *args: Any, **kwargs: Any) -> None:
        super().hybridize(*args, **kwargs)
        # A graph of one step would forget, so only the cells inside become graphs.
        if any(getattr(block, "_remembers_steps", False) for block in self._descendants()):
            self._active = False


class _WeightedCell(HybridRecurrentCell):
    """A cell with a weight and a bias for its input, and the same for its last output."""

    _kind: steps.Kind
    _activation: Any = "tanh"
    _layout = "NC"
    _state_shape: tuple[int, ...]

    def _add_params(self, **shapes_and_initializers: tuple[Any, Any]) -> None:
        for name, (shape, init) in shapes_and_initializers.items():
            setattr(self, name, self._lazy_param(name, shape, init))

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        info = {"shape": (batch_size, *self._state_shape), "__layout__": self._layout}
        return [info.copy() for _ in range(self._kind.num_states)]

    def _apply_weight(self, F: Any, source: str, name: str, *inputs: Any) -> Any:
        raise NotImplementedError

    def _step(self, F: Any, i2h: Any, h2h: Any, states: Any, name: str) -> Step:
        axis = self._layout.index("C")
        return self._kind.step(F, i2h, h2h, states, name, self._activation, axis)

    def hybrid_forward(
        self,
        F: Any,
        inputs: Any,
        states: Any,
        i2h_weight: Any,
        h2h_weight: Any,
        i2h_bias: Any,
        h2h_bias: Any,
        **more: Any,
    ) -> Step:
        name = f"t{self._counter}_"
        i2h = self._apply_weight(F, "i2h", name, inputs, i2h_weight, i2h_bias)
        h2h = self._apply_weight(F, "h2h", name, states[0], h2h_weight, h2h_bias)
        return self._step(F, i2h, h2h, states, name, **more)


class _DenseCell(_WeightedCell):
    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: Any = None,
        *,
        projection: tuple[int, Any] | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._hidden_size, self._input_size = hidden_size, input_size
        self._state_shape = (hidden_size,)
        self._rows = rows = hidden_size * len(self._kind.gate_names)
        output_size = projection[0] if projection else hidden_size
        self._add_params(
            i2h_weight=((rows, input_size), i2h_weight_initializer),
            h2h_weight=((rows, output_size), h2h_weight_initializer),
            **{"h2r_weight": ((output_size, hidden_size), projection[1])} if projection else {},
            i2h_bias=((rows,), i2h_bias_initializer),
            h2h_bias=((rows,), h2h_bias_initializer),
        )

    def _apply_weight(self, F: Any, source: str, name: str, *inputs: Any) -> Any:
        return F.FullyConnected(*inputs, num_hidden=self._rows, name=name + source)

    def _describe(self, suffix: str = "") -> str:
        rows, columns = self._reg_params["i2h_weight"].shape
        return f"{type(self).__name__}({columns or None} -> {rows}{suffix})"

    def __repr__(self) -> str:
        return self._describe()


class RNNCell(_DenseCell):
    """The plain recurrent cell: activation(W x + b + U h + c)."""

    _kind = steps.SIMPLE

    def __init__(
        self, hidden_size: int, activation: Any = "tanh", *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(hidden_size, *args, **kwargs)
        self._activation = activation

    def _alias(self) -> str:
        return "rnn"

    def __repr__(self) -> str:
        return self._describe(f", {self._activation}")


class LSTMCell(_DenseCell):
    """Long short-term memory. Its states are the output and the memory."""

    _kind = steps.LSTM

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: Any = None,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
    ) -> None:
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        super().__init__(hidden_size, *weights, *biases, input_size, prefix, params)
        self._activation, self._recurrent_activation = activation, recurrent_activation

    def _alias(self) -> str:
        return "lstm"

    def _step(self, F: Any, i2h: Any, h2h: Any, states: Any, name: str) -> Step:
        return steps.lstm(
            F, i2h, h2h, states, name, self._activation, 1, self._recurrent_activation
        )


class GRUCell(_DenseCell):
    """The gated recurrent unit, with the reset gate applied after the weights."""

    _kind = steps.GRU

    def _alias(self) -> str:
        return "gru"


class _CellGroup(RecurrentCell):
    @property
    def _cells(self) -> list[Any]:
        return list(self._children.values())

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [info for cell in self._cells for info in cell.state_info(batch_size)]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] = ndarray.zeros, **kwargs: Any
    ) -> list[Any]:
        unrolling.check_not_wrapped(self)
        kwargs |= {"batch_size": batch_size, "func": func}
        return [state for cell in self._cells for state in cell.begin_state(**kwargs)]


class _Stack(_CellGroup):
    def add(self, cell: RecurrentCell) -> None:
        self.register_child(cell)

    def __getitem__(self, i: int) -> Any:
        return self._cells[i]

    def __len__(self) -> int:
        return len(self._children)

    def __repr__(self) -> str:
        return self._list_blocks(self._children)

    def forward(self, inputs: Any, states: Any) -> Step:
        self._counter += 1
        return unrolling.step_stack(self._cells, inputs, states)

    def _unroll(self, *args: Any, **options: Any) -> Step:
        return unrolling.unroll_stack(self._cells, *args, **options)


class SequentialRNNCell(_Stack):
    """Cells on top of one another."""


class HybridSequentialRNNCell(_Stack, HybridRecurrentCell):
    """Hybrid cells on top of one another."""

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Step:
        return self.forward(inputs, states)


class BidirectionalCell(_CellGroup, HybridRecurrentCell):
    """Joins the outputs of one cell that reads forwards and one that reads backwards."""

    def __init__(self, l_cell: Any, r_cell: Any, output_prefix: str = "bi_") -> None:
        super().__init__(prefix="")
        self.register_child(l_cell, "l_cell")
        self.register_child(r_cell, "r_cell")
        self._output_prefix = output_prefix

    def __repr__(self) -> str:
        return "{}(forward={}, backward={})".format(type(self).__name__, *self._cells)

    def forward(self, inputs: Any, states: Any) -> Step:
        raise NotImplementedError("a BidirectionalCell cannot be stepped; use unroll")

    def _unroll(self, *args: Any, **options: Any) -> Step:
        return unrolling.unroll_both_ways(self._cells, self._output_prefix, *args, **options)


class DropoutCell(HybridRecurrentCell):
    """Dropout between the cells of a stack."""

    def __init__(
        self, rate: float, axes: tuple[int, ...] = (), prefix: str | None = None, params: Any = None
    ) -> None:
        super().__init__(prefix, params)
        self._rate, self._axes = rate, axes

    def _alias(self) -> str:
        return "dropout"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return []

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Step:
        if self._rate == 0:
            return inputs, states
        return F.Dropout(
            inputs, p=self._rate, axes=self._axes, name=f"t{self._counter}_fwd"
        ), states

    def _unroll(self, *args: Any, **options: Any) -> Step:
        return unrolling.unroll_at_once(self, *args, **options)


class ModifierCell(HybridRecurrentCell):
    """Wraps a cell, which must then be used only through this one."""

    def __init__(self, base_cell: Any) -> None:
        unrolling.check_not_wrapped(base_cell)
        super().__init__(prefix=base_cell.prefix + self._alias())
        self.base_cell = base_cell
        base_cell._modified = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell})"

    @property
    def params(self) -> Any:
        return self.base_cell.params

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return self.base_cell.state_info(batch_size)

    def begin_state(  # type: ignore[override]
        self, func: Callable[..., Any] = symbol.zeros, **kwargs: Any
    ) -> list[Any]:
        unrolling.check_not_wrapped(self)
        with unrolling.unwrapped(self.base_cell) as cell:
            return cell.begin_state(func=func, **kwargs)


class ZoneoutCell(ModifierCell):
    """In training, each element of the output and the states may keep its last value."""

    _remembers_steps = True

    def __init__(
        self, base_cell: Any, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        if isinstance(base_cell, BidirectionalCell):
            raise MXAssertionError("zoneout needs steps; apply it to the cells inside instead")
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states

    def _alias(self) -> str:
        return "zoneout"

    def __repr__(self) -> str:
        rates = f"p_out={self.zoneout_outputs}, p_state={self.zoneout_states}"
        return f"{type(self).__name__}({rates}, {self.base_cell})"

    def reset(self) -> None:
        super().reset()
        self._prev_output = None

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Step:
        rates = self.zoneout_outputs, self.zoneout_states
        step = steps.zoneout(F, self.base_cell(inputs, states), self._prev_output, states, rates)
        self._prev_output = step[0]
        return step


class ResidualCell(ModifierCell):
    """Adds the input to the output."""

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Step:
        output, states = self.base_cell(inputs, states)
        return F.elemwise_add(output, inputs, name=f"t{self._counter}_fwd"), states

    def _unroll(self, *args: Any, **options: Any) -> Step:
        return unrolling.unroll_residual(self.base_cell, operator.add, *args, **options)
