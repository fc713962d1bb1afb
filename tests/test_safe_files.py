"""Saves are atomic, and damaged or extreme files are refused quickly."""

import errno
import json
import os
import pickle
import resource
import signal
import struct
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import fuzzing
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import _files, gluon, nd, sym

# ---- Saving ----


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def savers(width):
    """Each takes a path, to which some add an ending."""
    net = gluon.nn.Dense(width, in_units=width, prefix="")
    net.initialize()
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adam")
    with mx.autograd.record():
        y = net(nd.ones((1, width)))
    y.backward()
    trainer.step(1)
    graph = net(sym.var("data"))
    module = mx.mod.Module(graph, label_names=None)
    module.bind([("data", (1, width))])
    module.init_params()
    module.init_optimizer()
    store = mx.kv.create()
    store.set_optimizer(mx.optimizer.Adam())
    return {
        "arrays": lambda path: nd.save(path, net.weight.data()),
        "graph": graph.save,
        "parameters": net.save_parameters,
        "parameter dict": net.collect_params().save,
        "export": net.export,
        "block": net.save,
        "trainer states": trainer.save_states,
        "module parameters": module.save_params,
        "module states": module.save_optimizer_states,
        "checkpoint": lambda path: module.save_checkpoint(path, 0, save_optimizer_states=True),
        "store states": lambda path: store.save_optimizer_states(path, dump_optimizer=True),
    }


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("width", [2, 1030], ids=["small", "large"])
def test_a_full_disk_raises_and_leaves_the_old_files(tmp_path, width):
    for name, save in savers(2).items():
        save(str(tmp_path / name))
    before = contents(tmp_path)
    for name, save in savers(width).items():
        with files_limited_to(4), pytest.raises(OSError, match=name) as caught:
            save(str(tmp_path / name))
        assert caught.value.errno == errno.EFBIG
    assert contents(tmp_path) == before


@pytest.mark.parametrize("size", [100, 1 << 21], ids=["small", "large"])
def test_a_kill_in_the_middle_leaves_the_old_file(tmp_path, size):
    nd.save(tmp_path / "a", nd.arange(3))
    program = f"""
import resource, signal, mxlite as mx
x = mx.nd.ones({size})
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # so the write that passes the limit is fatal
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))
mx.nd.save({str(tmp_path / "a")!r}, x)
"""
    root = Path(mx.__file__).parents[1]
    assert subprocess.run([sys.executable, "-c", program], cwd=root).returncode == -signal.SIGXFSZ
    assert nd.load(tmp_path / "a")[0].asnumpy().tolist() == [0, 1, 2]


def test_large_and_small_arrays_come_back_and_no_file_stays_open(tmp_path):
    rng = np.random.default_rng(0)
    sizes = [*rng.integers(0, 40000, 30), 1 << 21]
    dtypes = rng.choice(["uint8", "float16", "float32", "int64", "bool"], 30).tolist()
    saved = [
        rng.integers(0, 9, n).astype(t) for n, t in zip(sizes, [*dtypes, "int32"], strict=True)
    ]
    (tmp_path / "link").symlink_to(tmp_path / "a")
    (tmp_path / "a").touch(0o600)
    for _ in range(3):
        nd.save(tmp_path / "link", [nd.array(x, dtype=x.dtype) for x in saved])
    _files.wait_until_settled()
    assert not [x for x in Path("/proc/self/fd").iterdir() if tmp_path in x.resolve().parents]
    assert (tmp_path / "link").is_symlink() and (tmp_path / "a").stat().st_mode & 0o777 == 0o600
    for loaded in nd.load(tmp_path / "a"), nd.load_frombuffer((tmp_path / "a").read_bytes()):
        for x, wanted in zip(loaded, saved, strict=True):
            assert_array_equal(x.asnumpy(), wanted, strict=True)


def test_arrays_pass_through_a_pipe():
    reading, writing = os.pipe()

    def save():
        nd.save(f"/proc/self/fd/{writing}", nd.ones(50000))
        os.close(writing)

    thread = threading.Thread(target=save)
    thread.start()
    assert nd.load(f"/proc/self/fd/{reading}")[0].sum().asscalar() == 50000
    thread.join()
    os.close(reading)


def test_a_protected_file_is_not_replaced(tmp_path, monkeypatch):
    (tmp_path / "a").touch(0o444)
    tmp_path.chmod(0o777)
    monkeypatch.chdir(tmp_path)
    x, user = nd.ones(1), os.geteuid()
    os.seteuid(user or 65534)  # root may write anything
    try:
        with pytest.raises(PermissionError):
            nd.save("a", x)
    finally:
        os.seteuid(user)
    assert contents(tmp_path) == {"a": b""}


# ---- Loading ----


@pytest.mark.parametrize("target", fuzzing.TARGETS)
def test_mutated_files_load_or_are_refused_by_name(tmp_path, target):
    assert {fuzzing.run_case(target, number, tmp_path) for number in range(300)} == {True, False}


