"""Names, hybridizing, hooks, and exporting."""

import gc
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, gluon, nd, sym
from mxlite.gluon import nn


def hybridized(function):
    block = nn.HybridLambda(function)
    block.hybridize()
    return block


def convnet():
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Conv2D(2, 3, activation="relu"), nn.BatchNorm(), nn.Dense(3))
    net.initialize(mx.init.Normal(1))
    return net


def images(seed=0):
    return nd.array(np.random.default_rng(seed).normal(size=(2, 1, 4, 4)))


def test_names():
    with mx.name.NameManager():
        outer = nn.HybridSequential()
        with outer.name_scope():
            unnamed, named = nn.HybridSequential(prefix=""), nn.HybridSequential(prefix="in_")
            with unnamed.name_scope():
                first = nn.Dense(1)
            with named.name_scope():
                second = nn.Dense(1, "relu")
        with outer.name_scope():
            third, sharing = nn.Dense(1), nn.Dense(1, params=first.params)
        free = nn.Dense(1)
    assert [x.weight.name for x in (first, second, third, sharing, free)] == [
        "hybridsequential0_dense0_weight",
        "hybridsequential0_in_dense0_weight",
        "hybridsequential0_dense1_weight",
        "hybridsequential0_dense0_weight",
        "dense0_weight",
    ]
    assert second(sym.var("x")).name == "hybridsequential0_in_dense0_relu_fwd"


def test_selecting_parameters():
    assert list(convnet().collect_params(".*bias")) == ["net_conv0_bias", "net_dense0_bias"]


def test_misplaced_children():
    net = nn.HybridSequential()
    with pytest.raises(ValueError, match="HybridBlock"):
        net.add(nn.Sequential())
    net.child = nn.Dense(1)
    with pytest.raises(TypeError, match="child"):
        net.child = 3
    net.hidden = [{"key": nn.Dense(1)}]
    with pytest.warns(UserWarning, match="hidden"):
        net.collect_params()


def test_each_mode_is_traced_once():
    traces = []

    def function(F, x):
        traces.append(x)
        return x + 10 * autograd.is_training() + autograd.is_recording()

    block, x = hybridized(function), nd.zeros(1)
    modes = autograd.pause(), autograd.record(False), autograd.train_mode(), autograd.record()
    for _ in range(2):
        for mode, expected in zip(modes, (0, 1, 10, 11), strict=True):
            with mode:
                assert block(x).asscalar() == expected
    assert len(traces) == 4


def test_nested_inputs_and_outputs():
    def function(F, a, pair, extra=None):
        return [pair[1] - a, None], F.split(pair[0], 2, axis=0), a if extra is None else extra

    block, (a, b, c) = hybridized(function), nd.array([[1, 2], [3, 4], [7, 9]])
    for extra in None, b:
        (difference, nothing), halves, last = block(a, (b, c), extra)
        assert_array_equal(difference, [6, 7])
        assert nothing is None
        assert [x.asscalar() for x in halves] == [3, 4]
        assert_array_equal(last, a if extra is None else b)


def test_inputs_that_a_graph_cannot_take():
    block, x = hybridized(lambda F, a, b: a * b), nd.ones(1)
    for inputs in (x, 2), (x, sym.var("y")), (None, None), (x, nd.ones(1, mx.cpu(1))):
        with pytest.raises(ValueError, match="inputs"):
            block(*inputs)
    block.hybridize(False)
    assert block(x, 2).asscalar() == 2


@pytest.mark.parametrize("key", np.s_[0, -1, 1:, ::-1, (1, 2), (slice(None), 0)])
def test_indexing_means_the_same_in_a_graph(key):
    x = nd.arange(12).reshape((3, 4))
    assert_array_equal(hybridized(lambda F, x: (x * 2)[key])(x), (x * 2)[key], strict=True)


def test_a_returned_input_keeps_its_gradient():
    x = nd.ones(2)
    x.attach_grad()
    with autograd.record():
        total = sum(hybridized(lambda F, x: (x, x, 3 * x))(x))
    total.backward()
    assert_array_equal(x.grad, [5, 5])


