"""Where the library and its C header are, for building programs on the C API."""

from __future__ import annotations

from pathlib import Path

from . import __version__ as __version__

_PACKAGE = Path(__file__).absolute().parent


def find_lib_path() -> list[str]:
    """A list of one path, that of libmxlite.so."""
    return [str(_PACKAGE / "libmxlite.so")]


def find_include_path() -> str:
    """The folder to give the compiler, so that it finds <mxlite/c_api.h>."""
    installed = _PACKAGE / "include"
    return str(installed if installed.is_dir() else _PACKAGE.parent / "include")
