"""Builds the library with the Makefile, then the Cython front end against it."""

import os
import subprocess
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildLibraryFirst(build_ext):
    """Puts libmxlite.so into the package, where both front ends look for it."""

    def run(self) -> None:
        in_tree = self.inplace or self.editable_mode
        package = Path("mxlite") if in_tree else Path(self.build_lib, "mxlite")
        package.mkdir(parents=True, exist_ok=True)
        subprocess.run(["make", "library", f"LIBRARY={package / 'libmxlite.so'}"], check=True)
        self.library_dirs.append(str(package))
        self.parallel = os.cpu_count()
        super().run()


def front_end(name: str) -> Extension:
    """One Cython module. Unless it is enforced, a failure leaves the ctypes front end to serve."""
    return Extension(
        f"mxlite.cython.{name}",
        [f"mxlite/cython/{name}.pyx"],
        include_dirs=["include", "mxlite/cython", numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        libraries=["mxlite"],
        extra_compile_args=["-O2", "-g0", "-fno-plt"],
        extra_link_args=["-Wl,-rpath,$ORIGIN/.."],
        depends=["include/mxlite/c_api.h", "mxlite/cython/slots.h"],
    )


modules = cythonize([front_end("ndarray"), front_end("symbol")], build_dir="build", quiet=True)
for module in modules:
    module.optional = os.environ.get("MXNET_ENFORCE_CYTHON") != "1"
setup(ext_modules=modules, cmdclass={"build_ext": BuildLibraryFirst})
