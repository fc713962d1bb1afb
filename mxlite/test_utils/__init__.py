"""Helpers for tests: comparisons, random data, and checks of operators and samplers."""

# Tests that say `from mxnet.test_utils import *` count on getting these names too.
import logging
import os
import sys
import time

import numpy as np
import numpy.random as rnd

from ..context import Context, current_context
from ..ndarray import array
from ..symbol import Symbol
from ..util import getenv, setenv, use_np
from ._checks import *
from ._comparison import *
from ._data import *
from ._setting import *
from ._statistics import *
