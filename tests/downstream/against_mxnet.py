"""GluonCV and GluonTS, unchanged, give MXNet's results. `make test-downstream` runs this."""

import os
import subprocess
import sys
from importlib import metadata

import mxnet
import numpy as np
import programs
import pytest
from packaging.specifiers import SpecifierSet

import mxlite


def test_the_alias_is_mxlite_and_meets_requirements():
    assert mxnet.nd is mxlite.nd
    assert metadata.version("mxnet") in SpecifierSet(f"=={mxnet.__version__}")


@pytest.fixture(scope="module")
def folder(request, tmp_path_factory):
    """Holds what MXNet gives for the selected tests."""
    folder = tmp_path_factory.mktemp("mxnet")
    names = [x.callspec.id for x in request.session.items if hasattr(x, "callspec")]
    with_mxnet = os.environ | {"PYTHONPATH": os.environ["REAL_MXNET"]}
    command = [sys.executable, programs.__file__, folder, *names]
    subprocess.run(command, env=with_mxnet, check=True, timeout=1800)  # MXNet can hang
    return folder


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_results_are_mxnets(name, folder):
    with np.load(folder / f"{name}.npz") as file:
        expected = list(file.values())
    # The two draw different samples, so the medians of those agree only roughly.
    tolerance = 1e-2 if name.startswith("sample_") else 1e-3 if "train_" in name else 1e-4
    for found, wanted in zip(programs.run(name, folder), expected, strict=True):
        assert np.isfinite(wanted).all()
        np.testing.assert_allclose(found, wanted, 0, tolerance * np.abs(wanted).max(), False)
