"""The names that MXNet keeps under this path."""

# ruff: noqa: F401, F403
from .augmenters import *
from .functions import *
from .functions import _get_interp_method
from .iterator import ImageIter
