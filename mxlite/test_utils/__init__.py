"""Helpers for tests: comparisons, random data, and checks of operators and samplers."""

# Tests that say `from mxnet.test_utils import *` count on getting these names too.
import json
import logging
import numbers
import os
import platform
import struct
import sys
import time
import traceback
from collections import OrderedDict
from contextlib import contextmanager

import numpy as np
import numpy.random as rnd
import numpy.testing as npt

import mxlite as mx

from ..context import Context, current_context
from ..ndarray import array
from ..ndarray.ndarray import _STORAGE_TYPE_STR_TO_ID
from ..runtime import Features
from ..symbol import Symbol
from ..util import get_cuda_compute_capability, getenv, setenv, use_np
from ._checks import *
from ._comparison import *
from ._data import *
from ._data_sets import *
from ._setting import *
from ._statistics import *
