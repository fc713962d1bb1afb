"""mx.viz, the progress bar, and threadpoolctl."""

import io
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import threadpoolctl

import mxlite as mx
from mxlite import gluon, sym

SHAPE = {"data": (1, 3, 28, 28)}


def network():
    x = sym.Convolution(sym.var("data"), kernel=(3, 3), stride=(2, 2), num_filter=8, name="conv")
    x = sym.LeakyReLU(sym.BatchNorm(x, name="norm"), act_type="prelu", name="prelu")
    halves = sym.split(x, 2, name="halves")
    x = sym.FullyConnected(sym.elemwise_add(*halves, name="sum"), num_hidden=10, name="dense")
    return sym.SoftmaxOutput(x, name="softmax")


def summary(capsys, *args, **kwargs):
    mx.viz.print_summary(*args, **kwargs)
    lines = capsys.readouterr().out.splitlines()
    return [line.split() for line in lines if line[0] not in "_="][1:]


def test_the_summary_has_shapes_counts_and_sources(capsys):
    assert mx.viz is mx.visualization
    assert summary(capsys, network(), SHAPE) == [
        ["data(null)", "3x28x28", "0"],
        ["conv(Convolution)", "8x13x13", "224", "data"],
        ["norm(BatchNorm)", "8x13x13", "16", "conv"],
        ["prelu(LeakyReLU)", "8x13x13", "8", "norm"],
        ["halves(SliceChannel)", "4x13x13", "0", "prelu"],
        ["sum(elemwise_add)", "4x13x13", "0", "halves"],
        ["halves"],
        ["dense(FullyConnected)", "10", "6770", "sum"],
        ["softmax(SoftmaxOutput)", "10", "0", "dense"],
        ["Total", "params:", "7018"],
    ]


def test_the_total_is_that_of_the_blocks_trained_parameters(capsys):
    net, shared = gluon.nn.HybridSequential(), gluon.nn.Dense(6, flatten=False)
    net.add(gluon.nn.Embedding(9, 4), gluon.rnn.GRU(6), shared, gluon.nn.LayerNorm(), shared)
    net.initialize()
    net(mx.nd.ones((5, 2)))
    total = sum(x.data().size for x in net.collect_params().values())
    assert summary(capsys, net(sym.var("data")), {"data": (5, 2)})[-1][-1] == str(total)


def test_gluons_parameters_may_have_any_name(capsys):
    scale = gluon.Parameter("scale", shape=(1, 4))
    net = sym.add_n(sym.var("data"), scale.var(), name="sum")
    assert summary(capsys, net, {"data": (1, 4)})[1] == ["sum(add_n)", "4", "4", "data"]


def test_what_is_unknown_is_not_guessed(capsys):
    rows = summary(capsys, network())
    assert rows[1] == ["conv(Convolution)", "?", "data"] and "unknown" in rows[-1]
    for show in mx.viz.print_summary, mx.viz.plot_network:
        with pytest.raises(ValueError, match="conv_weight"):
            show(network(), shape={"softmax_label": (1,)})
        with pytest.raises(TypeError, match="Symbol"):
            show(gluon.nn.Dense(1))


def test_a_long_name_keeps_the_columns(capsys):
    x = sym.relu(sym.var("data"), name="very" * 20 + "\nlong")
    mx.viz.print_summary(x, SHAPE, line_length=60, positions=[25, 40, 50, 60])
    lines = capsys.readouterr().out.splitlines()
    assert lines[5] == "...yveryvery\\nlong(relu) 3x28x28        0         data      "


def test_the_picture_has_layers_and_labelled_edges():
    picture = mx.viz.plot_network(network(), "net", "svg", SHAPE, {"data": np.float32})
    assert (picture.filename, picture.format) == ("net.gv", "svg")
    assert r"conv\nConvolution\n3x3/2x2, 8" in picture.source
    assert 'norm -> conv [label=" 8x13x13(float32)"]' in picture.source
    assert "conv_weight" not in picture.source and "norm_moving_var" not in picture.source
    source = mx.viz.plot_network(network(), hide_weights=False, node_attrs={"shape": "egg"}).source
    assert "conv -> conv_weight" in source and "shape=box" not in source


def test_nodes_of_one_name_stay_apart():
    with pytest.warns(RuntimeWarning, match="twice"):
        picture = mx.viz.plot_network(sym.relu(sym.relu(sym.var("x"), name="twice"), name="twice"))
    assert '"#2" -> "#1"' in picture.source


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz's programs are not installed")
def test_names_stay_text_in_the_picture():
    names = ["<b>bold</b>", '"]; a -> b [x="', "a:b", r"\N\G", "&lt;", "end\\", "graph", "é", r"\""]
    picture = mx.viz.plot_network(sym.add_n(*map(sym.var, names), name="sum"), title='<a"\\')
    drawn = ElementTree.fromstring(picture.pipe("svg")).findall(".//{*}text")
    assert sorted(x.text for x in drawn) == sorted([*names, "sum", "add_n"])


@pytest.mark.parametrize("knows_length", [True, False])
def test_a_bar_follows_each_epoch(knows_length):
    batches = mx.io.NDArrayIter(np.ones((10, 2)), np.zeros(10), batch_size=4)
    module = mx.mod.Module(
        sym.SoftmaxOutput(sym.FullyConnected(sym.var("data"), num_hidden=2), name="softmax")
    )
    file = io.StringIO()
    bar = mx.callback.TqdmProgress(file=file)
    source = batches if knows_length else mx.io.ResizeIter(batches, 3)
    module.fit(source, num_epoch=2, batch_end_callback=bar)
    if not knows_length:
        bar.close()
    first, second = (x.split("\r")[-1] for x in file.getvalue().split("\n")[:-1])
    assert first.startswith("Epoch 0: 100%" if knows_length else "Epoch 0: 3batch")
    assert second.startswith("Epoch 1: 100%") and " 3/3 " in second and "accuracy=" in second


def test_threadpoolctl_limits_the_threads():
    before = mx.runtime.num_threads()
    for limit in 1, 3:
        with threadpoolctl.threadpool_limits(limit, user_api="openmp"):
            assert mx.runtime.num_threads() == limit
    assert mx.runtime.num_threads() == before


def test_there_is_one_set_of_features():
    features = mx.runtime.Features()
    assert features is mx.runtime.Features()
    assert list(features.values()) == mx.runtime.feature_list()
    assert repr(features).startswith("[✖ CUDA, ") and "✔ PROFILER" in repr(features)
