"""Builds the library with the Makefile, the Cython front end against it, and the type stubs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError

HEADER = "include/mxlite/c_api.h"


class BuildNative(build_ext):
    """Puts libmxlite.so into the package, where both front ends look for it."""

    def run(self) -> None:
        in_tree = self.inplace or self.editable_mode
        package = Path("mxlite") if in_tree else Path(self.build_lib, "mxlite")
        package.mkdir(parents=True, exist_ok=True)
        subprocess.run(["make", "library", f"LIBRARY={package / 'libmxlite.so'}"], check=True)
        self.library_dirs.append(str(package))
        super().run()
        if not in_tree:  # in the tree, stubs would hide the source from mypy
            self.add_header_and_stubs(package)

    def build_extensions(self) -> None:
        try:
            self.build_front_end()
        except (ImportError, CCompilerError, ExecError) as error:
            if os.environ.get("MXNET_ENFORCE_CYTHON", "").strip().lower() in ("1", "true"):
                raise
            self.warn(f"only the ctypes front end is installed, as the Cython one failed: {error}")
            self.extensions = []

    def build_front_end(self) -> None:
        from Cython.Build import cythonize
        from Cython.Compiler.Errors import CompileError

        try:
            translated = cythonize(self.extensions, build_dir="build", quiet=True)
        except CompileError as error:
            raise CCompilerError(f"Cython cannot translate {error}") from error
        for extension, in_c in zip(self.extensions, translated, strict=True):
            extension.sources = in_c.sources
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.build_extension, self.extensions))

    def add_header_and_stubs(self, package: Path) -> None:
        self.mkpath(str((package / HEADER).parent))
        self.copy_file(HEADER, str(package / HEADER))
        subprocess.run(
            [sys.executable, "-B", "scripts/write_stubs.py", self.build_lib],
            env=os.environ | {"MXNET_ENABLE_CYTHON": "0"},
            check=True,
        )


def front_end(name: str) -> Extension:
    return Extension(
        f"mxlite.cython.{name}",
        [f"mxlite/cython/{name}.pyx"],
        include_dirs=["include", "mxlite/cython", numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        libraries=["mxlite"],
        extra_compile_args=["-O2", "-g0", "-fno-plt"],
        extra_link_args=["-Wl,-rpath,$ORIGIN/.."],
        depends=[HEADER, "mxlite/cython/slots.h"],
    )


setup(ext_modules=[front_end("ndarray"), front_end("symbol")], cmdclass={"build_ext": BuildNative})
