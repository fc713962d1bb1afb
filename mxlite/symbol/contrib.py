"""The contributed operators and control flow, as functions of symbols."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _unsupported, _zipfian
from .._adamw import *  # noqa: F403
from .control_flow import cond as cond
from .control_flow import foreach as foreach
from .control_flow import while_loop as while_loop
from .function import add_functions
from .symbol import Symbol


def rand_zipfian(true_classes: Symbol, num_sampled: int, range_max: int) -> Any:
    """See nd.contrib.rand_zipfian."""
    from .. import symbol

    return _zipfian.rand_zipfian(symbol, true_classes, num_sampled, range_max)


add_functions(globals(), "_contrib_")
globals().update(_unsupported.contrib_operators())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
