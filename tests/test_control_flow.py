"""foreach, while_loop and cond: each model is run on arrays, as a graph, and from its file."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, nd, sym


def recurrent(F, data, state, weight):
    outer = F.tanh(weight)

    def body(items, states):
        hidden = F.tanh(items[0] * outer + states[0]) + items[1] * weight
        return [hidden, [items[0]]], [hidden, states[1]]

    outputs, states = F.contrib.foreach(body, [data, data * 2], [state, weight])
    return [outputs[0], outputs[1][0], *states]


def nested(F, data, state, weight):
    def inner(item, total):
        return item * total, F.sin(total + item * F.sum(weight))

    def outer(row, total):
        return F.contrib.foreach(inner, row, total)

    return list(F.contrib.foreach(outer, data, F.sum(state)))


def counted(F, data, state, weight):
    def step(count, value):
        return value * weight, (count + 1, F.tanh(value + F.sum(data, axis=0)))

    start = F.zeros((1,))
    output, (_, value) = F.contrib.while_loop(lambda i, _: i < 3, step, [start, state], 5)
    return [output, value]


def branching(F, data, state, weight):
    def body(item, total):
        total = F.contrib.cond(F.sum(item) > 0, lambda: total * weight, lambda: total - item)
        return [], total

    return [F.contrib.foreach(body, data, state)[1]]


def run(function, values):
    inputs = [nd.array(x, dtype="float64") for x in values]
    for x in inputs:
        x.attach_grad()
    with autograd.record():
        outputs = function(*inputs)
        outputs = outputs if isinstance(outputs, list) else [outputs]
        loss = sum((y * y).sum() for y in outputs)
    loss.backward()
    return loss.asscalar(), [y.asnumpy() for y in outputs], [x.grad.asnumpy() for x in inputs]


def compiled(graph, names):
    op, order = nd.CachedOp(graph), [names.index(name) for name in graph.list_inputs()]
    return lambda *inputs: op(*[inputs[i] for i in order])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", [recurrent, nested, counted, branching])
def test_graphs_agree_with_arrays_and_gradients_with_differences(model, seed):
    rng = np.random.default_rng(seed)
    values = [rng.uniform(-1, 1, shape) for shape in ((seed * 2 + 1, 3), 3, 3)]
    _, outputs, gradients = run(lambda *inputs: model(nd, *inputs), values)

    names = ["data", "state", "weight"]
    graph = sym.Group(model(sym, *map(sym.var, names)))
    assert graph.infer_shape(data=values[0].shape, state=(3,), weight=(3,))[1] == [
        y.shape for y in outputs
    ]
    for twin in graph, sym.load_json(graph.tojson()):
        _, graph_outputs, graph_gradients = run(compiled(twin, names), values)
        for got, want in zip(graph_outputs + graph_gradients, outputs + gradients, strict=True):
            assert_allclose(got, want, atol=1e-12)

    directions = [rng.uniform(-1, 1, x.shape) for x in values]
    ahead, behind = (
        run(compiled(graph, names), [x + h * d for x, d in zip(values, directions, strict=True)])[0]
        for h in (1e-6, -1e-6)
    )
    slope = sum(map(np.vdot, gradients, directions))
    assert_allclose(slope, (ahead - behind) / 2e-6, rtol=1e-5)


def test_foreach_gives_running_sums():
    sums, total = nd.contrib.foreach(lambda x, s: (s + x, s + x), nd.array([1, 2, 3]), nd.zeros(1))
    assert (sums.asnumpy().tolist(), total.asscalar()) == ([[1], [3], [6]], 6)


@pytest.mark.parametrize(("start", "expected"), [(0, [0, 1, 2]), (2, [2, 3, 0]), (9, [0, 0, 0])])
def test_while_loop_stops_at_its_limit_and_pads_with_zeros(start, expected):
    graph = sym.contrib.while_loop(lambda i: i < 4, lambda i: (i, i + 1), sym.var("i"), 3)[0]
    assert_array_equal(graph.eval(i=nd.array([start]))[0].asnumpy().ravel(), expected)


def test_the_branch_that_is_not_taken_is_not_run_and_gets_zero_gradients():
    p, a, b = map(sym.var, "pab")
    graph = sym.contrib.cond(p, lambda: a * 2, lambda: sym.take(b, p * 0 + 7, mode="raise"))
    bound = graph.simple_bind(mx.cpu(), p=(1,), a=(1,), b=(1,))
    bound.grad_dict["b"][:] = 5
    bound.forward(is_train=True, p=nd.ones(1))
    bound.backward()
    assert [bound.grad_dict[name].asscalar() for name in "ab"] == [2, 0]
    with pytest.raises(mx.MXNetError, match="take"):
        bound.forward(p=nd.zeros(1))


def test_shapes_flow_to_the_weights_and_the_states_of_a_body():
    def body(item, state):
        hidden = sym.FullyConnected(item, num_hidden=4, name="fc") + state
        return hidden, hidden

    graph = sym.contrib.foreach(body, sym.var("data"), sym.zeros((0, 4)))[0]
    assert graph.list_arguments() == ["data", "fc_weight", "fc_bias"]
    assert graph.simple_bind(mx.cpu(), data=(5, 2, 3)).forward()[0].shape == (5, 2, 4)
    assert graph.infer_shape(data=(5, 2, 3))[0][1] == (4, 3)


def test_a_draw_in_the_body_is_new_at_each_step_and_one_from_outside_is_not():
    outside = sym.random.uniform(shape=(1,))
    outputs, _ = sym.contrib.foreach(
        lambda x, _: ([x + outside, x + sym.random.uniform(shape=(1,))], []), sym.var("x"), []
    )
    results = sym.Group(outputs).eval(x=nd.zeros(4))
    assert [len(np.unique(y.asnumpy())) for y in results] == [1, 4]


def test_mistakes_are_explained():
    x, s = sym.var("x"), sym.var("s")
    with pytest.raises(ValueError, match="but not s"):
        sym.contrib.foreach(lambda item, state: (item, item), x, s)
    with pytest.raises(ValueError, match="number of states"):
        sym.contrib.foreach(lambda item, state: (item, [state, state]), x, s)
    with pytest.raises(ValueError, match="max_iterations"):
        nd.contrib.while_loop(bool, lambda i: (i, i), nd.ones(1))
    with pytest.raises(ValueError, match="one length"):
        nd.contrib.foreach(lambda items, state: (items, state), [nd.ones(2), nd.ones(3)], [])
    with pytest.raises(ValueError, match="branches"):
        sym.contrib.cond(x, lambda: x, lambda: s).infer_shape(x=(1,), s=(2,))
    with pytest.raises(ValueError, match="_cond"):
        sym.contrib.cond(x, lambda: sym.zeros((0,)), lambda: s).eval(x=nd.ones(1), s=nd.ones(2))
    with pytest.raises(ValueError, match="one number"):
        sym.contrib.cond(x, lambda: x, lambda: x).eval(x=nd.ones(2))


def test_deep_nesting_is_refused():
    x = sym.var("x")

    def nest(depth):
        return sym.contrib.cond(x, lambda: nest(depth - 1), lambda: x) if depth else x * 2

    assert nest(10).eval(x=nd.ones(1))[0].asscalar() == 2
    with pytest.raises(ValueError, match="nested"):
        nest(11)


@pytest.mark.parametrize("model", [recurrent, counted])
def test_a_file_whose_attributes_do_not_fit_its_subgraphs_is_refused(model):
    text = sym.Group(model(sym, *map(sym.var, "dsw"))).tojson()
    for key in json.loads(text)["nodes"][-1]["attrs"].keys() - {"num_args"}:
        for value in "-1", "[99, 99]":
            graph = json.loads(text)
            graph["nodes"][-1]["attrs"][key] = value
            with pytest.raises(ValueError):
                sym.load_json(json.dumps(graph))


def test_rand_zipfian_follows_its_distribution():
    mx.random.seed(0)
    expected = np.log(np.arange(2, 7) / np.arange(1, 6)) / np.log(6) * 20_000
    classes = nd.arange(5)
    graph = sym.Group(sym.contrib.rand_zipfian(sym.var("c"), 20_000, 5))
    for results in nd.contrib.rand_zipfian(classes, 20_000, 5), graph.eval(c=classes):
        samples, true_counts, sample_counts = (x.asnumpy() for x in results)
        assert_allclose(np.bincount(samples), expected, rtol=0.1)
        assert_allclose(true_counts, expected)
        assert_allclose(sample_counts, expected[samples])


def test_a_hybridized_block_with_parameters_inside_a_loop():
    class Net(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.dense = mx.gluon.nn.Dense(3)

        def hybrid_forward(self, F, data, state):
            def body(item, state):
                state = F.tanh(self.dense(item) + state)
                return state, state

            return F.contrib.foreach(body, data, state)[0]

    mx.random.seed(0)
    net, data, runs = Net(), nd.random.uniform(shape=(4, 2, 5)), []
    net.initialize()
    for is_active in True, False:
        net.hybridize(is_active)
        with autograd.record():
            outputs = net(data, nd.ones((2, 3)))
        outputs.backward()
        runs.append((outputs.asnumpy(), net.dense.weight.grad().asnumpy()))
    for hybridized, plain in zip(*runs, strict=True):
        assert_allclose(hybridized, plain, rtol=1e-4, atol=1e-6)
