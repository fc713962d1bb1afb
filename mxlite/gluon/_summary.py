"""The table that `Block.summary` prints."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from .._nesting import leaves
from ..base import MXAssertionError
from ..ndarray import NDArray
from ..symbol import Symbol
from .parameter import Parameter

if TYPE_CHECKING:
    from .block import Block


def summarize(root: Block, inputs: Sequence[Any]) -> str:
    from .nn import HybridSequential, Sequential, SymbolBlock  # all built on this module's user

    blocks = list(dict.fromkeys(root._descendants()))
    if any(getattr(x, "_active", False) and not isinstance(x, SymbolBlock) for x in blocks):
        raise MXAssertionError("a hybridized block has no summary; call summary before hybridize")
    rows = [("Input", _shapes(inputs), 0)]
    uses: list[Parameter] = []

    def note(block: Block, _: Any, outputs: Any) -> None:
        if not any(isinstance(x, Symbol) for x in leaves(outputs)):  # as when shapes are inferred
            params = list(block.params.values())
            rows.append((f"{type(block).__name__}-{len(rows)}", _shapes(outputs), _count(params)))
            uses.extend(params)

    with ExitStack() as hooks:
        for block in blocks:
            if not isinstance(block, (Sequential, HybridSequential)):
                hooks.enter_context(block.register_forward_hook(note))
        root(*inputs)

    total, unique = _count(uses), _count(list(set(uses)))
    trainable = _count([param for param in uses if param.grad_req != "null"])
    line = "{:>20}  {:>42} {:>15}".format
    return "\n".join(
        [
            "-" * 80,
            line("Layer (type)", "Output Shape", "Param #"),
            "=" * 80,
            *[line(*row) for row in rows],
            "=" * 80,
            "Parameters, counted at each use",
            f"   Total params: {total}",
            f"   Trainable params: {trainable}",
            f"   Non-trainable params: {total - trainable}",
            f"Shared params: {total - unique}",
            f"Unique parameters in model: {unique}",
            "-" * 80,
        ]
    )


def _count(params: Sequence[Parameter]) -> int:
    return sum(math.prod(param.shape or (0,)) for param in params)


def _shapes(values: Any) -> str:
    return ", ".join(str(x.shape if isinstance(x, NDArray) else x) for x in leaves(values))
