"""The public operators, as functions of symbols."""

from typing import TYPE_CHECKING, Any

from .function import Custom as Custom
from .function import add_functions

add_functions(globals(), "")

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
