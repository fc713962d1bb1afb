"""Runs the manual's examples, with any Python that has mxlite."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    """The code in this language. A block that opens with more words, as ```python fragment, is not
    a program, and is left out."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run(command, folder, **variables):
    environment = os.environ | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python_examples(page, folder, python=sys.executable):
    """The examples of one page are one program."""
    (folder / "example.py").write_text("\n".join(blocks(page, "python")))
    run([python, "example.py"], folder)


def run_c_example(folder, python=sys.executable):
    page = ROOT / "docs/c-api.md"
    (folder / "dense_layer.c").write_text(blocks(page, "c")[0])
    path = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
    return run(["sh", "-ec", blocks(page, "sh")[0]], folder, PATH=path)