def test_a_graph_follows_changes_deep_inside():
    inner, net, x = nn.HybridSequential(), nn.HybridSequential(), nd.ones((1, 1))
    inner.add(nn.Dense(1, use_bias=False))
    net.add(inner)
    net.initialize(mx.init.Constant(2))
    net.hybridize()
    assert net(x).asscalar() == 2
    inner[0].weight.initialize(mx.init.Constant(3), force_reinit=True)
    assert net(x).asscalar() == 3
    inner.add(nn.HybridLambda("square"))
    assert net(x).asscalar() == 9
    inner.cast("float64")
    assert net(x.astype("float64")).dtype == np.float64


def test_a_parameter_that_computes_its_data_is_asked_each_time():
    class Counting(gluon.Parameter):
        calls = 0

        def data(self, ctx=None):
            self.calls += 1
            return nd.array([self.calls])

    block = hybridized(lambda F, x: x)
    block.hybrid_forward = lambda F, x, factor: x * factor
    block.factor = Counting("factor", shape=1)
    assert [block(nd.ones(1)).asscalar() for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize("hybrid", [False, True])
def test_each_context_has_its_own_gradient(hybrid):
    contexts, layer = [mx.cpu(0), mx.cpu(1)], nn.Dense(1)
    layer.initialize(ctx=contexts)
    layer.hybridize(hybrid)
    with autograd.record():
        outputs = [layer(x) for x in gluon.utils.split_and_load([[2], [5]], contexts)]
    autograd.backward(outputs)
    assert [y.context for y in outputs] == contexts
    assert [grad.asscalar() for grad in layer.weight.list_grad()] == [2, 5]


@pytest.mark.parametrize("hybrid", [False, True])
def test_new_arrays_are_in_the_context_of_the_input(hybrid):
    block, x = nn.HybridLambda(lambda F, x: F.full((1,), 3) * x), nd.ones(1, mx.cpu(1))
    block.hybridize(hybrid)
    x.attach_grad()
    with autograd.record():
        y = block(x)
    y.backward()
    assert (y.context, x.grad.asscalar()) == (mx.cpu(1), 3)


@pytest.mark.parametrize("hybrid", [False, True])
def test_threads_share_the_first_call(hybrid):
    class Slow(nn.Dense):
        def hybrid_forward(self, *args, **kwargs):
            time.sleep(0.01)
            return super().hybrid_forward(*args, **kwargs)

    layer = Slow(3)
    layer.initialize()
    layer.hybridize(hybrid)
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(layer, [nd.ones((1, 2))] * 4))
    for y in outputs:
        assert_array_equal(y, layer(nd.ones((1, 2))))


def test_blocks_are_freed_without_the_cycle_collector():
    gc.disable()
    try:
        net = convnet()
        net.register_forward_hook(lambda *_: None)
        net.hybridize()
        net(images())
        references = weakref.ref(net), weakref.ref(net[0].weight)
        del net
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_hooks():
    block, seen = nn.HybridLambda("square"), []
    before = block.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].asscalar()))
    with block.register_forward_hook(lambda _, inputs, y: seen.append(y.asscalar())):
        block(nd.array([2]))
    block(nd.array([3]))
    before.detach()
    block(nd.array([5]))
    assert seen == [2, 4, 3]


def test_summary(capsys):
    net = convnet()
    net.summary(images())
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"Conv2D-2 (2, 2, 2, 2) 20", "Total params: 55", "Non-trainable params: 4"} <= set(rows)
    net.hybridize()
    with pytest.raises(AssertionError, match="hybridize"):
        net.summary(images())


