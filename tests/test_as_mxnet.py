"""Answering to MXNet's name, and to its small modules."""

import logging
import subprocess
import sys

import pytest

import mxlite as mx
from mxlite.base import UnsupportedError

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


def test_installing_is_refused_once_mxnet_is_imported(monkeypatch):
    monkeypatch.setitem(sys.modules, "mxnet", logging)
    with pytest.raises(mx.MXNetError, match="imported already"):
        mx.install_as_mxnet()


def test_numpy_semantics_stay_off():
    with mx.np_shape(False):
        assert not mx.is_np_array() and not mx.is_np_shape()
    decorated = mx.use_np(lambda: None), mx.use_np(type("Block", (), {}))
    for turn_on in mx.util.set_np, mx.np_array, lambda: mx.set_np_shape(True), *decorated:
        with pytest.raises(UnsupportedError):
            turn_on()


def test_mxnets_c_interface_can_be_named_but_not_called():
    assert mx.base.c_str_array(["a", "b"])[:] == [b"a", b"b"]
    with pytest.raises(UnsupportedError, match="MXSymbolCopy"):
        mx.base.check_call(mx.base._LIB.MXSymbolCopy(mx.base.SymbolHandle()))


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