def node(op, inputs=(), **attrs):
    return {"op": op, "name": op, "attrs": attrs, "inputs": [[i, 0, 0] for i in inputs]}


def graph(*nodes):
    return {"nodes": [node("null"), *nodes], "heads": [[len(nodes), 0, 0]]}


def nested_branches(depth):
    inner = graph()
    for _ in range(depth):
        places = {f"{part}_input_locs": "[0]" for part in ("cond", "then", "else")}
        branch = node("_cond", [0], num_args="4", num_outputs="1", **places)
        inner = graph(branch | {"subgraphs": [graph(), graph(), inner]})
    return json.dumps(inner).encode()


def one_operator(op, **attrs):
    return json.dumps(graph(node(op, [0], **attrs))).encode()


def one_array(*shape):
    header = struct.pack(f"<3QIii{len(shape)}q", 0x112, 0, 1, 0xF993FAC9, 0, len(shape), *shape)
    return header + struct.pack("<3i", 1, 0, 0) + bytes(12)


def read_record(path):
    return mx.recordio.MXRecordIO(path, "r").read()


def load_states(path):
    mx.optimizer.get_updater(mx.optimizer.SGD())._load(path)


COPIES = b"cbuiltins\nbytearray\nq\0B\0\0\1\0" + bytes(1 << 16) + b"\x85q\1" + b"h\0h\1R" * 10**5
WIDE = graph(*[node("split", [0], num_outputs="100000")] * 1000)
EXTREMES = {
    "13 axes": (nd.load, one_array(*[1] * 13), "13 axes"),
    "a terabyte array": (nd.load, one_array(2**19, 2**19), "cut short"),
    "an overflowing shape": (nd.load, one_array(2**32, 2**32), "shape"),
    "too many arrays": (nd.load, struct.pack("<3Q", 0x112, 0, 10**6) + bytes(5 * 10**6), "claims"),
    "a long name": (nd.load, one_array(1)[:-8] + struct.pack("<2Q", 1, 2**40), "cut short"),
    "nested lists": (sym.load, b"[" * 10**6, "valid graph"),
    "nested control flow": (sym.load, nested_branches(11), "nested"),
    "too many outputs": (sym.load, one_operator("split", num_outputs=str(2**20 + 1)), "outputs"),
    "unused outputs": (sym.load, json.dumps(WIDE).encode(), "outputs"),
    "too many inputs": (sym.load, one_operator("Concat", num_args=str(10**9)), "num_args"),
    "a long record": (read_record, fuzzing.MAGIC + struct.pack("<I", 2**29 - 1), "cut short"),
    "nested tuples": (load_states, b"})" + b"\x85" * 10**6 + b"Ns.", "tuples"),
    "doubling tuples": (load_states, b"})" + b"2\x86" * 99 + b"Ns.", "tuples"),
    "a long bytearray": (load_states, pickle.BYTEARRAY8 + struct.pack("<Q", 2**40), "states"),
    "copies of one string": (load_states, COPIES, "memory"),
}


@pytest.mark.parametrize("name", EXTREMES)
def test_extreme_files_are_refused_within_little_memory(tmp_path, name):
    load, content, message = EXTREMES[name]
    (tmp_path / "extreme.bin").write_bytes(content)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (100 << 20), limits[1]))
    try:
        with pytest.raises(mx.MXNetError) as caught:
            load(tmp_path / "extreme.bin")
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
    assert message in str(caught.value).replace(str(tmp_path), "")
    assert "extreme.bin" in str(caught.value) and not isinstance(caught.value, MemoryError)


@pytest.mark.parametrize("text", ['{"dense0": {', "[]", '{"dense0": 1}'])
def test_a_damaged_description_of_a_block_is_refused(tmp_path, text):
    (tmp_path / "a-model.json").write_text(text)
    with pytest.raises(mx.MXNetError, match=r"a-model\.json"):
        gluon.nn.Dense(1).load(tmp_path / "a")


def test_files_at_the_limits_load():
    assert nd.load_frombuffer(one_array(*[1] * 12))[0].ndim == 12
    assert sym.load_json(nested_branches(10)).list_arguments() == ["null"]


@pytest.mark.parametrize("key", ["kernel", "__shape__", "__dtype__", "__init__", "__lr_mult__"])
def test_python_in_an_attribute_is_not_run(tmp_path, key):
    code = f"__import__('os').mkdir('{tmp_path}/made')"
    model = json.loads(sym.Convolution(sym.var("data"), kernel=(1,), num_filter=1).tojson())
    model["nodes"][-1 if key == "kernel" else 1].setdefault("attrs", {})[key] = code
    with pytest.raises((mx.MXNetError, ValueError)):
        module = mx.mod.Module(sym.load_json(json.dumps(model)), label_names=None)
        module.bind([("data", (1, 1, 1))])
        module.init_params()
        module.init_optimizer()
    assert not (tmp_path / "made").exists()
