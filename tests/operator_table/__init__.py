"""One row for each operator, walked by test_operators.py and by the benchmark.

This package needs only NumPy, so that the benchmark can also load it beside MXNet.
"""

import importlib
import pkgutil

from .row import ROWS

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
