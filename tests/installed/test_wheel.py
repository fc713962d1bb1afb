"""The wheel in dist/, installed into a new environment. `make test-dist` runs this."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from manual import ROOT, blocks, run, run_c_example, run_python_examples

(WHEEL,) = ROOT.glob("dist/mxlite-*.whl")


@pytest.fixture(autouse=True)
def without_the_checkout(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run([sys.executable, "-m", "venv", folder], folder)
    run([folder / "bin/python", "-I", "-m", "pip", "install", WHEEL], folder)
    return folder / "bin/python"


def test_contents():
    assert WHEEL.stat().st_size < 10_000_000
    assert "manylinux" in WHEEL.name
    with zipfile.ZipFile(WHEEL) as wheel:
        names = [Path(name).name for name in wheel.namelist()]
    assert {"LICENSE", "c_api.h", "py.typed"} <= set(names)
    assert [name for name in names if name.startswith("libmxlite")] == ["libmxlite.so"]


def test_needs_only_numpy(python, tmp_path):
    listed = json.loads(run([python, "-m", "pip", "list", "--format=json"], tmp_path))
    assert {x["name"] for x in listed} - {"pip", "setuptools"} == {"mxlite", "numpy"}


@pytest.mark.parametrize("front_end", ["cython", "ctypes"])
def test_front_ends_use_the_one_library_of_the_wheel(python, tmp_path, front_end):
    code = "import mxlite; print(mxlite.runtime.frontend()); print(open('/proc/self/maps').read())"
    enabled = str(int(front_end == "cython"))
    output = run([python, "-W", "error", "-c", code], tmp_path, MXNET_ENABLE_CYTHON=enabled)
    assert output.split()[0] == front_end
    libraries = set(re.findall(r"/.*/lib(?:mxlite|gomp).*", output))
    assert len(libraries) == 2
    assert all(Path(path).is_relative_to(python.parents[1]) for path in libraries)


@pytest.mark.parametrize("page", ["README.md", "docs/getting-started.md"])
def test_first_examples(python, tmp_path, page):
    run_python_examples(ROOT / page, tmp_path, python)


def test_c_example(python, tmp_path):
    assert [run_c_example(tmp_path, python)] == blocks(ROOT / "docs/c-api.md", "text")


def test_command(python, tmp_path):
    assert str(python.parents[1]) in run([python.with_name("mxlite"), "info"], tmp_path)


def test_only_the_alias_answers_to_mxnet(python, tmp_path):
    absent = "import importlib.util, mxlite; assert not importlib.util.find_spec('mxnet')"
    run([python, "-c", absent], tmp_path)
    (alias,) = ROOT.glob("dist/mxnet-*.whl")
    run([python, "-m", "pip", "install", "--no-deps", "--target", "alias", alias], tmp_path)
    code = "from mxnet.gluon import nn; print(nn.__name__)"
    assert run([python, "-c", code], tmp_path, PYTHONPATH="alias") == "mxlite.gluon.nn\n"


def test_mypy_finds_the_marked_errors_and_no_others(python, tmp_path):
    program = Path(__file__).with_name("typed_program.py")
    options = ["--python-executable", python, "--strict", "--no-error-summary"]
    command = [sys.executable, "-m", "mypy", *options, program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout + done.stderr == ""
