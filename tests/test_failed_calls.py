"""A call that fails changes nothing, even if it is a graph and some of its steps have run."""

import pytest
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import autograd, nd, sym

data, positions = sym.var("data"), sym.var("positions")
vectors = {name: sym.var(name) for name in ("gamma", "beta", "moving_mean", "moving_var")}


def normalized(x):
    return sym.BatchNorm(x, **vectors)


def in_a_loop(x):
    items, _ = sym.contrib.foreach(lambda item, _: (normalized(item), []), x.expand_dims(0), [])
    return items.squeeze(0)


def bound(layer, position):
    graph = sym.take(layer(data), positions, mode="raise")
    arrays = {name: nd.ones((2,)) for name in vectors}
    arrays |= {"data": nd.array([[1, 2], [5, 8]]), "positions": nd.array([position])}
    return graph, {name: arrays[name] for name in graph.list_inputs()}


def statistics(arrays):
    return nd.stack(arrays["moving_mean"], arrays["moving_var"]).asnumpy()


@pytest.mark.parametrize("layer", [normalized, in_a_loop])
@pytest.mark.parametrize("mode", [autograd.train_mode, autograd.record])
@pytest.mark.parametrize(
    ("position", "out"),
    [(2, None), (0, nd.zeros((3, 2))), (0, nd.zeros((1, 2), dtype="float64"))],
    ids=["a later step", "the shape of out", "the dtype of out"],
)
def test_statistics_stay_if_a_graph_fails(layer, mode, position, out):
    graph, arrays = bound(layer, position)
    op = nd.CachedOp(graph)
    arrays["beta"].attach_grad()
    with mode(), pytest.raises(mx.MXNetError):
        op(*arrays.values(), out=out)
    assert_array_equal(statistics(arrays), 1)
    arrays["positions"][:] = 0
    with mode():
        op(*arrays.values())
    assert (statistics(arrays) > 1).all()


def test_statistics_stay_if_an_executor_fails():
    graph, arrays = bound(normalized, 2)
    executor = graph.bind(mx.cpu(), arrays, {"beta": nd.zeros((2,))}, aux_states=arrays)
    with pytest.raises(mx.MXNetError):
        executor.forward(is_train=True)
    assert_array_equal(statistics(arrays), 1)


def test_an_optimizer_in_a_graph_keeps_its_state():
    step = sym.sgd_mom_update(data, sym.var("grad"), sym.var("mom"), lr=0.1, momentum=0.9)
    momentum = nd.ones((2,))
    with pytest.raises(mx.MXNetError):
        nd.CachedOp(sym.take(step, positions, mode="raise"))(
            nd.ones((2,)), nd.ones((2,)), momentum, nd.array([2])
        )
    assert_array_equal(momentum.asnumpy(), 1)
