"""Recurrent cells that build symbols."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from .. import initializer, ndarray, symbol
from .._recurrent import steps, unrolling
from .._recurrent.steps import Step
from ..base import MXAssertionError, MXValueError
from ..symbol import Symbol

__all__ = [
    "BaseConvRNNCell",
    "BaseRNNCell",
    "BidirectionalCell",
    "ConvGRUCell",
    "ConvLSTMCell",
    "ConvRNNCell",
    "DropoutCell",
    "FusedRNNCell",
    "GRUCell",
    "LSTMCell",
    "ModifierCell",
    "RNNCell",
    "RNNParams",
    "ResidualCell",
    "SequentialRNNCell",
    "ZoneoutCell",
]

Weights = Mapping[str, ndarray.NDArray]


def _leaky(x: Symbol, name: str | None = None) -> Symbol:
    return symbol.LeakyReLU(x, act_type="leaky", slope=0.2, name=name)


class RNNParams:
    """Variables by name. Cells that are given the same RNNParams share their weights."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._params: dict[str, Symbol] = {}

    def get(self, name: str, **kwargs: Any) -> Symbol:
        """The variable `prefix + name`, made with `kwargs` if it is new."""
        key = self._prefix + name
        if key not in self._params:
            self._params[key] = symbol.var(key, **kwargs)
        return self._params[key]


