"""Answering to MXNet's name, and to its small modules."""

import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest

import mxlite as mx

INSTALLED = """
import importlib.util, pickle, sys
import mxlite
mxlite.install_as_mxnet()
mxlite.install_as_mxnet()
assert "mxlite.io" not in sys.modules

import mxnet as mx
import mxnet.io.io
import mxnet.contrib.ndarray
from mxnet import nd, init
from mxnet.gluon.data.dataset import Dataset
from mxnet.symbol.symbol import Symbol

assert mx.__version__ == "1.9.1" != mxlite.__version__
assert (nd, init, mx.io, mx.io.io) == (mxlite.nd, mxlite.initializer, mxlite.io, mxlite.io.io)
assert (Dataset, Symbol) == (mxlite.gluon.data.Dataset, mxlite.sym.Symbol)
assert (mx.io.__name__, mx.io.__spec__.name) == ("mxlite.io", "mxlite.io")
assert mx.contrib.nd is nd.contrib and mx.contrib.sym is mx.sym.contrib
assert pickle.loads(b"cmxnet.context\\nContext\\n.") is mxlite.Context
assert importlib.util.find_spec("mxnet") and not hasattr(mx, "nothing")
try:
    import mxnet.gluon.nothing
except ModuleNotFoundError as error:
    print(error.name)
"""


def test_mxnet_and_its_submodules_are_mxlites():
    done = subprocess.run([sys.executable, "-c", INSTALLED], capture_output=True, text=True)
    assert (done.stderr, done.stdout) == ("", "mxnet.gluon.nothing\n")


ALIASED = """
from mxnet.gluon import nn
import mxnet.numpy.random
import mxlite, numpy as np
from mxnet import *
from mxnet.ndarray import *
from mxnet.autograd import *
print(nn is mxlite.gluon.nn, sym is mxlite.sym, np.__name__, mxnet.__version__)
"""


def test_the_alias_distribution_needs_no_call():
    root = Path(__file__).parent.parent
    env = os.environ | {"PYTHONPATH": f"{root}{os.pathsep}{root / 'mxnet-alias'}"}
    done = subprocess.run([sys.executable, "-c", ALIASED], capture_output=True, text=True, env=env)
    assert (done.stderr, done.stdout) == ("", "True True numpy 1.9.1\n")


def test_installing_is_refused_once_mxnet_is_imported(monkeypatch):
    monkeypatch.setitem(sys.modules, "mxnet", logging)
    with pytest.raises(mx.MXNetError, match="imported already"):
        mx.install_as_mxnet()


def test_features_answer_to_mxnets_names():
    features = mx.runtime.Features()
    assert (features.is_enabled("openmp"), features["CUDA"].enabled) == (True, False)
    with pytest.raises(RuntimeError, match="MKLDNN"):
        features.is_enabled("unheard of")


def test_bulk_is_a_hint_that_nests():
    with mx.engine.bulk(5):
        assert mx.engine.set_bulk_size(7) == 5
    assert mx.engine.set_bulk_size(0) == 0


def test_a_logger_is_prepared_once(tmp_path):
    for _ in range(2):
        logger = mx.log.get_logger("test_logger", str(tmp_path / "log"), level=mx.log.INFO)
    logger.info("shown")
    logger.debug("hidden")
    logger.handlers.pop().close()
    (line,) = (tmp_path / "log").read_text().splitlines()
    assert line.startswith("I") and line.endswith("] shown")


def test_names_are_also_where_mxnet_defines_them():
    assert mx.symbol.symbol.load_json is mx.sym.load_json
    assert mx.io.io.CSVIter is mx.io.CSVIter
    assert mx.gluon.block.Parameter is mx.gluon.Parameter


@pytest.mark.parametrize("module", ["autograd", "contrib.autograd", "operator", "ndarray"])
def test_a_star_import_brings_the_array_class(module):
    names = {}
    exec(f"from mxlite.{module} import *", names)
    assert names["NDArray"] is mx.nd.NDArray
    assert module != "ndarray" or {"Custom", "relu", "np"} & names.keys() == {"Custom", "relu"}


def test_a_symbol_that_mxnet_pickled_opens():
    graph = mx.sym.relu(mx.sym.var("x"), name="y")
    made = mx.sym.Symbol(None)  # these two steps are what its pickles hold
    made.__setstate__({"handle": graph.tojson()})
    assert made.tojson() == graph.tojson()
    assert made.eval(x=mx.nd.array([-1, 2]))[0].asnumpy().tolist() == [0, 2]


def test_helpers_for_iterators_name_and_shuffle_arrays():
    named = mx.io.utils._init_data([mx.nd.arange(3), mx.nd.ones(3)], False, "data")
    (name, rows), _ = mx.io.utils._getdata_by_idx(named, [2, 0])
    assert (name, rows.asnumpy().tolist()) == ("_0_data", [2, 0])
    assert mx.io.utils._has_instance(named, mx.nd.NDArray)
    with pytest.raises(AssertionError, match="at least one"):
        mx.io.utils._init_data(None, False, "data")
