"""Picks the front end. Both export the same names, and the rest of mxlite takes them from here."""

from __future__ import annotations

import os
import warnings
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from . import _library  # noqa: F401  (a missing library is not the Cython modules' failure)
from .base import MXValueError

_MEANINGS = {"1": True, "true": True, "0": False, "false": False}


def _flag(variable: str, default: bool) -> bool:
    value = os.environ.get(variable, "").strip()
    if value and value.lower() not in _MEANINGS:
        raise MXValueError(f"{variable} must be 0 or 1, not {value!r}")
    return _MEANINGS.get(value.lower(), default)


def _load(package: str) -> tuple[ModuleType, ModuleType]:
    return import_module(f"mxlite.{package}.ndarray"), import_module(f"mxlite.{package}.symbol")


def _choose() -> tuple[str, tuple[ModuleType, ModuleType]]:
    if _flag("MXNET_ENABLE_CYTHON", True):
        enforced = _flag("MXNET_ENFORCE_CYTHON", False)
        try:
            return "cython", _load("cython")
        except Exception as error:  # one built for another NumPy raises ValueError
            if enforced:
                message = "Cython Module cannot be loaded but MXNET_ENFORCE_CYTHON=1"
                raise ImportError(message) from error
            warnings.warn(
                f"mxlite is using its slower ctypes front end, as the Cython one cannot be loaded: "
                f"{error}",
                RuntimeWarning,
                stacklevel=2,
            )
    return "ctypes", _load("_ctypes")


NAME, _modules = _choose()

if TYPE_CHECKING:
    from ._ctypes import ndarray as ndarray
    from ._ctypes import symbol as symbol
else:
    ndarray, symbol = _modules
