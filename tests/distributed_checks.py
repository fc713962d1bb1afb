"""What each rank runs for test_distributed.py: it compares itself with one process."""

import os
import sys
import tempfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, gluon, nd
from mxlite.gluon import nn

store = mx.kv.create("dist_sync")
RANK, SIZE = store.rank, store.num_workers
BATCH, STEPS = 12, 3
rng = np.random.default_rng(0)
INPUTS = rng.normal(size=(STEPS, BATCH, 300)).astype(np.float32)
LABELS = rng.integers(3, size=(STEPS, BATCH)).astype(np.float32)
EVERYTHING, SHARE = slice(None), slice(RANK, None, SIZE)


def assert_same_on_all_ranks(arrays):
    from mpi4py import MPI

    assert len(set(MPI.COMM_WORLD.allgather(b"".join(x.tobytes() for x in arrays)))) == 1


def assert_matches(found, wanted):
    for a, b in zip(found, wanted, strict=True):
        assert_allclose(a, b, rtol=1e-4, atol=1e-6)
    assert_same_on_all_ranks(found)


def check_keys():
    kv = mx.kv.create("dist_device_sync")
    assert (kv.type, kv.num_workers) == ("dist_device_sync", int(sys.argv[1]))
    dtypes = ["float32", "float64", "float16", "int32", "int64", "uint8", "int8"]
    types = [(shape, dtype) for dtype in dtypes for shape in ((2, 3), (0, 2), (40_000,))]
    types.append(((3, 100_001), "float32"))
    keys, patterns = list(range(len(types))), [rng.integers(1, 5, s).astype(t) for s, t in types]
    own = [nd.array(x * (RANK + 1), dtype=x.dtype) for x in patterns]
    out = [nd.zeros_like(x) for x in own]
    kv.broadcast(keys, own, out)
    for x, pattern in zip(out, patterns, strict=True):
        assert_array_equal(x.asnumpy(), pattern)
    kv.pushpull(keys, [[x, x] for x in own], out)
    for x, pushed, pattern in zip(out, own, patterns, strict=True):
        assert_array_equal(x.asnumpy(), pattern * SIZE * (SIZE + 1))
        assert_array_equal(pushed.asnumpy(), pattern * (RANK + 1))
    kv.set_optimizer(mx.optimizer.SGD(learning_rate=1 + RANK))  # rank 0's counts
    kv.push(0, nd.ones((2, 3)))
    kv._barrier()
    kv.pull(0, out[0])
    assert_array_equal(out[0].asnumpy(), patterns[0] * SIZE * (SIZE + 1) - SIZE)
    with pytest.raises(ValueError, match=r"rank 0 has key 0 .* rank 1 has key 1"):
        kv.push(min(RANK, 1), nd.ones((2, 3)) if RANK == 0 else own[1])


def network(seed, in_units=0, contexts=None):
    mx.random.seed(seed)
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Dense(120, "tanh", in_units=in_units), nn.Dense(3, in_units=in_units and 120))
    net.initialize(mx.init.Xavier(), contexts)
    return net


def weights(net):
    return [x.asnumpy() for param in net.collect_params().values() for x in param.list_data()]


def trainer_for(net, kvstore, optimizer="sgd", **settings):
    settings = {"learning_rate": 0.1, "momentum": 0.9} | settings if optimizer == "sgd" else None
    return gluon.Trainer(net.collect_params(), optimizer, settings, kvstore)


def train(net, trainer, rows, steps=range(STEPS), in_halves=False):
    contexts = net[0].weight.list_ctx()
    for step in steps:
        parts = [gluon.utils.split_and_load(x[step, rows], contexts) for x in (INPUTS, LABELS)]
        with autograd.record():
            loss = gluon.loss.SoftmaxCELoss()
            losses = [loss(net(x), y) for x, y in zip(*parts, strict=True)]
        autograd.backward(losses)
        if in_halves:
            trainer.allreduce_grads()
        (trainer.update if in_halves else trainer.step)(BATCH)
    return weights(net)


def alone(**options):
    net = network(0, **options)
    return train(net, trainer_for(net, "local"), EVERYTHING)


def check_gluon():
    for kvstore, is_hybrid, in_halves, options in (
        ("dist_sync", False, False, {}),
        (store, True, False, {}),
        ("dist_sync_device", True, True, {"in_units": 300}),
        (store, False, False, {"contexts": [mx.cpu(0), mx.cpu(1)]}),
    ):
        wanted = alone(**options)
        net = network(RANK, **options)
        net.hybridize(is_hybrid)
        assert_matches(train(net, trainer_for(net, kvstore), SHARE, in_halves=in_halves), wanted)


def check_weights_are_shared_before_the_first_forward_pass():
    x = nd.array(INPUTS[0])
    for in_units, is_warm in (0, False), (300, True), (0, RANK == 0):
        wanted = network(0, in_units)(x).asnumpy()
        net = network(RANK, in_units)
        net.hybridize()
        for _ in range(3 * is_warm):  # from then on, its packed weights are kept
            net(x)
        trainer = trainer_for(net, store)
        assert_allclose(net(x).asnumpy(), wanted, atol=1e-6)
        assert trainer._distributed


