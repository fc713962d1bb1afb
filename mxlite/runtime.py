"""What mxlite is running on."""

from . import _frontend, _library


def frontend() -> str:
    """The front end in use: "cython" or "ctypes"."""
    return _frontend.NAME


def isa() -> str:
    """The instruction set of the kernels in use: "sse2", "avx2", "avx512" or "neon"."""
    return _library.active_isa()


def num_threads() -> int:
    """The most threads that one call uses."""
    return _library.lib.mxl_runtime_threads()
