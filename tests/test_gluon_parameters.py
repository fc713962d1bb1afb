"""Parameters, their dictionaries, and their files."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, gluon, nd
from mxlite.gluon import nn

TWO = [mx.cpu(0), mx.cpu(1)]


def mlp(prefix="net_", hidden=3):
    net = nn.HybridSequential(prefix=prefix)
    with net.name_scope():
        net.add(nn.Dense(hidden, "tanh"), nn.BatchNorm(), nn.Dense(2))
    return net


def ready(net):
    net.initialize(mx.init.Normal(1))
    net(nd.ones((1, 4)))
    return net


def values(net):
    return [p.data().asnumpy().tolist() for p in net.collect_params().values()]


def test_a_copy_in_each_context():
    p = gluon.Parameter("weight", shape=(2, 3))
    p.initialize(mx.init.Xavier(), TWO)
    assert [x.context for x in p.list_data()] == [x.context for x in p.list_grad()] == TWO
    assert_array_equal(p.data(TWO[0]), p.data(TWO[1]))
    p.data(TWO[1])[:] = 7
    assert not (p.data(TWO[0]) == 7).sum().asscalar()
    p.reset_ctx(mx.cpu(2))
    assert p.list_ctx() == [p.data().context] == [mx.cpu(2)]
    for ctx in mx.cpu(0), mx.gpu(2):
        with pytest.raises(RuntimeError, match="not in"):
            p.data(ctx)


def test_which_initializer_wins():
    own, plain = (gluon.Parameter("bias", shape=1, init=init) for init in ("ones", None))
    for p in own, plain:
        p.initialize(default_init=mx.init.Constant(5))
    assert (own.data().asscalar(), plain.data().asscalar()) == (1, 5)
    with pytest.warns(UserWarning, match="force_reinit"):
        own.initialize("zeros")
    assert own.data().asscalar() == 1
    own.initialize(mx.init.Mixed(["b.*"], [mx.init.Zero()]), force_reinit=True)
    assert own.data().asscalar() == 0


def test_deferred_initialization():
    layer = nn.Dense(2)
    with pytest.raises(RuntimeError, match="not initialized"):
        layer(nd.ones((1, 3)))
    layer.initialize()
    with pytest.raises(gluon.DeferredInitializationError):
        layer.weight.data()
    layer(nd.ones((1, 3)))
    assert layer.weight.data().shape == layer.weight.shape == (2, 3)
    with pytest.raises(AssertionError, match="shape"):
        layer.weight.set_data(nd.ones((2, 4)))
    with pytest.raises(ValueError, match="shape"):
        gluon.Parameter("w", shape=(0, 2)).initialize()


@pytest.mark.parametrize("hybrid", [False, True])
def test_grad_req_can_change(hybrid):
    layer = nn.Dense(1, in_units=1)
    layer.initialize()
    layer.hybridize(hybrid)

    def backward_twice():
        for _ in range(2):
            with autograd.record():
                y = layer(nd.array([[3]]))
            y.backward()

    for req, expected in ("write", 3), ("null", None), ("add", 6):
        layer.weight.grad_req = req
        backward_twice()
        if expected is None:
            with pytest.raises(RuntimeError, match="null"):
                layer.weight.grad()
        else:
            assert layer.weight.grad().asscalar() == expected
    layer.collect_params().zero_grad()
    assert layer.weight.grad().asscalar() == 0


def test_constants():
    params = gluon.ParameterDict("a_")
    constant = params.get_constant("c", [[1, 2]])
    params.initialize(mx.init.Zero())
    assert_array_equal(constant.data(), [[1, 2]])
    assert params.get_constant("c") is params.get_constant("c", [[1, 2]]) is constant
    with pytest.warns(UserWarning, match="null"):
        constant.grad_req = "write"
    assert constant.grad_req == "null"
    with pytest.raises(AssertionError):
        params.get_constant("c", [[1, 3]])


def test_get_merges_shapes_and_refuses_conflicts():
    params = gluon.ParameterDict()
    p = params.get("w", shape=(0, 2), dtype="float32")
    assert params.get("w", shape=(3, 0), dtype=np.float32) is p
    assert p.shape == (3, 2)
    for conflict in {"shape": (4, 2)}, {"dtype": "float64"}, {"lr_mult": 2}:
        with pytest.raises(AssertionError):
            params.get("w", **conflict)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_trains_on_its_own(clone):
    net = mlp()
    net.hybridize()
    twin = clone(ready(net))
    with autograd.record():
        y = twin(nd.ones((2, 4)))
    y.backward()
    assert_array_equal(twin[2].bias.grad(), [2, 2])
    assert_array_equal(net[2].bias.grad(), [0, 0])


def test_files_do_not_depend_on_prefixes(tmp_path):
    net, other, path = ready(mlp()), mlp("other_"), tmp_path / "p"
    net.save_parameters(path)
    assert list(nd.load(path))[:3] == ["0.weight", "0.bias", "1.gamma"]
    other.load_parameters(path)
    assert values(other) == values(net)


def test_files_by_name(tmp_path):
    net, other, path = ready(mlp()), mlp("other_"), tmp_path / "p"
    with pytest.warns(UserWarning, match="deprecated"):
        net.save_params(path)
    assert next(iter(nd.load(path))) == "dense0_weight"
    other.load_parameters(path, TWO)
    assert_array_equal(other[0].weight.data(TWO[1]), net[0].weight.data())


def test_a_file_that_does_not_fit_changes_nothing(tmp_path):
    net, path = ready(mlp()), tmp_path / "p"
    before = values(net)
    ready(mlp()).save_parameters(path)
    good = nd.load(path)
    for change, message in [
        ({"2.bias": nd.ones(5)}, "shape"),
        ({"2.bias": nd.ones(2, dtype="float64")}, "cast_dtype"),
        ({"3.bias": nd.ones(2)}, "ignore_extra"),
        ({"2.bias": None}, "allow_missing"),
    ]:
        nd.save(path, {key: x for key, x in (good | change).items() if x is not None})
        with pytest.raises(AssertionError, match=message):
            net.load_parameters(path)
        assert values(net) == before
    net.load_parameters(path, allow_missing=True)
    assert_array_equal(net[0].weight.data(), good["0.weight"])


@pytest.mark.parametrize(("source", "dtype"), [("current", np.float32), ("saved", np.float64)])
def test_loading_another_dtype(tmp_path, source, dtype):
    net, other = ready(mlp()), mlp()
    net.cast("float64")
    net.save_parameters(tmp_path / "p")
    other.load_parameters(tmp_path / "p", cast_dtype=True, dtype_source=source)
    assert other(nd.ones((1, 4), dtype=dtype)).dtype == dtype


def test_shared_parameters_are_saved_once_on_request(tmp_path):
    def tied():
        net, first = nn.Sequential(), nn.Dense(2, in_units=2)
        net.add(first, nn.Dense(2, params=first.params))
        return net

    net, other = tied(), tied()
    net.initialize()
    assert net[0].weight is net[1].weight
    net.save_parameters(tmp_path / "p", deduplicate=True)
    assert len(nd.load(tmp_path / "p")) == 2
    other.load_parameters(tmp_path / "p")
    assert values(other) == values(net)


def test_load_dict_copies():
    params, source = gluon.ParameterDict(), nd.ones(2)
    p = params.get("w")
    params.load_dict({"arg:w": source})
    source[:] = 5
    assert_array_equal(p.data(), [1, 1])


def test_save_and_load_match_children_by_position(tmp_path):
    def build():
        net = nn.HybridSequential()
        for layer in nn.Dense(2, "relu"), gluon.rnn.GRU(2):
            net.register_child(layer, layer.name)
        net[0]._flatten = False
        return net

    net, other, x = build(), build(), nd.ones((2, 1, 3))
    net.initialize(mx.init.Normal(1))
    net.hybridize()
    expected = net(x)
    net.save(str(tmp_path / "net"))
    other.load(str(tmp_path / "net"))
    assert_allclose(other(x), expected)


def test_split_and_load():
    parts = gluon.utils.split_and_load(np.arange(10).reshape(2, 5), TWO, 1, even_split=False)
    assert [x.context for x in parts] == TWO
    assert [x.asnumpy().tolist() for x in parts] == [[[0, 1, 2], [5, 6, 7]], [[3, 4], [8, 9]]]
    with pytest.raises(ValueError, match="equal"):
        gluon.utils.split_data(nd.ones(5), 2)


def test_clip_global_norm():
    arrays = [nd.array([3]), nd.array([[0, 4]])]
    assert gluon.utils.clip_global_norm(arrays, 10) == 5
    assert gluon.utils.clip_global_norm(arrays, 1, check_isfinite=False).asscalar() == 5
    assert_allclose(arrays[1], [[0, 0.8]], rtol=1e-6)
    with pytest.warns(UserWarning, match="nan"):
        gluon.utils.clip_global_norm([nd.array([np.nan])], 1)


def test_a_subclass_can_take_over_the_arrays_of_another_parameter():
    class Doubled(gluon.Parameter):
        def data(self, ctx=None):
            return 2 * self._check_and_get(self._data, ctx)

    plain, doubled = gluon.Parameter("w", shape=(1,), init="ones"), Doubled("w", shape=(1,))
    plain.initialize()
    for name in "_var", "_data", "_grad", "_ctx_list", "_ctx_map", "_trainer":
        setattr(doubled, name, getattr(plain, name))
    assert doubled.data(mx.cpu()).asscalar() == 2
