"""The exceptions, and the groups of types that programs test against."""

import numpy as np

string_types = (str,)
integer_types = (int, np.integer)
numeric_types = (float, int, np.generic)
mx_real_t = np.float32


class MXNetError(RuntimeError):
    """The base of the errors that mxlite raises."""


class MXValueError(MXNetError, ValueError):
    """A shape, an attribute or another value breaks a rule."""


class MXAssertionError(MXValueError, AssertionError):
    """A rule that MXNet checks with `assert`, so that programs catch it as an AssertionError."""


class MXTypeError(MXNetError, TypeError):
    """An argument has the wrong type, or an array the wrong dtype."""


class MXIndexError(MXNetError, IndexError):
    """An index is out of range."""


class MXMemoryError(MXNetError, MemoryError):
    """An array is too large for the memory."""


class UnsupportedError(MXNetError, NotImplementedError):
    """The program uses a part of MXNet that mxlite does not have."""
