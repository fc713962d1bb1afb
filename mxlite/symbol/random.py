"""Samplers, as functions of symbols."""

from typing import TYPE_CHECKING, Any

from .function import add_functions

add_functions(globals(), "_random_")

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
