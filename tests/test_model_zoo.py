"""The vision networks, and their pretrained files."""

import hashlib
import math

import pytest
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import nd, sym
from mxlite.gluon.model_zoo import model_store, vision


# The sizes are those of MXNet's networks, running statistics included.
@pytest.mark.parametrize(
    ("name", "size", "late_weight"),
    [
        ("alexnet", 61_100_840, "n_dense1_weight"),
        ("vgg11_bn", 132_874_344, "n_dense1_weight"),
        ("vgg19", 143_667_240, "n_dense1_weight"),
        ("resnet18_v1", 11_699_112, "n_stage4_conv4_weight"),
        ("resnet50_v1", 25_629_032, "n_stage4_conv9_weight"),
        ("resnet34_v2", 21_811_380, "n_stage4_conv6_weight"),
        ("resnet50_v2", 25_595_060, "n_stage4_conv9_weight"),
        ("densenet121", 8_062_504, "n_stage4_conv31_weight"),
        ("squeezenet1.0", 1_248_424, "n_conv24_weight"),
        ("squeezenet1.1", 1_235_496, "n_conv24_weight"),
        ("mobilenet0.75", 2_601_976, "n_conv26_weight"),
        ("mobilenetv2_1.0", 3_539_136, "n_features_conv1_weight"),
        ("inceptionv3", 23_869_000, "n_E2_conv8_weight"),
    ],
)
def test_structure(name, size, late_weight):
    graph = vision.get_model(name, prefix="n_")(sym.var("data"))
    side = 299 if name == "inceptionv3" else 224
    arguments, outputs, states = graph.infer_shape(data=(1, 3, side, side))
    assert outputs == [(1, 1000)]
    assert sum(map(math.prod, arguments[1:] + states)) == size
    assert [key for key in graph.list_arguments() if "weight" in key][-2] == late_weight


def test_unknown_names():
    with pytest.raises(ValueError, match="resnet18_v1"):
        vision.get_model("resnet19_v1")
    with pytest.raises(AssertionError, match="18, 34"):
        vision.get_resnet(1, 19)


def test_pretrained_files(tmp_path, monkeypatch):
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    folder = tmp_path / "models"
    with pytest.raises(FileNotFoundError) as error:
        vision.mobilenet0_25(pretrained=True)
    assert f"mobilenet0.25-9f83e440.params is not in {folder}" in str(error.value)

    net, x = vision.mobilenet0_25(), nd.ones((1, 3, 32, 32))
    net.initialize(mx.init.Normal(0.5))
    expected = net(x)
    folder.mkdir()
    net.save_parameters(folder / "new")
    digest = hashlib.sha1((folder / "new").read_bytes()).hexdigest()
    monkeypatch.setitem(model_store._model_sha1, "mobilenet0.25", digest)
    path = (folder / "new").rename(folder / f"mobilenet0.25-{digest[:8]}.params")
    assert_array_equal(vision.get_model("MobileNet0.25", pretrained=True)(x), expected)

    path.write_bytes(b"damaged")
    with pytest.raises(ValueError, match="damaged"):
        vision.mobilenet0_25(pretrained=True, root=folder)
    model_store.purge()
    assert not path.exists()