class BaseRNNCell:
    """Subclasses define `state_info`, and `__call__(inputs, states)` for one step."""

    _num_hidden: int

    def __init__(self, prefix: str = "", params: RNNParams | None = None) -> None:
        self._prefix = prefix
        self._params = RNNParams(prefix) if params is None else params
        self._modified = False
        self.reset()

    def _parts(self) -> list[BaseRNNCell]:
        """The cells inside this one."""
        return getattr(self, "_cells", [])

    def reset(self) -> None:
        """Start on another graph."""
        self._counter = self._init_counter = -1
        for cell in self._parts():
            cell.reset()

    def __call__(self, inputs: Symbol, states: Any) -> Step:
        raise NotImplementedError(f"{type(self).__name__} cannot be stepped; use unroll")

    @property
    def params(self) -> RNNParams:
        return self._params

    @property
    def state_info(self) -> list[dict[str, Any]]:
        """The shape and layout of each state."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info")

    @property
    def state_shape(self) -> list[tuple[int, ...]]:
        return [info["shape"] for info in self.state_info]

    @property
    def _gate_names(self) -> tuple[str, ...]:
        return ()

    def begin_state(
        self, func: Callable[..., Symbol] = symbol.zeros, **kwargs: Any
    ) -> list[Symbol]:
        """The states before the first step, made by a function such as sym.zeros or sym.var."""
        unrolling.check_not_wrapped(self)
        first = self._init_counter + 1
        self._init_counter += len(self.state_info)
        return [
            func(name=f"{self._prefix}begin_state_{number}", **kwargs | (info or {}))
            for number, info in enumerate(self.state_info, first)
        ]

    def _gates_by_weight(self) -> dict[str, list[str]]:
        return {
            f"{self._prefix}{source}_{kind}": [
                f"{self._prefix}{source}{gate}_{kind}" for gate in self._gate_names
            ]
            for source in ("i2h", "h2h")
            for kind in ("weight", "bias")
            if self._gate_names
        }

    def unpack_weights(self, args: Weights) -> dict[str, Any]:
        """A copy of `args` in which each gate has arrays of its own."""
        result = dict(args)
        for name, gates in self._gates_by_weight().items():
            packed = result.pop(name)
            rows = packed.reshape((len(gates), -1, *packed.shape[1:]))
            result |= {gate: part.copy() for gate, part in zip(gates, rows, strict=True)}
        for cell in self._parts():
            result = cell.unpack_weights(result)
        return result

    def pack_weights(self, args: Weights) -> dict[str, Any]:
        """The reverse of `unpack_weights`."""
        result = dict(args)
        for name, gates in self._gates_by_weight().items():
            result[name] = ndarray.concat(*map(result.pop, gates), dim=0)
        for cell in self._parts():
            result = cell.pack_weights(result)
        return result

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Step:
        """The outputs and the last states for a sequence: a list of steps, or one symbol.

        The outputs are one symbol if `merge_outputs` is true, a list if it is false, and whichever
        is cheaper if it is None.
        """
        self.reset()
        states = self.begin_state() if begin_state is None else begin_state
        return self._unroll(length, inputs, states, layout, merge_outputs)

    def _unroll(self, *args: Any) -> Step:
        return unrolling.unroll_steps(self, *args)

    def _get_activation(self, inputs: Symbol, activation: Any, name: str | None = None) -> Symbol:
        return steps.activate(symbol, inputs, activation, name)


class _WeightedCell(BaseRNNCell):
    """A cell with a weight and a bias for its input, and the same for its last output."""

    _kind: steps.Kind
    _layout = "NC"

    def __init__(
        self, num_hidden: int, activation: Any, prefix: str, params: Any, **initializers: Any
    ) -> None:
        super().__init__(prefix, params)
        self._num_hidden, self._activation = num_hidden, activation
        self._state_shape: tuple[int, ...] = (0, num_hidden)
        self._iW, self._hW, self._iB, self._hB = (
            self.params.get(name, init=initializers.get(name))
            for name in ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias")
        )

    @property
    def state_info(self) -> list[dict[str, Any]]:
        info = {"shape": self._state_shape, "__layout__": self._layout}
        return [info.copy() for _ in range(self._kind.num_states)]

    @property
    def _gate_names(self) -> tuple[str, ...]:
        return self._kind.gate_names

    def _apply_weights(self, inputs: Symbol, states: Any, name: str) -> tuple[Symbol, Symbol]:
        dense = partial(symbol.FullyConnected, num_hidden=self._num_hidden * len(self._gate_names))
        return (
            dense(inputs, self._iW, self._iB, name=name + "i2h"),
            dense(states[0], self._hW, self._hB, name=name + "h2h"),
        )

    def __call__(self, inputs: Symbol, states: Any) -> Step:
        self._counter += 1
        name = f"{self._prefix}t{self._counter}_"
        weighted = self._apply_weights(inputs, states, name)
        axis = self._layout.index("C")
        return self._kind.step(symbol, *weighted, states, name, self._activation, axis)


class RNNCell(_WeightedCell):
    """The plain recurrent cell."""

    _kind = steps.SIMPLE

    def __init__(
        self, num_hidden: int, activation: Any = "tanh", prefix: str = "rnn_", params: Any = None
    ) -> None:
        super().__init__(num_hidden, activation, prefix, params)


class LSTMCell(_WeightedCell):
    """Long short-term memory. The bias of its forget gate starts at `forget_bias`."""

    _kind = steps.LSTM

    def __init__(
        self, num_hidden: int, prefix: str = "lstm_", params: Any = None, forget_bias: float = 1.0
    ) -> None:
        bias = initializer.LSTMBias(forget_bias=forget_bias)
        super().__init__(num_hidden, "tanh", prefix, params, i2h_bias=bias)


class GRUCell(_WeightedCell):
    """The gated recurrent unit, with the reset gate applied after the weights."""

    _kind = steps.GRU

    def __init__(self, num_hidden: int, prefix: str = "gru_", params: Any = None) -> None:
        super().__init__(num_hidden, "tanh", prefix, params)


class BaseConvRNNCell(_WeightedCell):
    """A cell whose weights are convolutions. `input_shape` includes the batch."""

    _default_prefix = ""

    def __init__(
        self,
        input_shape: tuple[int, ...],
        num_hidden: int,
        h2h_kernel: Any = (3, 3),
        h2h_dilate: Any = (1, 1),
        i2h_kernel: Any = (3, 3),
        i2h_stride: Any = (1, 1),
        i2h_pad: Any = (1, 1),
        i2h_dilate: Any = (1, 1),
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        activation: Any = _leaky,
        prefix: str | None = None,
        params: Any = None,
        conv_layout: str = "NCHW",
    ) -> None:
        super().__init__(
            num_hidden,
            activation,
            self._default_prefix if prefix is None else prefix,
            params,
            i2h_weight=i2h_weight_initializer,
            h2h_weight=h2h_weight_initializer,
            i2h_bias=i2h_bias_initializer,
            h2h_bias=h2h_bias_initializer,
        )
        self._layout = conv_layout
        common = {"num_filter": num_hidden * len(self._gate_names), "layout": conv_layout}
        self._i2h = dict(
            common, kernel=i2h_kernel, stride=i2h_stride, pad=i2h_pad, dilate=i2h_dilate
        )
        h2h_pad = steps.same_padding(h2h_kernel, h2h_dilate)
        self._h2h = dict(common, kernel=h2h_kernel, pad=h2h_pad, dilate=h2h_dilate)
        self._state_shape = (0, *steps.convolved_shape(input_shape[1:], self._i2h, num_hidden))

    def _apply_weights(self, inputs: Symbol, states: Any, name: str) -> tuple[Symbol, Symbol]:
        return (
            symbol.Convolution(inputs, self._iW, self._iB, name=name + "i2h", **self._i2h),
            symbol.Convolution(states[0], self._hW, self._hB, name=name + "h2h", **self._h2h),
        )

    _conv_forward = _apply_weights


class ConvRNNCell(BaseConvRNNCell):
    """RNNCell over images."""

    _kind, _default_prefix = steps.SIMPLE, "ConvRNN_"


class ConvLSTMCell(BaseConvRNNCell):
    """LSTMCell over images."""

    _kind, _default_prefix = steps.LSTM, "ConvLSTM_"


class ConvGRUCell(BaseConvRNNCell):
    """GRUCell over images."""

    _kind, _default_prefix = steps.GRU, "ConvGRU_"


class FusedRNNCell(BaseRNNCell):
    """Whole layers on the RNN operator, with all their weights in one array.

    It can only be unrolled, and returns its last states only with `get_next_state`.
    """

    def __init__(
        self,
        num_hidden: int,
        num_layers: int = 1,
        mode: str = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
        get_next_state: bool = False,
        forget_bias: float = 1.0,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(f"{mode}_" if prefix is None else prefix, params)
        self._num_hidden, self._num_layers, self._mode = num_hidden, num_layers, mode
        self._bidirectional, self._dropout = bidirectional, dropout
        self._get_next_state, self._forget_bias = get_next_state, forget_bias
        self._init = initializer.FusedRNN(
            None, num_hidden, num_layers, mode, bidirectional, forget_bias
        )
        self._parameter = self.params.get("parameters", init=self._init)

    @property
    def state_info(self) -> list[dict[str, Any]]:
        shape = self._num_layers * (1 + self._bidirectional), 0, self._num_hidden
        count = steps.KINDS[self._mode].num_states
        return [{"shape": shape, "__layout__": "LNC"} for _ in range(count)]

    @property
    def _gate_names(self) -> tuple[str, ...]:
        return steps.KINDS[self._mode].gate_names

    def unpack_weights(self, args: Weights) -> dict[str, Any]:
        result = dict(args)
        packed = result.pop(self._parameter.name)
        per_input = self._num_hidden * len(self._gate_names) * (1 + self._bidirectional)
        others = sum(math.prod(shape) for _, shape in self._init._pieces(0))
        num_inputs, rest = divmod(packed.size - others, per_input)
        if rest or num_inputs < 1:
            raise MXValueError(f"{packed.size} weights do not fit {self._parameter.name}")
        end = 0
        for name, shape in self._init._pieces(num_inputs):
            start, end = end, end + math.prod(shape)
            result[self._prefix + name] = packed[start:end].reshape(shape).copy()
        return result

    def pack_weights(self, args: Weights) -> dict[str, Any]:
        result = dict(args)
        num_inputs = args[f"{self._prefix}l0_i2h{self._gate_names[0]}_weight"].shape[1]
        pieces = [
            result.pop(self._prefix + name).reshape((math.prod(shape),))
            for name, shape in self._init._pieces(num_inputs)
        ]
        return result | {self._parameter.name: ndarray.concat(*pieces, dim=0)}

    def _unroll(self, *args: Any) -> Step:
        length, inputs, states, layout, merge = args
        time_major = "T" + layout.replace("T", "")
        outputs, *states = symbol.RNN(
            unrolling.format_sequence(length, inputs, time_major, True, layout)[0],
            self._parameter,
            *states,
            state_size=self._num_hidden,
            num_layers=self._num_layers,
            bidirectional=self._bidirectional,
            p=self._dropout,
            state_outputs=self._get_next_state,
            mode=self._mode,
            name=self._prefix + "rnn",
        )
        return unrolling.format_sequence(length, outputs, layout, merge, time_major)[0], states

    def unfuse(self) -> SequentialRNNCell:
        """The same network from cells that can be stepped."""

        def cell(prefix: str) -> BaseRNNCell:
            if self._mode == "lstm":
                return LSTMCell(self._num_hidden, prefix, forget_bias=self._forget_bias)
            if self._mode == "gru":
                return GRUCell(self._num_hidden, prefix)
            return RNNCell(self._num_hidden, self._mode.removeprefix("rnn_"), prefix)

        stack = SequentialRNNCell()
        for layer in range(self._num_layers):
            if layer and self._dropout:
                stack.add(DropoutCell(self._dropout, f"{self._prefix}_dropout{layer - 1}_"))
            onward = cell(f"{self._prefix}l{layer}_")
            if self._bidirectional:
                backward = cell(f"{self._prefix}r{layer}_")
                onward = BidirectionalCell(onward, backward, None, f"{self._prefix}bi_l{layer}_")
            stack.add(onward)
        return stack


class _CellGroup(BaseRNNCell):
    def __init__(self, params: Any = None) -> None:
        self._cells: list[BaseRNNCell] = []
        super().__init__("", params)

    def _include(self, cell: BaseRNNCell) -> None:
        self._cells.append(cell)
        self.params._params.update(cell.params._params)

    @property
    def state_info(self) -> list[dict[str, Any]]:
        return [info for cell in self._cells for info in cell.state_info]

    def begin_state(
        self, func: Callable[..., Symbol] = symbol.zeros, **kwargs: Any
    ) -> list[Symbol]:
        unrolling.check_not_wrapped(self)
        return [state for cell in self._cells for state in cell.begin_state(func, **kwargs)]


class SequentialRNNCell(_CellGroup):
    """Cells on top of one another."""

    add = _CellGroup._include

    def __call__(self, inputs: Symbol, states: Any) -> Step:
        self._counter += 1
        return unrolling.step_stack(self._cells, inputs, states)

    def _unroll(self, *args: Any) -> Step:
        return unrolling.unroll_stack(self._cells, *args)


class BidirectionalCell(_CellGroup):
    """Joins the outputs of one cell that reads forwards and one that reads backwards."""

    def __init__(
        self,
        l_cell: BaseRNNCell,
        r_cell: BaseRNNCell,
        params: Any = None,
        output_prefix: str = "bi_",
    ) -> None:
        super().__init__(params)
        self._output_prefix = output_prefix
        self._include(l_cell)
        self._include(r_cell)

    def _unroll(self, *args: Any) -> Step:
        return unrolling.unroll_both_ways(self._cells, self._output_prefix, *args)


class DropoutCell(BaseRNNCell):
    """Dropout between the cells of a stack."""

    def __init__(self, dropout: float, prefix: str = "dropout_", params: Any = None) -> None:
        super().__init__(prefix, params)
        if not 0 <= dropout <= 1:
            raise MXValueError(f"dropout must be a probability, not {dropout}")
        self.dropout = dropout

    @property
    def state_info(self) -> list[dict[str, Any]]:
        return []

    def __call__(self, inputs: Symbol, states: Any) -> Step:
        return symbol.Dropout(inputs, p=self.dropout) if self.dropout else inputs, states

    def _unroll(self, *args: Any) -> Step:
        return unrolling.unroll_at_once(self, *args)


class ModifierCell(BaseRNNCell):
    """Wraps a cell, which must then be used only through this one."""

    def __init__(self, base_cell: BaseRNNCell) -> None:
        self.base_cell = base_cell
        base_cell._modified = True
        super().__init__("", base_cell.params)

    def _parts(self) -> list[BaseRNNCell]:
        return [self.base_cell]

    @property
    def state_info(self) -> list[dict[str, Any]]:
        return self.base_cell.state_info

    def begin_state(
        self, func: Callable[..., Symbol] = symbol.zeros, **kwargs: Any
    ) -> list[Symbol]:
        unrolling.check_not_wrapped(self)
        with unrolling.unwrapped(self.base_cell) as cell:
            return cell.begin_state(kwargs.pop("init_sym", func), **kwargs)


class ZoneoutCell(ModifierCell):
    """In training, each element of the output and the states may keep its last value."""

    def __init__(
        self, base_cell: BaseRNNCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        if isinstance(base_cell, (FusedRNNCell, BidirectionalCell)):
            raise MXAssertionError(f"zoneout needs steps, which {type(base_cell).__name__} lacks")
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states

    def reset(self) -> None:
        super().reset()
        self.prev_output = None

    def __call__(self, inputs: Symbol, states: Any) -> Step:
        rates = self.zoneout_outputs, self.zoneout_states
        step = steps.zoneout(
            symbol, self.base_cell(inputs, states), self.prev_output, states, rates
        )
        self.prev_output = step[0]
        return step


class ResidualCell(ModifierCell):
    """Adds the input to the output."""

    @staticmethod
    def _add(output: Symbol, inputs: Symbol) -> Symbol:
        return symbol.elemwise_add(output, inputs, name=f"{output.name}_plus_residual")

    def __call__(self, inputs: Symbol, states: Any) -> Step:
        output, states = self.base_cell(inputs, states)
        return self._add(output, inputs), states

    def _unroll(self, *args: Any) -> Step:
        return unrolling.unroll_residual(self.base_cell, self._add, *args)
