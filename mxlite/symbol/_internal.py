"""The operators whose names begin with an underscore, as functions of symbols."""

from typing import TYPE_CHECKING, Any

from .function import add_functions

add_functions(globals(), "_")

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
