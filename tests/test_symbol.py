"""Building, inspecting, copying and saving graphs."""

import copy
import json
import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import nd, sym
from mxlite.base import MXNetError, NotImplementedForSymbol

x, y = sym.var("x"), sym.var("y")


def mlp():
    hidden = sym.FullyConnected(sym.var("data"), num_hidden=4, name="fc1")
    return sym.FullyConnected(sym.relu(hidden, name="act"), num_hidden=2, name="fc2")


def value(symbol, **inputs):
    return symbol.eval(**{name: nd.array(v) for name, v in inputs.items()})[0].asnumpy()


def file_of(nodes, heads, **members):
    return json.dumps({"nodes": nodes, "heads": heads, **members})


def variable_node(name, **members):
    return {"op": "null", "name": name, "inputs": [], **members}


def test_calling_a_symbol_replaces_variables_in_a_copy():
    head = sym.FullyConnected(num_hidden=3, name="fc3")
    net = head(fc3_data=mlp(), name="composed")
    assert net.list_outputs() == ["composed_output"]
    assert net.list_arguments() == [*mlp().list_arguments(), "fc3_weight", "fc3_bias"]
    assert (head.name, head.list_arguments()[0]) == ("fc3", "fc3_data")
    assert_array_equal(value((x - y)(x=y * 3, y=x), x=[1], y=[2]), [5])
    assert (x - y)(sym.var("z")).list_arguments() == ["z", "y"]


def test_calling_a_symbol_refuses_bad_inputs():
    for args, kwargs in [
        ((), {"z": y}),
        ((), {"x": sym.Group([x, y])}),
        ((), {"x": 1}),
        ((y,), {"x": y}),
        ((y, y), {}),
    ]:
        with pytest.raises(MXNetError):
            sym.relu(x)(*args, **kwargs)


def test_children_and_internals():
    net = mlp()
    assert net.get_children().list_outputs() == ["act_output", "fc2_weight", "fc2_bias"]
    assert net.get_children().get_children().list_outputs() == ["fc1_output"]
    assert x.get_children() is None
    assert sym.split(x, num_outputs=3).get_children().list_outputs() == ["x"]
    assert net.get_internals()["fc1_output"].list_arguments() == ["data", "fc1_weight", "fc1_bias"]
    assert repr(sym.Group([x, net])) == "<Symbol group [x, fc2]>"


def test_scopes_nest_and_reach_the_variables_that_an_operator_makes():
    with mx.AttrScope(__a__="1", ctx_group="outer"), mx.AttrScope(ctx_group="inner"):
        assert mx.AttrScope.current.get({"b": "2"}) == {
            "__a__": "1",
            "ctx_group": "inner",
            "b": "2",
        }
        data = sym.var("data", attr={"mood": "calm"}, lr_mult=0.5)
        layer = sym.FullyConnected(data, num_hidden=3, name="fc", wd_mult=2)
    assert (data.attr("mood"), data.attr("lr_mult"), data.attr("none")) == ("calm", "0.5", None)
    assert layer.list_attr()["__wd_mult__"] == layer.attr("wd_mult") == "2"
    assert layer.attr_dict()["fc_weight"] == layer.list_attr()
    assert (layer.attr("ctx_group"), layer.attr("op_name")) == ("inner", "FullyConnected")
    assert sym.var("later").list_attr() == {}


def test_scopes_belong_to_a_thread():
    seen = []

    def work():
        seen.append((sym.relu(x).name, sym.var("v").list_attr(), mx.Context.default_ctx))
        mx.Context.default_ctx = mx.cpu(3)
        mx.name.NameManager.current = mx.name.Prefix("own_")
        seen.append((sym.relu(x).name, nd.zeros(1).context))

    with mx.name.Prefix("main_"), mx.AttrScope(__a__="1"), mx.cpu(1):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        assert (sym.relu(x).name, mx.Context.default_ctx) == ("main_relu0", mx.cpu(1))
    assert seen == [("relu0", {}, mx.cpu()), ("own_relu0", mx.cpu(3))]


