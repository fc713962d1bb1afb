"""See nd.sparse."""

from typing import Any

from ..ndarray.sparse import _find
from . import op


def __getattr__(name: str) -> Any:
    return _find(op, name)