def check_resuming():
    wanted, net = alone(), network(RANK)
    trainer = trainer_for(net, store)
    train(net, trainer, SHARE, range(1))
    with tempfile.TemporaryDirectory() as folder:
        net.save_parameters(f"{folder}/params")
        trainer.save_states(f"{folder}/states")
        for loads in True, RANK == 0:
            net = network(7)
            if loads:
                net.load_parameters(f"{folder}/params")
            trainer = trainer_for(net, store)
            if loads:
                trainer.load_states(f"{folder}/states")
            assert_matches(train(net, trainer, SHARE, range(1, STEPS)), wanted)


def check_rank_zero_has_the_last_word():
    wanted, net = alone(), network(RANK)
    assert_matches(train(net, trainer_for(net, store, learning_rate=0.1 + RANK), SHARE), wanted)
    assert_same_on_all_ranks(train(net, trainer_for(net, store, "sgld"), SHARE))


def check_a_drift_far_from_the_start_of_a_weight():
    table = gluon.nn.Embedding(3, 256)
    table.initialize()
    trainer = gluon.Trainer(table.collect_params(), "sgd", {"learning_rate": store.rank}, store)
    for _ in range(2):
        with autograd.record():
            rows = table(nd.array([2]))
        rows.backward()
        trainer.step(1)
        assert_same_on_all_ranks([table.weight.data().asnumpy()])


def check_parameters_that_only_some_ranks_use():
    params = [gluon.Parameter(name, shape=(1,)) for name in ("all", "last", "none")]
    for param in params:
        param.initialize("zeros")
        param.grad()[:] = 100
    trainer = gluon.Trainer(params, "sgd", {"learning_rate": 1}, store)
    with autograd.record():
        loss = params[0].data() * 1 + (params[1].data() if RANK == SIZE - 1 else 0)
    loss.backward()
    trainer.step(1 + RANK, ignore_stale_grad=True)
    assert [param.data().asscalar() for param in params] == [-SIZE, -1, 0]


def check_different_parameters_are_named():
    net = nn.Dense(2 + RANK, in_units=4, prefix="layer_")
    net.initialize()
    with pytest.raises(ValueError, match=r"rank 0 has layer_bias .*\(2,\).*rank 1 .*\(3,\)"):
        trainer_for(net, store)
    with pytest.raises(ValueError, match="different parameters"):
        gluon.Trainer([net.weight, net.bias][: 1 + RANK], "sgd", kvstore=store)


def symbols():
    hidden = mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=120, name="first"))

    def head(x):
        return mx.sym.SoftmaxOutput(
            mx.sym.FullyConnected(x, num_hidden=3, name="last"), name="softmax"
        )

    return hidden, head


def plain_module():
    hidden, head = symbols()
    return mx.mod.Module(head(hidden))


def bucketing_module():
    hidden, head = symbols()
    return mx.mod.BucketingModule(lambda _: (head(hidden), ["data"], ["softmax_label"]), 1)


def sequential_module():
    hidden, head = symbols()
    module = mx.mod.SequentialModule().add(mx.mod.Module(hidden, label_names=None))
    return module.add(mx.mod.Module(head(mx.sym.var("data"))), take_labels=True, auto_wiring=True)


def fit(module, kvstore, inputs, labels, batch_size, seed, **settings):
    mx.random.seed(seed)
    data = mx.io.NDArrayIter(inputs.reshape(-1, 300), labels.reshape(-1), batch_size)
    settings = {"learning_rate": 0.1, "momentum": 0.9} | settings
    module.fit(data, kvstore=kvstore, optimizer_params=settings, num_epoch=2)
    return [x.asnumpy() for _, x in sorted(module.get_params()[0].items())]


def check_modules():
    share = INPUTS[:, SHARE], LABELS[:, SHARE], BATCH // SIZE
    for make in plain_module, bucketing_module, sequential_module:
        wanted = fit(make(), "local", INPUTS, LABELS, BATCH, 0)
        for kvstore in "dist_sync", mx.kv.create("dist_sync"):
            assert_matches(fit(make(), kvstore, *share, RANK), wanted)


def check_fit_with_parts_of_unequal_length():
    """A rank with no batch left counts as one whose gradients are zero."""
    used = STEPS if RANK == SIZE - 1 else 1
    share = INPUTS[:used, SHARE], LABELS[:used, SHARE], BATCH // SIZE
    labels = LABELS.copy()
    labels[1:, np.arange(BATCH) % SIZE != SIZE - 1] = -1
    hidden, _ = symbols()
    scores = mx.sym.FullyConnected(hidden, num_hidden=3, name="last")
    ignoring = mx.sym.SoftmaxOutput(scores, use_ignore=True, ignore_label=-1, name="softmax")
    wanted = fit(mx.mod.Module(ignoring), "local", INPUTS, labels, BATCH, 0)
    for make in plain_module, bucketing_module, sequential_module:
        assert_matches(fit(make(), "dist_sync", *share, RANK), wanted)


def check_cores_are_divided():
    from concurrent.futures import ThreadPoolExecutor

    wanted = max(1, len(os.sched_getaffinity(0)) // SIZE)
    with ThreadPoolExecutor(1) as pool:
        assert mx.runtime.num_threads() == pool.submit(mx.runtime.num_threads).result() == wanted


def check_loader_workers_leave_the_job_alone():
    loader = gluon.data.DataLoader(range(4), 2, num_workers=1)
    assert [x.asnumpy().tolist() for x in loader] == [[0, 1], [2, 3]]
    store._barrier()


for name, check in list(globals().items()):
    if name.startswith("check_"):
        check()
print("passed")
