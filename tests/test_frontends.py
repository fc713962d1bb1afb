"""The choice of front end, and that the two behave alike."""

import os
import subprocess
import sys

import pytest

import mxlite as mx

SHOW = "import mxlite; print(mxlite.runtime.frontend())"
BREAK_CYTHON = "import sys; sys.modules['mxlite.cython.ndarray'] = None; "


def python(code, **variables):
    inherited = {key: x for key, x in os.environ.items() if not key.endswith("_CYTHON")}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=inherited | variables, capture_output=True, text=True)


def test_this_run_uses_the_front_end_that_it_asked_for():
    wanted = "ctypes" if os.environ.get("MXNET_ENABLE_CYTHON") == "0" else "cython"
    assert mx.runtime.frontend() == wanted


def test_cython_is_the_default():
    assert python(SHOW).stdout == "cython\n"


@pytest.mark.parametrize("enforce", ["0", "1", "nonsense"])
def test_disabling_cython_wins_and_needs_no_extension(enforce):
    done = python(BREAK_CYTHON + SHOW, MXNET_ENABLE_CYTHON="0", MXNET_ENFORCE_CYTHON=enforce)
    assert (done.stdout, done.stderr) == ("ctypes\n", "")


def test_fallback_warns_once_with_the_cause():
    done = python(BREAK_CYTHON + SHOW)
    assert done.stdout == "ctypes\n"
    assert done.stderr.count("RuntimeWarning") == 1
    assert "mxlite.cython.ndarray" in done.stderr


def test_enforcing_raises_from_the_cause():
    report = python(BREAK_CYTHON + SHOW, MXNET_ENFORCE_CYTHON="1").stderr
    assert report.endswith(
        "ImportError: Cython Module cannot be loaded but MXNET_ENFORCE_CYTHON=1\n"
    )
    assert "mxlite.cython.ndarray" in report and "direct cause" in report


@pytest.mark.parametrize("variable", ["MXNET_ENABLE_CYTHON", "MXNET_ENFORCE_CYTHON", "MXLITE_ISA"])
def test_a_senseless_value_names_its_variable(variable):
    done = python(SHOW, **{variable: "perhaps"})
    assert done.returncode != 0
    assert variable in done.stderr.splitlines()[-1]


CALLS = """
x + 1; 2 - x; x ** 0.5; 2 ** x; x % 3; -x; x >= 2; 2 > x; x == None; x + "a"; x + np.ones(2)
np.float32(2) * x; x * np.int8(3); x * True; x * 2**70; x * 10**400; x * float("nan"); pow(x, 2, 3)
i * 0.5; i >= 1.5; i + 2**62; x + i; x[2]; x[-1, ::-1]; x[None, ..., 0]; x[0, 0, 0]; x[2**70]
x[::0]; x[1.5:]; x[np.int64(1)]; x[-2**63:]; x[(0,) * 99]; x[()]; x.__setitem__(0, "a")
x.__setitem__(0, [1, 2, 3]); i.__setitem__(0, 2**70); x.reshape(4); x.reshape(1, -1); x.reshape([4])
x.reshape(shape=(0, -1), reverse=True); x.reshape(); x.reshape(4, shape=4); x.reshape(2.0, 2)
x.reshape((2**70,)); x.reshape([1] * 99); x.reshape((3,)); x.reshape(()); x.sum(axis=np.int64(1))
x.sum(1, True); x.sum(axis=[0]); x.sum(axis=1.5); x.sum(axis=None); x.sum(axis="0\\0")
x.sum(axis=(0.0,)); x.sum(keepdims=2); x.sum(0, axis=1); x.sum(axis=x); nd.sum(data=x); nd.relu()
nd.relu([1]); nd.relu(x, out=3); nd.relu(x, out=[x, x]); nd.relu(x, name="y"); nd.dot(x, None)
x.sum(axes=0)
nd.cast(x, np.float16); nd.invoke(op, [x]); nd.invoke(op, x); nd.invoke("op", [x]); op(x, 1)
nd.invoke(op, (x, x), out=x); nd.NDArray.__new__(nd.NDArray) + 1; nd.add_n(*[x] * 50)
nd.CachedOp.__new__(nd.CachedOp)(x); mx.sym.relu(x); mx.sym.sum(mx.sym.var("a"), axis="\\0")
"""
PROGRAM = f"""
import numpy as np, mxlite as mx
from mxlite import nd
op = nd.CachedOp("elemwise_add", 2)
for call in {CALLS!r}.strip().replace("\\n", "; ").split("; "):
    x, i = nd.array([[1, 2], [3, 4]]), nd.array([1, 2], dtype="int64")
    try:
        print(call, repr(eval(call)), x, i)
    except Exception as error:
        print(call, type(error), error if isinstance(error, mx.MXNetError) else "")
"""


def test_both_give_the_same_results_and_errors():
    runs = [python(PROGRAM, MXNET_ENABLE_CYTHON=flag, MXNET_ENFORCE_CYTHON="1") for flag in "01"]
    assert [run.returncode for run in runs] == [0, 0], runs[0].stderr + runs[1].stderr
    assert runs[0].stdout.splitlines() == runs[1].stdout.splitlines()
    assert "NameError" not in runs[0].stdout and "SyntaxError" not in runs[0].stdout


def test_arrays_can_be_subclassed():
    class Tagged(mx.nd.NDArray):
        pass

    before = sys.getrefcount(Tagged), sys.getrefcount(mx.nd.NDArray)
    for _ in range(10):
        Tagged.__new__(Tagged).tag = mx.nd.ones(1) + 1
    assert (sys.getrefcount(Tagged), sys.getrefcount(mx.nd.NDArray)) == before
