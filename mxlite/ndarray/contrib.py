"""The contributed operators, as functions of arrays."""

from typing import TYPE_CHECKING, Any

from ._adamw import *  # noqa: F403
from .function import add_functions

add_functions(globals(), "_contrib_")

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
