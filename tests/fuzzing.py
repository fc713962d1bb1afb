"""Mutation fuzzers for mxlite's parsers. test_safe_files.py runs a few cases of each.

    python tests/fuzzing.py {arrays,graphs,records,attributes,states} SECONDS [FIRST_CASE]

A case follows from its number alone. It must give a result or an MXNetError that names its file,
within the caps on memory and time. A run that crashes leaves its last case's number in a file.
"""

import copy
import faulthandler
import json
import os
import random
import resource
import struct
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

import mxlite as mx
from mxlite import nd, recordio, sym
from mxlite._records import _all_names, find_record

MEMORY_CAP, SLOW_SECONDS = 2 << 30, 2
EDGES = [0, 1, 2, 3, 12, 13, 255, 65535, 2**20 + 1, 2**29 - 1, 2**29, 2**31 - 1, 2**31, 2**32 - 1]
EDGES += [2**32, 2**55, 2**63 - 1, 2**63, 2**64 - 1]
MAGIC = struct.pack("<I", 0xCED7230A)
WORDS = [*map(str, EDGES), *(f"-{n}" for n in EDGES), *"()[],.-+eLx '\"\\\t\n\0é"]
WORDS += ["None", "True", "false", "nan", "inf", "1e999", "1e-999", "0.5", "cpu(", "gpu(0)"]
WORDS += ["float16", "int8", "(1,1)", "(2, 2, 2)", "()", "1," * 40, "(" * 999, "9" * 999]


def mutated_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other, span = (
            rng.randrange(len(data) + 1),
            rng.randrange(len(data) + 1),
            rng.randrange(40),
        )
        match rng.randrange(7):
            case 0:
                data[at : at + 1] = rng.randbytes(1)
            case 1 | 2:
                at, width = at & ~3 if rng.random() < 0.7 else at, rng.choice([1, 4, 8])
                data[at : at + width] = struct.pack("<Q", rng.choice(EDGES))[:width]
            case 3:
                del data[at : at + span]
            case 4:
                data[at:at] = data[other : other + span]
            case 5:
                data[at : at + 1] = [byte ^ 1 << span % 8 for byte in data[at : at + 1]]
            case 6:
                del data[at:]
    return bytes(data)


def mutated_text(text, rng):
    if rng.random() < 0.4:
        return rng.choice(WORDS)
    if rng.random() < 0.3:
        return f"({', '.join(rng.choices(WORDS[: 2 * len(EDGES)], k=rng.randrange(5)))})"
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", *WORDS]) + text[at + rng.randrange(3) :]
    return text