def test_set_attr_changes_the_node_in_every_graph_but_not_in_copies():
    net = mlp()
    twins = copy.copy(net), copy.deepcopy(net), pickle.loads(pickle.dumps(net))
    internals = net.get_internals()
    internals["fc1_weight"]._set_attr(lr_mult="3")
    internals["data"]._set_attr(__shape__="(5, 7)")
    internals["fc1_output"]._set_attr(num_hidden="6")
    assert net.attr_dict()["fc1_weight"]["__lr_mult__"] == "3"
    assert net.infer_shape()[0][1] == (6, 7)
    for twin in twins:
        assert twin.tojson() == mlp().tojson()


def test_a_refused_set_attr_changes_nothing():
    net = mlp()
    for attrs in {"no_bias": "True"}, {"num_hiden": "1"}, {"lr_mult": 1}:
        with pytest.raises(ValueError):
            net._set_attr(__a__="1", **attrs)
    assert net.tojson() == mlp().tojson()


def test_inputs_with_special_starting_values_say_so():
    attrs = sym.BatchNorm(x, moving_var=sym.var("v"), name="bn").attr_dict()
    assert json.loads(attrs["v"]["__init__"])[0] == "one"
    assert json.loads(attrs["bn_moving_mean"]["__init__"])[0] == "zero"


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (sym.maximum, np.maximum),
        (sym.minimum, np.minimum),
        (sym.hypot, np.hypot),
        (sym.power, np.power),
        (sym.pow, np.power),
    ],
)
def test_functions_take_symbols_and_numbers(function, reference):
    a, b = [1.0, 3.0], [2.0, 0.5]
    assert_allclose(value(function(x, y), x=a, y=b), reference(a, b), rtol=1e-6)
    assert_allclose(value(function(x, 2), x=a), reference(a, 2), rtol=1e-6)
    assert_allclose(value(function(2, x), x=a), reference(2, a), rtol=1e-6)
    assert function(3, 4) == reference(3, 4)
    with pytest.raises(TypeError):
        function(x, "2")


def test_what_needs_values_raises():
    for call in bool, sym.Symbol.asnumpy, sym.Symbol.backward, lambda s: s.__iadd__(1):
        with pytest.raises(NotImplementedForSymbol, match="NDArray") as caught:
            call(x)
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_labels_follow_the_data_and_indices_are_float32():
    loss = sym.SoftmaxOutput(x, name="loss")
    assert loss.infer_type(x="float16")[0] == [np.float16, np.float16]
    assert loss.infer_type(x="float16", loss_label="int32")[0] == [np.float16, np.int32]
    assert sym.take(x, y).infer_type(x="float16")[0] == [np.float16, np.float32]


def test_incomplete_inference_warns():
    with pytest.warns(UserWarning, match="fc1_weight"):
        assert mlp().infer_shape() == (None, None, None)
    with pytest.warns(UserWarning, match="data"):
        assert mlp().infer_type() == (None, None, None)
    assert mlp().infer_shape_partial(data=(0, 3))[1] == [(0, 2)]
    with pytest.raises(ValueError, match="no input called date"):
        mlp().infer_shape(date=(1, 3))


def test_files_hold_what_mxnet_needs():
    graph = sym.concat(x, sym.sum(y, axis=0, keepdims=None, name="s"), dim=0, name="c")
    nodes = {node["name"]: node for node in json.loads(graph.tojson())["nodes"]}
    assert nodes["c"]["attrs"] == {"dim": "0", "num_args": "2"}
    assert nodes["s"]["attrs"] == {"axis": "0"}
    assert sym.slice_axis(x, axis=0, begin=1, end=None).attr("end") == "None"
    assert sym.Concat(num_args=2, name="c").list_arguments() == ["c_arg0", "c_arg1"]


def test_saving_drops_the_casts_of_mixed_precision():
    graph = sym.relu(sym.amp_multicast(x, sym.amp_cast(y, dtype="float16"), num_outputs=2)[1])
    assert sym.load_json(graph.tojson()).get_children().name == "y"
    assert graph.tojson(remove_amp_cast=False).count('"op": "amp_') == 2


