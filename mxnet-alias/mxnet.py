"""Gives the name `mxnet` to mxlite."""

import sys
from typing import TYPE_CHECKING

import mxlite

if TYPE_CHECKING:  # for editors
    from mxlite import *  # noqa: F403

del sys.modules[__name__]  # the import gives whatever takes this module's place
mxlite.install_as_mxnet()
