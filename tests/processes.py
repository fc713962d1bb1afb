"""For the tests that measure this process or start others."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import mxlite

IS_SANITIZED = "libasan" in os.environ.get("LD_PRELOAD", "")
_PATHS = Path(mxlite.__file__).parent.parent, Path(__file__).parent


def resident_megabytes():
    if IS_SANITIZED:
        pytest.skip("the sanitizer holds on to freed memory")
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def environment(**changes):
    """In which a child imports this mxlite and these tests. None removes a variable."""
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, _PATHS)), **changes}
    return {name: value for name, value in variables.items() if value is not None}


def run_python(*arguments, launcher=(), **changes):
    """A child that hangs is ended with SIGTERM, which a launcher passes on to its own children."""
    command = [*map(str, launcher), sys.executable, *map(str, arguments)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment(**changes), text=True, **streams) as child:
        try:
            output, _ = child.communicate(timeout=900 if IS_SANITIZED else 120)
        finally:
            child.terminate()
    return child.returncode, output
