"""The contributed operators and control flow, as functions of arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _unsupported, _zipfian
from .._adamw import *  # noqa: F403
from .control_flow import cond as cond
from .control_flow import foreach as foreach
from .control_flow import while_loop as while_loop
from .function import add_functions
from .ndarray import NDArray


def rand_zipfian(true_classes: NDArray, num_sampled: int, range_max: int, ctx: Any = None) -> Any:
    """Draw classes below `range_max` from a log-uniform distribution, with replacement.

    Returns them, and how often each true class and each drawn class is expected among them.
    """
    from .. import ndarray

    return _zipfian.rand_zipfian(ndarray, true_classes, num_sampled, range_max, ctx=ctx)


add_functions(globals(), "_contrib_")
globals().update(_unsupported.contrib_operators())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
