"""The arithmetic of one time step.

Each kind of cell starts from `i2h` and `h2h`, the input and the last output after their weights,
with the gates side by side along `axis`. It returns the output and the new states. `name` goes
before the names of its nodes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..base import MXAssertionError

Step = tuple[Any, list[Any]]


def activate(F: Any, x: Any, activation: Any, name: str | None = None) -> Any:
    """`activation` is the name of one, a block, or a function that takes `name`."""
    if isinstance(activation, str):
        return F.Activation(x, act_type=activation, name=name)
    return activation(x) if hasattr(activation, "name_scope") else activation(x, name=name)


def simple(F: Any, i2h: Any, h2h: Any, _: Any, name: str, activation: Any, axis: int) -> Step:
    output = activate(F, i2h + h2h, activation, name + "out")
    return output, [output]


def lstm(
    F: Any,
    i2h: Any,
    h2h: Any,
    states: Sequence[Any],
    name: str,
    activation: Any,
    axis: int,
    gate_activation: Any = "sigmoid",
    output_name: str = "out",
) -> Step:
    parts = F.split(i2h + h2h, num_outputs=4, axis=axis, name=name + "slice")
    functions = gate_activation, gate_activation, activation, gate_activation
    admit, keep, candidate, reveal = (
        activate(F, part, function, name + letter)
        for part, function, letter in zip(parts, functions, "ifco", strict=True)
    )
    memory = F.elemwise_add(keep * states[1], admit * candidate, name=name + "state")
    output = F.elemwise_mul(reveal, activate(F, memory, activation), name=name + output_name)
    return output, [output, memory]


def gru(
    F: Any, i2h: Any, h2h: Any, states: Sequence[Any], name: str, activation: Any, axis: int
) -> Step:
    x_reset, x_keep, x_new = F.split(i2h, num_outputs=3, axis=axis, name=name + "i2h_slice")
    h_reset, h_keep, h_new = F.split(h2h, num_outputs=3, axis=axis, name=name + "h2h_slice")
    reset = activate(F, x_reset + h_reset, "sigmoid", name + "r_act")
    keep = activate(F, x_keep + h_keep, "sigmoid", name + "z_act")
    candidate = activate(F, x_new + reset * h_new, activation, name + "h_act")
    output = F.elemwise_add(candidate, keep * (states[0] - candidate), name=name + "out")
    return output, [output]


class Kind(NamedTuple):
    step: Callable[..., Step]
    gate_names: tuple[str, ...]
    num_states: int


SIMPLE = Kind(simple, ("",), 1)
LSTM = Kind(lstm, ("_i", "_f", "_c", "_o"), 2)
GRU = Kind(gru, ("_r", "_z", "_o"), 1)
KINDS = {"rnn_relu": SIMPLE, "rnn_tanh": SIMPLE, "lstm": LSTM, "gru": GRU}  # by the mode of nd.RNN


def zoneout(
    F: Any, step: Step, last_output: Any, last_states: Sequence[Any], rates: tuple[float, float]
) -> Step:
    """In training, each element of the output and of the states may keep its last value."""

    def mix(new: Any, old: Any, rate: float) -> Any:
        if rate == 0:
            return new
        is_new = F.Dropout(F.ones_like(new), p=rate)
        return F.where(is_new, new, F.zeros_like(new) if old is None else old)

    output, states = step
    mixed = [mix(new, old, rates[1]) for new, old in zip(states, last_states, strict=True)]
    return mix(output, last_output, rates[0]), mixed


def same_padding(kernel: Sequence[int], dilation: Sequence[int]) -> tuple[int, ...]:
    """The padding with which a convolution keeps the size of a state."""
    if not all(size % 2 for size in kernel):
        raise MXAssertionError(f"the sizes of h2h_kernel must be odd, not {kernel}")
    return tuple(step * (size // 2) for size, step in zip(kernel, dilation, strict=True))


def convolved_shape(extents: Sequence[int], attrs: dict[str, Any], channels: int) -> Any:
    """The shape of one sample after a convolution, from the shape before it."""
    position = attrs["layout"].index("C") - 1
    spatial = [extent for axis, extent in enumerate(extents) if axis != position]
    windows = zip(
        spatial, *(attrs[key] for key in ("kernel", "stride", "pad", "dilate")), strict=True
    )
    shape = [
        extent and (extent + 2 * pad - dilate * (kernel - 1) - 1) // stride + 1
        for extent, kernel, stride, pad, dilate in windows
    ]
    shape.insert(position, channels)
    return tuple(shape)
