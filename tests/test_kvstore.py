"""Stores within one process, and how Trainer and Module use them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, gluon, nd, optimizer

CONTEXTS = [mx.cpu(0), mx.cpu(1)]


def test_kvstore_sums_and_updates():
    store, out = mx.kv.create(), [nd.zeros(2), nd.zeros(2)]
    store.init(["a", "b"], [nd.ones(2), nd.ones(2)])
    store.push("a", [nd.ones(2), nd.full(2, 2)])
    store.pull(["a", "b"], out)
    assert [x[0].asscalar() for x in out] == [3, 1]
    store.set_optimizer(optimizer.SGD(learning_rate=1))
    store.pushpull("b", out)
    assert [x[0].asscalar() for x in out] == [-3, -3]


def test_kvstore_refuses_misuse():
    store = mx.kv.create("device")
    store.init(3, nd.ones(2))
    for call, key, size in (
        (store.init, 3, 2),
        (store.init, "a", 2),
        (store.push, 4, 2),
        (store.pull, 3, 5),
    ):
        with pytest.raises(mx.MXNetError):
            call(key, nd.ones(size))
    with pytest.raises(NotImplementedError, match="dist_async"):
        mx.kv.create("dist_async")


@pytest.mark.parametrize("kind", ["device", "teststore"])
def test_every_store_broadcasts_and_sums(kind):
    store, arrays, out = mx.kv.create(kind), [nd.zeros(2), nd.zeros(2)], nd.zeros(2)
    assert (store.type, store.rank, store.num_workers) == (kind, 0, 1)
    assert store.is_capable(mx.kv.KVStoreBase.OPTIMIZER) == (kind == "device")
    store.broadcast("a", nd.ones(2), arrays)
    store.pushpull("a", arrays, out)
    store.pushpull("a", [arrays[0], out])
    assert [x[0].asscalar() for x in (*arrays, out)] == [3, 1, 3]


def test_a_store_says_what_it_lacks():
    store = mx.kv.create("teststore")
    with pytest.raises(NotImplementedError, match="TestStore does not define set_optimizer"):
        store.set_optimizer("sgd")
    with pytest.raises(ValueError, match="capability"):
        store.is_capable("flight")
    with pytest.raises(ValueError, match="update_on_kvstore"):
        gluon.Trainer([parameter()], "sgd", kvstore=store, update_on_kvstore=True).step(1)


def parameter(name="x", contexts=CONTEXTS):
    param = gluon.Parameter(name, shape=(2,))
    param.initialize("zeros", contexts)
    return param


def differentiate(arrays):
    with autograd.record():
        losses = [x * (1 + x.context.device_id) for x in arrays]
    autograd.backward(losses)


def values(param):
    return [x[0].asscalar() for x in param.list_data()]


@pytest.mark.parametrize(
    ("kind", "wanted"), [("local", [-2, -2]), ("teststore", [-2, -2]), (None, [0, -2])]
)
def test_a_stale_gradient_in_one_context_is_left_out(kind, wanted):
    param = parameter()
    trainer = gluon.Trainer([param], "sgd", {"learning_rate": 1}, kind)
    param.list_grad()[0][:] = 100
    differentiate(param.list_data()[1:])
    with pytest.raises(UserWarning, match=r"cpu\(0\)"):
        trainer.step(1)
    trainer.step(1, ignore_stale_grad=True)
    assert values(param) == wanted


def test_trainer_follows_parameters_to_other_contexts():
    param = parameter(contexts=mx.cpu())
    trainer = gluon.Trainer([param], "sgd", {"learning_rate": 1})
    assert not trainer._kv_initialized
    for _ in range(2):
        differentiate(param.list_data())
        trainer.step(1)
        param.reset_ctx(CONTEXTS)
    assert trainer._kv_initialized and values(param) == [-4, -4]
    assert trainer._kvstore._updater.optimizer is trainer.optimizer


def test_a_subclass_of_trainer_can_bring_its_own_transport():
    class Doubling(gluon.Trainer):
        def _allreduce_grads(self):
            for param in self._params:
                param.grad()[:] *= 2

    param = parameter(contexts=mx.cpu())
    differentiate(param.list_data())
    Doubling([param], "sgd", {"learning_rate": 1}, kvstore=None).step(1)
    assert values(param) == [-2]


def test_module_trains_through_a_store_of_the_users_own():
    class Counting(mx.kv.base.TestStore):
        sums = 0

        def pushpull(self, *args, **kwargs):
            self.sums += 1
            super().pushpull(*args, **kwargs)

    def trained(store):
        mx.random.seed(0)
        net = mx.sym.SoftmaxOutput(
            mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="f"), name="softmax"
        )
        module = mx.mod.Module(net, context=CONTEXTS)
        module.fit(mx.io.NDArrayIter(np.eye(8), np.arange(8) % 2, 4), kvstore=store, num_epoch=1)
        first, second = module._exec_group.param_arrays[0]
        assert_array_equal(first.asnumpy(), second.asnumpy())
        return first.asnumpy()

    store = Counting()
    assert_allclose(trained(store), trained("local"), rtol=1e-6)
    assert store.sums == 4
