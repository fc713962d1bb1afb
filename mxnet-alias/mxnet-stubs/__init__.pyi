"""Lets editors complete `mxnet.*`."""

from mxlite import *  # noqa: F403

__version__: str
