"""The KVStore dist_sync, with ranks on this machine."""

import re
import sys
from pathlib import Path

import pytest
from processes import run_python

TESTS = Path(__file__).parent
MPIEXEC = Path(sys.executable).with_name("mpiexec")


def run_ranks(count, *arguments):
    return run_python(*arguments, launcher=(MPIEXEC, "-n", count), OMP_NUM_THREADS=None)


@pytest.mark.parametrize("count", [2, 3])
def test_ranks_end_with_the_weights_of_one_process(count):
    status, output = run_ranks(count, TESTS / "distributed_checks.py", count)
    assert (status, output.count("passed")) == (0, count), output


JOB = """
import os, sys, time, mxlite as mx
is_last = os.environ["PMI_RANK"] == "1"
if is_last: {before}
kv = mx.kv.create("dist_sync")
kv.init(0, mx.nd.ones(2))
if is_last: {after}
kv.push(0, mx.nd.ones(2))
print("finished")
"""


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("pass", "os.kill(os.getpid(), 9)", "signal 9"),
        ("pass", "os._exit(3)", ""),
        ("pass", "raise KeyError('oh')", "KeyError: 'oh'.*rank 1 failed"),
        ("raise KeyError('oh')", "pass", "KeyError: 'oh'.*rank 1 failed"),
        ("pass", "sys.exit()", "rank 1 has exited"),
        ("pass", "kv._barrier()", "rank 0 is pushing, but rank 1 is at a barrier"),
    ],
)
def test_a_failure_of_one_rank_ends_the_job(before, after, message):
    status, output = run_ranks(2, "-c", JOB.format(before=before, after=after))
    assert status != 0 and re.search(message, output, re.DOTALL), output
    assert "finished" not in output


def test_a_rank_may_finalize_mpi_by_itself_or_go_on_alone():
    ending = "from mpi4py import MPI\nMPI.Finalize() if is_last else time.sleep(0.1)"
    status, output = run_ranks(2, "-c", JOB.format(before="pass", after="pass") + ending)
    assert (status, output.count("finished")) == (0, 2), output


SINGLE = "import mxlite as mx; kv = mx.kv.create('dist_sync'); print(kv.rank, kv.num_workers)"


def test_without_a_launcher_there_is_one_rank():
    assert run_python("-c", SINGLE) == (0, "0 1\n")


def test_workers_that_mpi_cannot_see_are_refused():
    status, output = run_python("-c", SINGLE, DMLC_NUM_WORKER="2")
    assert status != 0 and "2 workers were launched" in output


def test_the_error_says_what_to_install():
    status, output = run_python("-c", "import sys; sys.modules['mpi4py'] = None; " + SINGLE)
    assert status != 0 and "mxlite[mpi] or pip install mpi4py" in output


def test_the_example_learns_and_resumes(tmp_path):
    example = TESTS.parent / "examples" / "distributed.py"
    for epochs, first in (2, 1), (3, 3):
        status, output = run_ranks(2, example, "--epochs", epochs, "--checkpoints", tmp_path)
        assert status == 0 and output.startswith(f"epoch {first}:"), output
    assert float(output.split()[-1]) > 0.8