def test_tuning_hints_and_unknown_options():
    net, x = convnet(), images()
    expected = net(x)
    net.optimize_for(x, backend="MKLDNN", static_alloc=True)
    assert_allclose(net(x), expected, rtol=1e-4, atol=1e-5)
    with pytest.raises(TypeError, match="statik"):
        net.hybridize(statik=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_export_and_import(tmp_path, dtype):
    net, x = convnet(), images().astype(dtype)
    net.cast(dtype)
    with pytest.raises(RuntimeError, match="hybridize"):
        net.export(tmp_path / "net")
    net.hybridize()
    with autograd.record():
        net(x)
    net.export(tmp_path / "net", epoch=3)
    params = tmp_path / "net-0003.params"
    assert {"arg:net_conv0_weight", "aux:net_batchnorm0_running_var"} <= nd.load(params).keys()
    imported = gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", "data", params)
    assert_allclose(imported(x), net(x), rtol=1e-5)
    assert imported.params["net_batchnorm0_running_var"].grad_req == "null"


def test_export_prefers_the_graph_for_prediction(tmp_path):
    block = hybridized(lambda F, x: F.sin(x) if autograd.is_training() else F.cos(x))
    block(nd.zeros(1))
    with autograd.record():
        block(nd.zeros(1))
    block.export(tmp_path / "f")
    assert gluon.SymbolBlock.imports(tmp_path / "f-symbol.json", "data")(nd.zeros(1)) == 1


def test_a_symbol_block_shares_and_composes():
    net, x, data = convnet(), images(), sym.var("data")
    internals = net(data).get_internals()
    outputs = [internals["net_conv0_fwd_output"], internals["net_dense0_fwd_output"]]
    block = gluon.SymbolBlock(outputs, data, params=net.collect_params())
    features, scores = block(x)
    assert features.shape == (2, 2, 2, 2)
    assert_allclose(scores, net(x), rtol=1e-4, atol=1e-5)
    twice = hybridized(lambda F, x: block(x)[1] + block(x)[1])
    twice.register_child(block)
    assert_allclose(twice(x), 2 * scores, rtol=1e-4, atol=1e-5)
    with pytest.raises(ValueError, match="inputs"):
        block(x, x)


def test_casting_to_float16_spares_batch_norm():
    net, data, x = convnet(), sym.var("data"), images().astype("float16")
    net(images())
    for block in net, gluon.SymbolBlock(net(data), data, net.collect_params()):
        block.cast("float64")
        block.cast("float16")
        assert (net[0].weight.data().dtype, net[1].gamma.data().dtype) == (np.float16, np.float32)
        assert block(x).dtype == np.float16


def test_a_slice_shares_its_layers():
    net = convnet()
    assert list(net[1:]) == [net[1], net[-1]]
    assert net[1:].prefix == net.prefix


@pytest.mark.parametrize(
    "function",
    [lambda F, x: x / len(x), lambda F, x: F.add_n(*x), lambda F, x: sum(row for row in x * 2)],
)
def test_counting_the_rows_of_a_traced_array_raises(function):
    with pytest.raises(mx.MXNetError, match="cannot take the length"):
        hybridized(function)(nd.ones((3, 2)))
    assert len(sym.var("x")) == 1


def test_several_outputs_can_be_counted_and_unpacked_in_a_trace():
    def halves(F, x):
        first, second = parts = F.split(x, num_outputs=2, axis=0)
        return (first + second) / len(parts)

    assert hybridized(halves)(nd.array([1, 5])).asscalar() == 3


def test_a_block_that_counts_rows_still_infers_its_parameters():
    class Mean(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.w = self.params.get("w", shape=(1, 0), init="ones", allow_deferred_init=True)

        def hybrid_forward(self, F, x, w):
            return F.FullyConnected(x, w, num_hidden=1, no_bias=True).sum() / len(x)

    block = Mean()
    block.initialize()
    assert block(nd.ones((4, 3))).asscalar() == 3


@pytest.mark.parametrize(
    ("monitor_all", "roles"), [(False, ["output"]), (True, ["data", "weight", "bias", "output"])]
)
def test_an_operator_hook_sees_values_and_changes_no_result(monitor_all, roles):
    net, x, seen = nn.Sequential(), nd.ones((1, 3)), []
    net.add(nn.Dense(2, prefix="fc_"))
    net.initialize()
    net[0].hybridize()
    expected = net(x).asnumpy()
    net.register_op_hook(lambda *event: seen.append(event), monitor_all)
    with autograd.record():
        y = net(x)
    y.backward()
    names = [(f"fc_fwd_{role}".encode(), b"FullyConnected") for role in roles]
    assert [event[:2] for event in seen] == names
    assert_allclose(seen[-1][2].asnumpy(), expected, rtol=1e-6)
    assert_allclose(y.asnumpy(), expected, rtol=1e-6)
    assert_array_equal(net[0].weight.grad().asnumpy(), np.ones((2, 3)))
