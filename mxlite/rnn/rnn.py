"""Checkpoints with a weight for each gate, which fused and unfused cells can both load."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from .. import symbol
from ..model import load_checkpoint, save_checkpoint
from .rnn_cell import BaseRNNCell


def _as_list(cells: Any) -> list[BaseRNNCell]:
    return [cells] if isinstance(cells, BaseRNNCell) else cells


def rnn_unroll(
    cell: BaseRNNCell,
    length: int,
    inputs: Any = None,
    begin_state: Any = None,
    input_prefix: str = "",
    layout: str = "NTC",
) -> Any:
    """`cell.unroll`, with variables called t0_data, t1_data, ... as the default inputs."""
    warnings.warn("rnn_unroll is deprecated; use the cell's unroll", stacklevel=2)
    if inputs is None:
        inputs = [symbol.var(f"{input_prefix}t{t}_data") for t in range(length)]
    return cell.unroll(length, inputs, begin_state, layout)


def save_rnn_checkpoint(
    cells: Any, prefix: str, epoch: int, symbol: Any, arg_params: Any, aux_params: Any
) -> None:
    """`model.save_checkpoint`, with the weights of one cell or a list of them unpacked."""
    for cell in _as_list(cells):
        arg_params = cell.unpack_weights(arg_params)
    save_checkpoint(prefix, epoch, symbol, arg_params, aux_params)


def load_rnn_checkpoint(cells: Any, prefix: str, epoch: int) -> tuple[Any, Any, Any]:
    """`model.load_checkpoint`, with the weights packed for these cells."""
    graph, arg_params, aux_params = load_checkpoint(prefix, epoch)
    for cell in _as_list(cells):
        arg_params = cell.pack_weights(arg_params)
    return graph, arg_params, aux_params


def do_rnn_checkpoint(cells: Any, prefix: str, period: int = 1) -> Callable[..., None]:
    """An `epoch_end_callback` that saves after every `period` epochs."""

    def save(iter_no: int, sym: Any = None, arg: Any = None, aux: Any = None) -> None:
        epoch = iter_no + 1
        if epoch % max(int(period), 1) == 0:
            save_rnn_checkpoint(cells, prefix, epoch, sym, arg, aux)

    return save
