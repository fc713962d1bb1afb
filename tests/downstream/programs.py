"""Runs programs with whichever library answers to `mxnet`: programs.py FOLDER NAME..."""

import sys
from pathlib import Path

import gluoncv_programs
import gluonts_programs
import numpy as np

PROGRAMS = gluoncv_programs.PROGRAMS | gluonts_programs.PROGRAMS


def run(name, folder):
    return [x.asnumpy() if hasattr(x, "asnumpy") else np.array(x) for x in PROGRAMS[name](folder)]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in sys.argv[2:]:
        np.savez(folder / f"{name}.npz", *run(name, folder))
