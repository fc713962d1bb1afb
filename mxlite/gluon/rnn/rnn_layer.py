"""Recurrent layers on the fused RNN operator.

`layer(inputs)` gives the outputs, and `layer(inputs, states)` the outputs and the last states.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ... import ndarray
from ..._recurrent import steps, unrolling
from ...base import MXAssertionError, MXValueError, UnsupportedError
from ..block import HybridBlock
from ..parameter import Parameter
from . import rnn_cell


class _RNNLayer(HybridBlock):
    def __init__(
        self,
        mode: str,
        hidden_size: int,
        num_layers: int,
        layout: str,
        dropout: float,
        bidirectional: bool,
        input_size: int,
        initializers: dict[str, Any],
        dtype: Any,
        projection_size: int | None = None,
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        if layout not in ("TNC", "NTC"):
            raise MXAssertionError(f"the layout must be TNC or NTC, not {layout!r}")
        if mode not in steps.KINDS:
            raise MXValueError(
                f"the activation must be relu or tanh, not {mode.removeprefix('rnn_')}"
            )
        super().__init__(**kwargs)
        self._mode, self._layout, self._dropout = mode, layout, dropout
        self._hidden_size, self._projection_size = hidden_size, projection_size
        self._input_size, self._num_layers = input_size, num_layers
        self._dir = 2 if bidirectional else 1
        self._gates = len(steps.KINDS[mode].gate_names)
        self._use_sequence_length = use_sequence_length
        self._attrs = {"mode": mode, "state_size": hidden_size, "num_layers": num_layers}
        self._attrs |= {"bidirectional": bidirectional, "p": dropout}
        if projection_size:
            self._attrs["projection_size"] = projection_size
        if use_sequence_length:
            self._attrs["use_sequence_length"] = True
        self._add_params(initializers, dtype)

    def _add_params(self, initializers: dict[str, Any], dtype: Any) -> None:
        rows = self._gates * self._hidden_size
        output_size = self._projection_size or self._hidden_size
        for layer in range(self._num_layers):
            shapes: dict[str, tuple[int, ...]] = {
                "i2h_weight": (rows, output_size * self._dir if layer else self._input_size),
                "h2h_weight": (rows, output_size),
                "i2h_bias": (rows,),
                "h2h_bias": (rows,),
            }
            if self._projection_size:
                shapes["h2r_weight"] = output_size, self._hidden_size
            for direction in "lr"[: self._dir]:
                for role, shape in shapes.items():
                    name = f"{direction}{layer}_{role}"
                    setattr(
                        self, name, self._lazy_param(name, shape, initializers[role], dtype=dtype)
                    )
        # The operator takes all the weights, and then all the biases.
        self._packed_order = sorted(self._reg_params, key=lambda name: name.endswith("bias"))

    def __repr__(self) -> str:
        columns = self._reg_params["l0_i2h_weight"].shape[1]
        parts = [f"{columns or None} -> {self._hidden_size}", self._layout]
        parts += [f"num_layers={self._num_layers}"] * (self._num_layers != 1)
        parts += [f"dropout={self._dropout}"] * (self._dropout != 0)
        parts += ["bidirectional"] * (self._dir == 2)
        return f"{type(self).__name__}({', '.join(parts)})"

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """Files name the parameters as if the layer were a stack of cells."""

        def path(match: re.Match[str]) -> str:
            cell = f"{match[1]}_cell." if self._dir == 2 else ""
            return f"_unfused.{match[2]}.{cell}"

        return {
            (prefix and prefix + ".") + re.sub(r"^([lr])(\d+)_", path, key): param
            for key, param in super()._collect_params_with_prefix().items()
        }

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        sizes = [self._projection_size or self._hidden_size, self._hidden_size]
        dtype = self._reg_params["l0_h2h_bias"].dtype
        return [
            {
                "shape": (self._num_layers * self._dir, batch_size, size),
                "__layout__": "LNC",
                "dtype": dtype,
            }
            for size in sizes[: steps.KINDS[self._mode].num_states]
        ]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] = ndarray.zeros, **kwargs: Any
    ) -> list[Any]:
        """The states before the first step, made by a function such as nd.zeros or sym.zeros."""
        return [
            rnn_cell.make_state(func, f"{self.prefix}h0_{number}", info, kwargs)
            for number, info in enumerate(self.state_info(batch_size))
        ]

    def _unfuse(self) -> rnn_cell.HybridSequentialRNNCell:
        """The same network, on the same parameters, from cells that can be stepped."""
        if self._projection_size or "lstm_state_clip_min" in self._attrs:
            raise UnsupportedError("a layer that projects or clips its states cannot be unfused")

        def cell(prefix: str) -> Any:
            cell_class: Any = {"lstm": rnn_cell.LSTMCell, "gru": rnn_cell.GRUCell}.get(self._mode)
            settings = {
                "prefix": prefix,
                "i2h_bias_initializer": None,
                "h2h_bias_initializer": None,
            }
            if cell_class is None:
                cell_class, settings["activation"] = (
                    rnn_cell.RNNCell,
                    self._mode.removeprefix("rnn_"),
                )
            return cell_class(self._hidden_size, **settings)

        stack = rnn_cell.HybridSequentialRNNCell(prefix=self.prefix, params=self.params)
        with stack.name_scope():
            for layer in range(self._num_layers):
                if layer and self._dropout:
                    stack.add(rnn_cell.DropoutCell(self._dropout))
                cells = [cell(f"{direction}{layer}_") for direction in "lr"[: self._dir]]
                stack.add(rnn_cell.BidirectionalCell(*cells) if self._dir == 2 else cells[0])
        return stack

    def __call__(self, inputs: Any, states: Any = None, sequence_length: Any = None) -> Any:
        if (sequence_length is not None) != self._use_sequence_length:
            raise MXValueError(
                "a layer takes sequence_length if and only if use_sequence_length is set"
            )
        if unrolling.is_merged(states):
            states = [states]
        if sequence_length is not None:
            return super().__call__(inputs, states, sequence_length)
        return super().__call__(inputs) if states is None else super().__call__(inputs, states)

    def hybrid_forward(
        self, F: Any, inputs: Any, states: Any = None, sequence_length: Any = None, **weights: Any
    ) -> Any:
        if self._layout == "NTC":
            inputs = F.swapaxes(inputs, dim1=0, dim2=1)
        first_states = states
        if states is None:
            first_states = self.begin_state(inputs.shape[1] if F is ndarray else 0, F.zeros)
        flat = [weights[name].reshape((-1,)) for name in self._packed_order]
        packed = F._internal._rnn_param_concat(*flat, dim=0)
        lengths = [] if sequence_length is None else [sequence_length]
        result = F.RNN(
            inputs, packed, *first_states, *lengths, state_outputs=states is not None, **self._attrs
        )
        outputs, *last_states = [result] if states is None else result
        if self._layout == "NTC":
            outputs = F.swapaxes(outputs, dim1=0, dim2=1)
        return outputs if states is None else (outputs, last_states)


def _by_role(*initializers: Any) -> dict[str, Any]:
    roles = "i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias", "h2r_weight"
    return dict(zip(roles, initializers, strict=False))


class RNN(_RNNLayer):
    """Layers of plain recurrent cells, with the activation "relu" or "tanh"."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        weights = i2h_weight_initializer, h2h_weight_initializer
        initializers = _by_role(*weights, i2h_bias_initializer, h2h_bias_initializer)
        super().__init__(f"rnn_{activation}", *shape, initializers, dtype, **kwargs)


class LSTM(_RNNLayer):
    """Layers of long short-term memory. The outputs may be projected, and the memory clipped."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Any = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        initializers = _by_role(*weights, *biases, h2r_weight_initializer)
        super().__init__("lstm", *shape, initializers, dtype, projection_size, **kwargs)
        clipping = {"min": state_clip_min, "max": state_clip_max, "nan": state_clip_nan or None}
        self._attrs |= {f"lstm_state_clip_{k}": x for k, x in clipping.items() if x is not None}


class GRU(_RNNLayer):
    """Layers of gated recurrent units."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        weights = i2h_weight_initializer, h2h_weight_initializer
        initializers = _by_role(*weights, i2h_bias_initializer, h2h_bias_initializer)
        super().__init__("gru", *shape, initializers, dtype, **kwargs)
