"""The `mxlite` command."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import mxlite as mx
from mxlite import nd, sym
from mxlite._cli import main

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)
BATCH = PIXELS.transpose(2, 0, 1)[None].astype(np.float32)


@pytest.fixture(autouse=True)
def module(tmp_path, monkeypatch):
    """Saved as net-0003.params, after an earlier epoch with other weights."""
    monkeypatch.chdir(tmp_path)
    x = sym.Convolution(sym.var("data") / 255, kernel=(3, 3), num_filter=2, name="conv")
    x = sym.FullyConnected(sym.BatchNorm(x, name="norm"), num_hidden=3, name="dense")
    module = mx.mod.Module(sym.SoftmaxOutput(x, name="softmax"))
    module.bind([("data", BATCH.shape)], [("softmax_label", (1,))])
    mx.random.seed(0)
    for epoch in 1, 3:
        module.init_params(mx.init.Normal(0.3), force_init=True)
        module.save_checkpoint("net", epoch)
    np.save("batch.npy", BATCH)
    Image.fromarray(PIXELS).save("image.png")
    return module


@pytest.fixture
def run(capsys):
    def run(line, code=0):
        try:
            assert main(line.split()) == code
        except SystemExit as exit:
            assert exit.code == code
        out, error = capsys.readouterr()
        assert len(error.splitlines()) == (code != 0)
        return " ".join((out + error).split())

    return run


def test_the_package_runs_as_a_command():
    root = Path(mx.__file__).parent.parent
    text = subprocess.check_output([sys.executable, "-m", "mxlite", "info"], cwd=root, text=True)
    assert mx.runtime.frontend() in text and mx.runtime.isa() in text


@pytest.mark.parametrize("command", ["", "info", "inspect", "predict"])
def test_each_command_has_help(run, command):
    assert run(f"{command} --help").startswith("usage: mxlite")


@pytest.mark.parametrize("name", ["net", "net-symbol.json", "net-0003.params", "."])
def test_inspect_finds_the_checkpoint_and_counts(run, name):
    text = run(f"inspect {name} --shape 1,3,6,8")
    for part in (
        "conv Convolution 1x2x4x6 56 ",
        "net-0003.params Inputs data (1x3x6x8) Labels softmax_label (1) Outputs softmax_output",
        "Parameters 207 in 6 arrays Auxiliary states 4 in 2 arrays Unsupported none",
    ):
        assert part in text


def test_inspect_takes_either_file_alone(run):
    assert "Parameters 207 in" in run("inspect net")
    Path("net-0001.params").rename("weights")
    assert "arg:conv_weight 2x3x3x3 float32 54" in run("inspect weights")
    Path("net-0003.params").unlink()
    assert "Parameters ? in 6 arrays" in run("inspect net")


def test_every_operator_that_is_lacking_is_named(run):
    graph = json.loads(Path("net-symbol.json").read_text())
    nodes = {node["name"]: node for node in graph["nodes"]}
    nodes["conv"].update(op="_sg_conv", name="\x1b[2J")
    nodes["norm"].update(op="Custom", attrs={"op_type": "mine"})
    Path("net-symbol.json").write_text(json.dumps(graph))
    text = run("inspect net", code=3)
    assert r"\x1b[2J _sg_conv ? 56" in text and "Unsupported Custom(mine), _sg_conv" in text
    assert "Custom(mine), _sg_conv" in run("predict net batch.npy", code=3)


@pytest.mark.parametrize(
    ("arguments", "seen"),
    [
        ("batch.npy", BATCH),
        ("data=sample.npy", BATCH),
        ("image.png", BATCH),
        ("image.png --bgr --mean 1,2,3 --std 2", (BATCH[:, ::-1] - [[[1]], [[2]], [[3]]]) / 2),
        ("double.png --size 6x8", BATCH),
    ],
)
def test_predict_gives_the_modules_answer(run, module, arguments, seen):
    np.save("sample.npy", BATCH[0].astype(np.int64))
    Image.fromarray(PIXELS.repeat(2, 0).repeat(2, 1)).save("double.png")
    run(f"predict net {arguments} --output out.npz")
    with np.load("out.npz") as saved:
        assert_allclose(saved["softmax_output"], module.predict(seen).asnumpy(), rtol=1e-5)


def test_a_batch_that_was_saved_with_the_weights_is_left_out(run):
    stale = {"arg:data": nd.ones((5, 3, 6, 8)), "arg:softmax_label": nd.ones(5)}
    nd.save("net-0004.params", nd.load("net-0003.params") | stale)
    assert run("predict net batch.npy") == run("predict net batch.npy --epoch 3")


def test_files_go_to_an_exported_block_in_the_order_of_its_arguments(run):
    net = mx.gluon.nn.HybridLambda(lambda F, first, second: second - first)
    net.hybridize()
    net(nd.ones(1), nd.ones(1))
    net.export("difference")
    np.save("one.npy", [1.0])
    np.save("five.npy", [5.0])
    assert run("predict difference one.npy five.npy").endswith("[4.]")
    assert "data0 (?), data1 (?)" in run("inspect difference")


def test_an_input_may_be_named_like_a_parameter(run):
    net = sym.var("data") * sym.var("sample_weight") + sym.var("bias")
    mx.model.save_checkpoint("weighted", 0, net, {"bias": nd.ones(1)}, {})
    np.save("five.npy", [5.0])
    assert run("predict weighted five.npy sample_weight=five.npy").endswith("[26.]")
    assert "data (1), sample_weight (1)" in run("inspect weighted --shape sample_weight=1")


@pytest.mark.parametrize("value", [1.5, -1, 300, np.nan])
def test_values_that_an_integer_input_cannot_hold_are_refused(run, value):
    mx.model.save_checkpoint("bytes", 0, sym.var("data", dtype="uint8").astype("float32"), {}, {})
    np.save("good.npy", [255.0])
    np.save("bad.npy", [value])
    assert run("predict bytes good.npy").endswith("[255.]")
    assert "takes uint8" in run("predict bytes bad.npy", 1)


def test_predict_ranks_and_names_the_classes(run, module):
    Path("names.txt").write_bytes(b"\xef\xbb\xbfcat\r\ndog\r\n\r\nsea lion\r\n\r\n")
    chances = module.predict(BATCH).asnumpy()[0]
    rows = [f"0 {i} {chances[i]:.6g} {['cat', 'dog', 'sea lion'][i]}" for i in np.argsort(-chances)]
    assert run("predict net image.png --labels names.txt").endswith(" ".join(rows))
    assert run("predict net image.png --top 1") != run("predict net image.png --top 1 --epoch 1")


def test_an_image_takes_the_form_that_the_model_needs(run):
    for layout, weight, shape in (
        ("NCHW", (1, 1, 1, 1), (1, 1, 6, 8)),
        ("NHWC", (1, 1, 1, 3), (1, 6, 8, 1)),
    ):
        net = sym.Convolution(
            sym.var("x"), sym.var("w"), kernel=(1, 1), num_filter=1, no_bias=True, layout=layout
        )
        mx.model.save_checkpoint("other", 0, net, {"w": nd.ones(weight)}, {})
        run("predict other image.png --output out.npy")
        assert np.load("out.npy").shape == shape


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("", 2, "COMMAND"),
        ("inspect net --shape big", 2, "'big' is not like"),
        ("inspect absent", 1, "neither absent nor"),
        ("inspect net --epoch 9", 1, "net-0009.params: No such file"),
        ("inspect net --shape x=1,2", 1, "the model's are data"),
        ("inspect net --shape 1,5,6,8", 1, "Convolution"),
        ("inspect junk.json", 1, "junk.json"),
        ("inspect net --params junk.npy", 1, "junk.npy"),
        ("predict net absent.png", 1, "absent.png"),
        ("predict net junk.json", 1, "not a valid image"),
        ("predict net junk.npy", 1, "junk.npy is not a valid"),
        ("predict net objects.npy", 1, "objects.npy is not a valid"),
        ("predict net image.png --size 9", 1, "data of shape (1, 3, 9, 9) does not fit"),
        ("predict net batch.npy batch.npy", 1, "at most once"),
        ("predict net batch.npy --bgr", 1, "--bgr is for images"),
        ("predict net batch.npy --labels junk.json", 1, "has 1 labels"),
        ("predict net batch.npy --output out.txt", 1, "must end in"),
        ("predict net batch.npy --params few.params", 1, "few.params lacks conv_bias"),
    ],
)
def test_a_mistake_gives_one_line(run, line, code, message):
    for name in "junk.json", "junk.npy":
        Path(name).write_text("[1]")
    np.save("objects.npy", np.array([{}]))
    nd.save("few.params", {"conv_weight": nd.ones((2, 3, 3, 3))})
    assert message in run(line, code)
