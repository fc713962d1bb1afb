"""What mxlite is running on."""

from __future__ import annotations

from collections import OrderedDict
from importlib.util import find_spec
from typing import ClassVar, NamedTuple

from . import _frontend, _library
from .base import MXValueError

# MXNet's build options, which programs ask about.
_FEATURES = (
    *("CUDA", "CUDNN", "NCCL", "CUDA_RTC", "TENSORRT", "CPU_SSE", "CPU_SSE2", "CPU_SSE3"),
    *("CPU_SSE4_1", "CPU_SSE4_2", "CPU_SSE4A", "CPU_AVX", "CPU_AVX2", "OPENMP", "SSE", "F16C"),
    *("JEMALLOC", "BLAS_OPEN", "BLAS_ATLAS", "BLAS_MKL", "BLAS_APPLE", "LAPACK", "MKLDNN"),
    *("OPENCV", "CAFFE", "PROFILER", "DIST_KVSTORE", "CXX14", "INT64_TENSOR_SIZE"),
    *("SIGNAL_HANDLER", "DEBUG", "TVM_OP"),
)


def frontend() -> str:
    """The front end in use: "cython" or "ctypes"."""
    return _frontend.NAME


def isa() -> str:
    """The instruction set of the kernels in use: "sse2", "avx2", "avx512" or "neon"."""
    return _library.active_isa()


def num_threads() -> int:
    """The most threads that one call uses."""
    return _library.lib.mxl_runtime_threads()


class Feature(NamedTuple):
    name: str
    enabled: bool

    def __repr__(self) -> str:
        return f"{'✔' if self.enabled else '✖'} {self.name}"


def feature_list() -> list[Feature]:
    """Which of MXNet's build options describe mxlite. LAPACK stands for the linalg operators."""
    enabled = {"OPENMP", "LAPACK", "PROFILER", "INT64_TENSOR_SIZE"}
    if isa() != "neon":
        enabled |= {"CPU_SSE", "CPU_SSE2"}
    if isa().startswith("avx"):
        enabled |= {"CPU_SSE3", "CPU_SSE4_1", "CPU_SSE4_2", "CPU_AVX", "CPU_AVX2"}
    if find_spec("mpi4py"):
        enabled.add("DIST_KVSTORE")
    return [Feature(name, name in enabled) for name in _FEATURES]


class Features(OrderedDict[str, Feature]):
    """`feature_list()` by name. There is only one."""

    instance: ClassVar[Features | None] = None

    def __new__(cls) -> Features:
        if cls.instance is None:
            cls.instance = super().__new__(cls)
            cls.instance.update((feature.name, feature) for feature in feature_list())
        return cls.instance

    def __repr__(self) -> str:
        return repr(list(self.values()))

    def is_enabled(self, feature_name: str) -> bool:
        if feature_name.upper() not in self:
            raise MXValueError(f"{feature_name!r} is not among the features: {', '.join(self)}")
        return self[feature_name.upper()].enabled
