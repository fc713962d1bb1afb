"""Sparse operators are not supported. Their names can be imported, and raise when called."""

from ..ndarray.sparse import __getattr__ as __getattr__