def places_in(tree):
    """Each container in a JSON value, with each of its keys."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], (dict, list)):
            yield from places_in(tree[key])


def mutated_json(text, rng):
    tree = json.loads(text)
    places = list(places_in(tree))
    for owner, key in rng.sample(places, rng.choice([1, 1, 2, 3])):
        donor, donated = rng.choice(places)
        with suppress(LookupError):  # an earlier change took it away
            old, choice = owner[key], rng.random()
            if choice < 0.1:
                del owner[key]
            elif choice < 0.2:
                owner[key] = copy.deepcopy(donor[donated])
            elif choice < 0.3:
                owner[key] = rng.choice([None, True, 0.5, 1e999, "", "\ud800", [], {}, [[]], -1])
            elif key == "op":
                owner[key] = rng.choice(_all_names())
            elif isinstance(old, str):
                owner[key] = mutated_text(old, rng)
            elif isinstance(old, list):
                old.extend(copy.deepcopy(old[: rng.randrange(3)]))
            else:
                owner[key] = rng.choice([*range(8), *EDGES])
    return json.dumps(tree).encode()


def attempt(path, data, read):
    """Whether the file was accepted."""
    path.write_bytes(data)
    try:
        read(path)
    except mx.MXNetError as error:
        assert str(path) in str(error), "the error does not name the file"
        assert not isinstance(error, MemoryError), "memory was asked for on the file's word"
        return False
    finally:
        path.unlink()  # overwriting would make ext4 flush it
    return True


def saved(write):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "file"))
        return Path(folder, "file").read_bytes()


@cache
def array_files():
    dtypes = "float32", "float16", "int64", "bool"
    named = {f"größe {dtype}": nd.ones((2, 1, 3), dtype=dtype) for dtype in dtypes}
    contents = named, [nd.ones(1), nd.ones((0, 3))], {"large": nd.ones((130, 130))}
    files = [saved(lambda path, data=data: nd.save(path, data)) for data in contents]
    old_headers = struct.pack("<3I", 2, 2, 1), struct.pack("<Ii2q", 0xF993FAC8, 2, 2, 1)
    entries = b"".join(header + struct.pack("<3i2f", 1, 0, 0, 1, 2) for header in old_headers)
    return [*files, struct.pack("<3Q", 0x112, 0, 2) + entries + bytes(8)]


def arrays(rng, path):
    def read(path):
        loaded = nd.load(path)
        assert len(nd.load_frombuffer(data)) == len(loaded)
        for x in loaded.values() if isinstance(loaded, dict) else loaded:
            assert x.asnumpy().nbytes <= len(data)

    whole = rng.choice(array_files())
    data = mutated_bytes(whole[:400], rng) + whole[400:]
    return attempt(path, data, read)


@cache
def graph_files():
    x = sym.var("data", shape=(1, 3, 8, 8), lr_mult=2)
    y = sym.BatchNorm(sym.Convolution(x, kernel=(3, 3), num_filter=4, name="c"), name="b")
    y = sym.Concat(*sym.split(sym.Pooling(y, kernel=(2, 2)), num_outputs=2), dim=2)
    convnet = sym.SoftmaxOutput(sym.FullyConnected(y.reshape((0, -1)), num_hidden=3))
    steps = sym.var("steps", shape=(4, 2, 3))
    recurrent = sym.RNN(steps, state_size=2, num_layers=1, mode="lstm", state_outputs=True)
    total = sym.var("total", shape=(2, 3))
    scan = sym.contrib.foreach(lambda row, state: (row + state, row * state), steps, total)[0]
    branch = sym.contrib.cond(total.sum() > 0, lambda: total + 1, lambda: total * 2)
    loop = sym.contrib.while_loop(lambda v: v.sum() < 9, lambda v: (v, [v + 1]), [total], 3)[0]
    texts = [graph.tojson() for graph in (convnet, recurrent, scan, branch, sym.Group(loop))]
    oldest = json.loads(
        texts[0].replace('"attrs": {"k', '"attr": {"weight_lr_mult": "2"}, "param": {"k')
    )
    del oldest["attrs"]
    return [*texts, json.dumps(oldest)]


def inspect_graph(graph):
    assert sym.load_json(graph.tojson()).list_outputs() == graph.list_outputs()
    for infer in graph.infer_shape_partial, graph.infer_type_partial:
        with suppress(mx.MXNetError):
            infer()


def graphs(rng, path):
    text, loaded = rng.choice(graph_files()), []
    data = mutated_bytes(text.encode(), rng) if rng.random() < 0.2 else mutated_json(text, rng)
    if attempt(path, data, lambda path: loaded.append(sym.load(path))):
        inspect_graph(*loaded)
    return bool(loaded)


@cache
def record_files():
    def write(path, payloads):
        with recordio.MXRecordIO(path, "w") as file:
            for payload in payloads:
                file.write(payload)

    image = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    plain = b"", b"abc", MAGIC * 2 + b"part" + MAGIC, recordio.pack((0, [1, 2], 3, 4), b"x" * 5000)
    images = [recordio.pack_img((0, 1, 2, 0), image, 9, kind) for kind in (".jpg", ".jpg", ".png")]
    return [saved(lambda path, x=x: write(path, x)) for x in (plain[:3], plain, images)]


def records(rng, path):
    def read(path):
        with recordio.MXRecordIO(path, "r") as file:
            found = list(iter(file.read, None))
        assert len(list(recordio.RecordFile(path).offsets())) == len(found)
        assert sum(map(len, found)) <= len(data)
        for record in found:
            with suppress(mx.MXNetError):
                recordio.unpack(record)
        if kind == 2:
            list(mx.io.ImageRecordIter(path_imgrec=path, data_shape=(3, 4, 4), batch_size=3))

    kind = rng.choices(range(3), [6, 3, 1])[0]
    data = mutated_bytes(record_files()[kind], rng)
    return attempt(path, data, read)


@cache
def usual_attributes(name):
    usual = {"int": "2", "tuple of int": "(2, 2)", "float": "0.5", "number": "1"}
    return {
        attribute["name"]: usual.get(attribute["type"], "1")
        for attribute in find_record(name)._description["attributes"]
        if attribute["default"] is None
    }


def attributes(rng, path):
    record = find_record(rng.choice(_all_names()))
    attrs = dict(usual_attributes(record.name))
    described = record._description["attributes"]
    for attribute in rng.sample(described, min(len(described), rng.randint(1, 2))):
        attrs[attribute["name"]] = mutated_text(attribute["default"] or "(1, 2)", rng)
    shape = rng.choice(["(4,)", "(2, 4)", "(2, 2, 4, 4)"])
    hints = {"__shape__": mutated_text(shape, rng) if rng.random() < 0.2 else shape}
    nodes = [{"op": "null", "name": "x", "attrs": hints, "inputs": []}]
    inputs = [[0, 0, 0]] * (rng.randint(1, 2) if record.is_variadic else min(len(record.inputs), 1))
    nodes.append({"op": record.name, "name": "y", "attrs": attrs, "inputs": inputs})
    try:
        graph = sym.load_json(json.dumps({"nodes": nodes, "heads": [[1, 0, 0]]}))
    except mx.MXNetError as error:
        assert not isinstance(error, MemoryError), "memory was asked for on the text's word"
        return False
    inspect_graph(graph)
    return True


@cache
def state_files():
    schedule = mx.lr_scheduler.MultiFactorScheduler([2, 4], np.float32(0.5))
    updater = mx.optimizer.get_updater(mx.optimizer.Adam(lr_scheduler=schedule))
    updater(0, nd.ones(3), nd.ones(3))
    return [updater.get_states(), updater.get_states(dump_optimizer=True)]


def states(rng, path):
    updater = mx.optimizer.get_updater(mx.optimizer.Adam())
    return attempt(path, mutated_bytes(rng.choice(state_files()), rng), updater._load)


TARGETS = {target.__name__: target for target in (arrays, graphs, records, attributes, states)}


def run_case(name, number, folder):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return TARGETS[name](random.Random(number), Path(folder, "damaged"))


def main(name, seconds, first=0):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    faulthandler.enable()
    outcomes, folder, end = Counter(), tempfile.mkdtemp(), time.monotonic() + float(seconds)
    print(f"the number of the current case is in {folder}/case", flush=True)
    with open(f"{folder}/case", "wb") as progress:
        for number in count(int(first)):
            os.pwrite(progress.fileno(), b"%d\n" % number, 0)
            start = time.process_time()
            try:
                outcomes["accepted" if run_case(name, number, folder) else "refused"] += 1
                assert time.process_time() - start < SLOW_SECONDS, "it is slow"
            except Exception:
                outcomes["failed"] += 1
                print(f"case {number}: {traceback.format_exc(-2)[-1500:]}", flush=True)
            if time.monotonic() > end:
                break
    print(name, dict(outcomes))
    return int(outcomes["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
