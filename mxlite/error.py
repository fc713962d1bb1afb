"""The exceptions, under the module path that MXNet also gives them."""

from .base import MXNetError

__all__ = ["InternalError", "MXNetError"]


class InternalError(MXNetError):
    """A fault in a library, not in the program that called it."""
