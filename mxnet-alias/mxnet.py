"""Gives the name `mxnet` to mxlite."""

import sys

import mxlite

del sys.modules[__name__]  # the import gives whatever takes this module's place
mxlite.install_as_mxnet()
