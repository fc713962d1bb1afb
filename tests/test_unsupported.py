"""What mxlite lacks can be imported and named, and says what it is when it is used."""

import inspect
from importlib import import_module
from operator import attrgetter

import numpy as np
import pytest

import mxlite as mx
from mxlite.base import UnsupportedError

USES = {
    "np.array": "mx.np",
    "np.random.uniform": "mx.numpy.random.uniform",
    "npx.set_np": "mx.npx",
    "npx.relu": "mx.npx",
    "nd.np.sum": "mx.np",
    "sym.npx.relu": "mx.npx",
    "util.set_np": "mx.np",
    "nd.sparse.csr_matrix": "sparse",
    "sym.contrib.SparseEmbedding": "sparse",
    "test_utils.rand_sparse_ndarray": "sparse",
    "nd.contrib.quantize": "quantization",
    "contrib.quantization.quantize_net": "quantization",
    "contrib.quant.quantize_model": "quantization",
    "contrib.onnx.export_model": "ONNX",
    "onnx.export_model": "ONNX",
    "contrib.amp.init": "mixed precision",
    "library.load": "extensions",
    "rtc.CudaModule": "GPU",
    "nd.contrib.fft": "GPU",
    "nd.imdecode": "mx.image.imdecode",
    "operator.NumpyOp": "CustomOp",
    "executor_manager.DataParallelExecutorManager": "Module",
}


@pytest.mark.parametrize(("path", "feature"), USES.items())
def test_a_use_names_the_feature(path, feature):
    function = attrgetter(path)(mx)
    with pytest.raises(UnsupportedError, match=feature):
        function(1)


def test_modules_import_at_any_depth():
    from mxlite.contrib.amp import amp
    from mxlite.numpy import float32, ndarray

    from mxlite import npx

    assert float32 is np.float32 and npx.num_gpus() == 0 and npx.cpu() == mx.cpu()
    assert not isinstance(mx.nd.ones(1), ndarray) and amp._amp_initialized is False
    with pytest.raises(UnsupportedError, match="parameter server"):
        import_module("mxlite.kvstore.kvstore_server").KVStoreServer(None)
    for use in amp.init, import_module("mxlite.contrib.onnx.onnx2mx.import_model").import_model:
        with pytest.raises(UnsupportedError):
            use()
    with pytest.raises(ModuleNotFoundError):
        import_module("mxlite.numpyish")


def test_a_stand_in_can_be_subclassed_and_inspected():
    class Mine(mx.operator.NumpyOp):
        pass

    assert inspect.unwrap(mx.np.array) is mx.np.array
    with pytest.raises(UnsupportedError, match="NumpyOp"):
        Mine()


def test_numpy_semantics_stay_off():
    with mx.np_shape(False), mx.util._NumpyArrayScope(False):
        assert not mx.is_np_array() and not mx.is_np_shape()
    decorated = mx.use_np(lambda: None), mx.use_np_shape(type("Block", (), {}))
    for turn_on in mx.np_array().__enter__, lambda: mx.set_np_shape(True), *decorated:
        with pytest.raises(UnsupportedError):
            turn_on()


def test_the_sparse_namespace_computes_on_dense_arrays():
    x = mx.nd.ones((2, 2))
    assert mx.nd.sparse.dot(x, x).asnumpy().tolist() == [[2, 2], [2, 2]]
    assert mx.sym.sparse.relu(mx.sym.var("x")).list_arguments() == ["x"]


def test_mxnets_c_interface_can_be_named_but_not_called():
    assert mx.base.c_str_array(["a", "b"])[:] == [b"a", b"b"]
    with pytest.raises(UnsupportedError, match="MXSymbolCopy"):
        mx.base.check_call(mx.base._LIB.MXSymbolCopy(mx.base.SymbolHandle()))
