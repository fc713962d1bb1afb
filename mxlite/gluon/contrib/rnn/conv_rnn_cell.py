"""Recurrent cells whose weights are convolutions. `input_shape` leaves out the batch."""

from __future__ import annotations

from typing import Any

from ...._recurrent import steps
from ...nn.conv_layers import Sizes, checked_layout, convolution_attrs, per_axis, weight_shape
from ...rnn.rnn_cell import _WeightedCell

__all__ = [
    "Conv1DGRUCell",
    "Conv1DLSTMCell",
    "Conv1DRNNCell",
    "Conv2DGRUCell",
    "Conv2DLSTMCell",
    "Conv2DRNNCell",
    "Conv3DGRUCell",
    "Conv3DLSTMCell",
    "Conv3DRNNCell",
]


class _ConvCell(_WeightedCell):
    _rank: int

    def __init__(
        self,
        input_shape: tuple[int, ...],
        hidden_channels: int,
        i2h_kernel: Sizes,
        h2h_kernel: Sizes,
        i2h_pad: Sizes = 0,
        i2h_dilate: Sizes = 1,
        h2h_dilate: Sizes = 1,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        conv_layout: str | None = None,
        activation: Any = "tanh",
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix, params)
        self._activation, self._layout = activation, checked_layout(conv_layout, self._rank)
        self._in_channels = input_shape[self._layout.index("C") - 1]
        rows = hidden_channels * len(self._kind.gate_names)
        h2h_pad = steps.same_padding(*(per_axis(x, self._rank) for x in (h2h_kernel, h2h_dilate)))
        i2h = convolution_attrs(rows, i2h_kernel, 1, i2h_pad, i2h_dilate, 1, True, self._layout)
        h2h = convolution_attrs(rows, h2h_kernel, 1, h2h_pad, h2h_dilate, 1, True, self._layout)
        self._attrs = {"i2h": i2h, "h2h": h2h}
        self._state_shape = steps.convolved_shape(input_shape, i2h, hidden_channels)
        self._add_params(
            i2h_weight=(weight_shape(i2h, self._in_channels), i2h_weight_initializer),
            h2h_weight=(weight_shape(h2h, hidden_channels), h2h_weight_initializer),
            i2h_bias=((rows,), i2h_bias_initializer),
            h2h_bias=((rows,), h2h_bias_initializer),
        )

    def _alias(self) -> str:
        return {steps.SIMPLE: "conv_rnn", steps.LSTM: "conv_lstm", steps.GRU: "conv_gru"}[
            self._kind
        ]

    def _apply_weight(self, F: Any, source: str, name: str, *inputs: Any) -> Any:
        return F.Convolution(*inputs, name=name + source, **self._attrs[source])

    def __repr__(self) -> str:
        sizes = f"{self._in_channels or None} -> {self._attrs['i2h']['num_filter']}"
        return f"{type(self).__name__}({sizes}, {self._activation}, {self._layout})"


class Conv1DRNNCell(_ConvCell):
    """RNNCell over sequences."""

    _kind, _rank = steps.SIMPLE, 1


class Conv2DRNNCell(_ConvCell):
    """RNNCell over images."""

    _kind, _rank = steps.SIMPLE, 2


class Conv3DRNNCell(_ConvCell):
    """RNNCell over volumes."""

    _kind, _rank = steps.SIMPLE, 3


class Conv1DLSTMCell(_ConvCell):
    """LSTMCell over sequences."""

    _kind, _rank = steps.LSTM, 1


class Conv2DLSTMCell(_ConvCell):
    """LSTMCell over images."""

    _kind, _rank = steps.LSTM, 2


class Conv3DLSTMCell(_ConvCell):
    """LSTMCell over volumes."""

    _kind, _rank = steps.LSTM, 3


class Conv1DGRUCell(_ConvCell):
    """GRUCell over sequences."""

    _kind, _rank = steps.GRU, 1


class Conv2DGRUCell(_ConvCell):
    """GRUCell over images."""

    _kind, _rank = steps.GRU, 2


class Conv3DGRUCell(_ConvCell):
    """GRUCell over volumes."""

    _kind, _rank = steps.GRU, 3
