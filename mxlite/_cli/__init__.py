"""The `mxlite` command."""

from __future__ import annotations

import argparse
import os
import platform
import sys
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from .. import __version__, runtime
from .._submodules import MXNET_VERSION
from ..base import MXNetError, UnsupportedError
from . import inspection, prediction
from .report import FAILED, MISUSED, UNSUPPORTED, print_table, printable


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(MISUSED, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


def _info(options: argparse.Namespace) -> None:
    print_table(
        [
            ("mxlite", f"{__version__}, with the interface of MXNet {MXNET_VERSION}"),
            ("Front end", runtime.frontend()),
            ("Instruction set", runtime.isa()),
            ("Threads", str(runtime.num_threads())),
            ("Python", f"{platform.python_version()} on {sys.platform}, {platform.machine()}"),
            ("NumPy", np.__version__),
            ("Location", os.path.dirname(os.path.dirname(__file__))),
        ]
    )


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="mxlite",
        description="Look into MXNet checkpoints, and run them.",
        epilog=f"Exit codes: 0 for success, {FAILED} for a bad file or shape, {MISUSED} for wrong "
        f"arguments, {UNSUPPORTED} for a model that needs something which mxlite lacks.",
    )
    parser.add_argument("--version", action="version", version=f"mxlite {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(name: str, purpose: str, run: object) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        command.set_defaults(run=run)
        return command

    add("info", "show the front end, the instruction set and the threads in use", _info)
    inspection.add_arguments(
        add("inspect", "list a checkpoint's inputs, layers and parameters", inspection.run)
    )
    prediction.add_arguments(
        add("predict", "run a checkpoint on .npy files or images", prediction.run)
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; the flush at exit would fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except KeyboardInterrupt:
        return 130
    except (MXNetError, OSError, ImportError, MemoryError) as error:
        message = str(error) or "out of memory"
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print(f"mxlite: {printable(message)}", file=sys.stderr)
        return UNSUPPORTED if isinstance(error, UnsupportedError) else FAILED
    return 0
