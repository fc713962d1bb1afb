"""The operators whose names begin with an underscore, as functions of arrays."""

from typing import TYPE_CHECKING, Any

from .function import add_functions

add_functions(globals(), "_")


def _set_value(src: Any, out: Any) -> Any:
    """Fill `out` with the number `src`."""
    out[...] = src
    return out


if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