def test_a_graph_from_before_0_9_loads():
    annotations = {"weight_lr_mult": "1.5", "wd_mult": "0.3", "mood": "calm"}
    nodes = [variable_node(name, param={}) for name in ("x", "w", "gamma", "beta")]
    for op, param, inputs, attr in [
        ("FullyConnected", {"num_hidden": "2", "no_bias": "True"}, [0, 1], annotations),
        ("BatchNorm", {}, [4, 2, 3], {}),
        ("argmax", {"axis": "-1"}, [5], {}),
    ]:
        edges = [[i, 0] for i in inputs]
        nodes.append({"op": op, "name": op, "param": param, "inputs": edges, "attr": attr})
    graph = sym.load_json(file_of(nodes, [[6, 0]]))
    attrs = graph.attr_dict()
    assert attrs["w"]["__lr_mult__"] == "1.5"
    assert attrs["FullyConnected"]["__wd_mult__"] == "0.3"
    assert "__lr_mult__" not in attrs["FullyConnected"]
    assert graph.list_auxiliary_states() == ["BatchNorm_moving_mean", "BatchNorm_moving_var"]
    assert graph.infer_shape(x=(3, 5))[1] == [(1,)]


def test_a_file_may_use_a_hidden_output():
    graph = json.loads(sym.BatchNorm(x, name="bn").tojson())
    graph["heads"][0][1] = 1
    mean = sym.load_json(json.dumps(graph))
    outputs = mean.simple_bind(mx.cpu(), x=(2, 1)).forward(True, x=np.array([[1], [5]]))
    assert_array_equal(outputs[0].asnumpy(), [3])


@pytest.mark.parametrize("edge", [[1, 0], [0, 1], [-1, 0], [0, -1], [0, 2**32], [0], "x"])
def test_a_file_with_a_bad_edge_is_refused(edge):
    with pytest.raises(MXNetError, match="the text"):
        sym.load_json(file_of([variable_node("x")], [edge]))


def test_debug_str_lists_the_nodes():
    lines = mlp().debug_str().splitlines()
    assert {"Variable:data", "Op:relu, Name=act", "\targ[0]=fc1(0)", "\tnum_hidden=4"} <= set(lines)


def test_back_ends_leave_the_graph_as_it_is():
    net = mlp()
    assert net.optimize_for("MKLDNN").tojson() == net.get_backend_symbol("MKLDNN").tojson()
    assert net.optimize_for("MKLDNN").tojson() == net.tojson()


def test_a_long_chain_is_named_copied_and_freed():
    chain = x
    for _ in range(20_000):
        chain = sym.negative(chain, name="step")
        assert chain.name == "step"
    assert_array_equal(value(chain(x=y), y=[2]), [2])


@pytest.mark.parametrize("seed", range(5))
def test_random_graphs_survive_files_and_copies(seed):
    rng = np.random.default_rng(seed)
    inputs = {"x": rng.uniform(-1, 1, 3), "y": rng.uniform(-1, 1, 3)}
    pool = [(x, inputs["x"]), (y, inputs["y"]), (x + y, inputs["x"] + inputs["y"])]
    for _ in range(30):
        (a, a_value), (b, b_value) = (pool[i] for i in rng.integers(len(pool), size=2))
        pool.append((sym.tanh(a - b) * a, np.tanh(a_value - b_value) * a_value))
    graph = sym.add_n(*[symbol for symbol, _ in pool])
    for twin in sym.load_json(graph.tojson()), copy.copy(graph), graph(x=x, y=y):
        assert twin.tojson() == graph.tojson()
        assert_allclose(value(twin, **inputs), sum(v for _, v in pool), atol=1e-5)


def test_a_missing_file_is_an_mxnet_error_too(tmp_path):
    with pytest.raises(MXNetError, match="absent") as caught:
        sym.load(tmp_path / "absent")
    assert isinstance(caught.value, FileNotFoundError)


def test_a_variable_takes_only_text_as_attributes():
    with pytest.raises(ValueError, match="must be a string"):
        sym.var("x", attr={"size": 1})
