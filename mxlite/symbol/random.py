"""Samplers, as functions of symbols."""

from typing import TYPE_CHECKING, Any

from .._samplers import Samplers
from . import _internal
from .function import add_functions
from .symbol import Symbol

_samplers = Samplers(_internal, Symbol, is_symbolic=True)
exponential = _samplers.exponential
gamma = _samplers.gamma
generalized_negative_binomial = _samplers.generalized_negative_binomial
negative_binomial = _samplers.negative_binomial
normal = _samplers.normal
poisson = _samplers.poisson
randint = _samplers.randint
randn = _samplers.randn
shuffle = _samplers.shuffle
uniform = _samplers.uniform


def multinomial(
    data: Symbol, shape: Any = (), get_prob: bool = True, dtype: Any = "int32", **kwargs: Any
) -> Symbol:
    """Draw classes from the last axis of `data`; with `get_prob`, their log-probabilities too."""
    return _internal._sample_multinomial(
        data, shape=shape, get_prob=get_prob, dtype=dtype, **kwargs
    )


add_functions(globals(), "_random_")

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
