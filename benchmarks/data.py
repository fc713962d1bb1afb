"""Times iterators, loaders, metrics and model files beside MXNet, on data that it makes itself.

    python benchmarks/data.py MXNET_PYTHON [WORD ...]

MXNET_PYTHON is an interpreter that can import MXNet 1.9.1. Words choose the timings whose names
contain them. The exit status is 1 if mxlite is slower anywhere, or gives another answer.
"""

import argparse
import importlib
import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

REPEATS = 5
IMAGE_SETS = {"photos": (256, 256), "thumbnails": (4096, 32)}  # the count and the side


def make_files(folder):
    from PIL import Image

    from mxlite import recordio

    rng = np.random.default_rng(0)
    np.savetxt(folder / "reals.csv", rng.uniform(size=(20000, 32)), "%.6f", ",")
    np.savetxt(folder / "pixels.csv", rng.integers(0, 256, (2000, 784)), "%d", ",")
    for name, (count, side) in IMAGE_SETS.items():
        with recordio.MXIndexedRecordIO(
            folder / f"{name}.idx", folder / f"{name}.rec", "w"
        ) as file:
            for i in range(count):
                noise = rng.integers(0, 256, (side // 8, side // 8, 3), np.uint8)
                pixels = Image.fromarray(noise).resize((side, side))
                file.write_idx(i, recordio.pack_img((0, i % 10, i, 0), pixels, quality=90))


def mean_of_first(arrays):
    """Goes through all the arrays, and gives a number by which to compare the answers."""
    first = None
    for array in arrays:
        array.wait_to_read()
        first = float(array.asnumpy().mean(dtype="float64")) if first is None else first
    return first


def iterators(mx, folder):
    """Each timing makes the iterator and takes one epoch, so no reading ahead goes uncounted."""

    def epoch(kind, *args, **options):
        return lambda: mean_of_first(batch.data[0] for batch in kind(*args, **options))

    rows, labels = np.random.default_rng(0).random((20000, 784), "float32"), np.zeros(20000)
    yield "NDArrayIter", epoch(mx.io.NDArrayIter, rows, labels, 100)
    yield "NDArrayIter, shuffled", epoch(mx.io.NDArrayIter, rows, labels, 100, shuffle=True)
    for name, columns in ("reals", 32), ("pixels", 784):
        options = {"data_csv": f"{folder}/{name}.csv", "data_shape": (columns,), "batch_size": 100}
        yield f"CSVIter, {name}", epoch(mx.io.CSVIter, **options)
    for name, (_, side) in IMAGE_SETS.items():
        shape = 3, side * 7 // 8, side * 7 // 8
        options = {"path_imgrec": f"{folder}/{name}.rec", "data_shape": shape, "batch_size": 32}
        yield f"ImageIter, {name}", epoch(mx.image.ImageIter, **options)
        records = partial(
            epoch, mx.io.ImageRecordIter, **options, mean_r=20, std_g=2, verbose=False
        )
        yield f"ImageRecordIter, {name}", records(rand_crop=True, rand_mirror=True)
        yield f"ImageRecordIter, {name}, resized", records(resize=shape[1])


def loaders(mx, folder):
    data, transforms = mx.gluon.data, mx.gluon.data.vision.transforms
    rows = mx.nd.array(np.random.default_rng(0).random((10000, 784)))
    steps = transforms.Compose(
        [transforms.Resize(224), transforms.ToTensor(), transforms.Normalize(0.1, 2)]
    )
    datasets = {
        "arrays": data.ArrayDataset(rows, np.zeros(10000)),
        "photos": data.vision.ImageRecordDataset(f"{folder}/photos.rec").transform_first(steps),
    }
    for name, dataset in datasets.items():
        for workers in 0, 2:
            loader = data.DataLoader(dataset, 32, num_workers=workers)
            yield (
                f"DataLoader, {name}, {workers} workers",
                lambda loader=loader: mean_of_first(x for x, _ in loader),
            )


def record_files(mx, folder):
    def in_order(name):
        reader = mx.recordio.MXRecordIO(f"{folder}/{name}.rec", "r")
        return sum(map(len, iter(reader.read, None)))

    def by_key(name):
        reader = mx.recordio.MXIndexedRecordIO(f"{folder}/{name}.idx", f"{folder}/{name}.rec", "r")
        return sum(len(reader.read_idx(key)) for key in np.random.permutation(reader.keys).tolist())

    for name in IMAGE_SETS:
        yield f"RecordIO, {name}, in order", partial(in_order, name)
        yield f"RecordIO, {name}, by key", partial(by_key, name)


def metrics(mx, folder):
    rng = np.random.default_rng(0)

    def updates(metric, rows, columns):
        scores = mx.nd.softmax(mx.nd.array(rng.normal(size=(rows, columns))))
        labels = mx.nd.array(rng.integers(0, columns, rows))

        def run():
            for _ in range(40000 // rows):
                metric.update([labels], [scores])
            return float(metric.get()[1])

        return run

    m = mx.metric
    for rows in 128, 4000:
        for metric in m.Accuracy(), m.TopKAccuracy(5), m.CrossEntropy(), m.Perplexity(None):
            yield f"metric {metric.name}, {rows} rows", updates(metric, rows, 100)
        for metric in m.F1(), m.MSE(), m.MAE():
            yield f"metric {metric.name}, {rows} rows", updates(metric, rows, 2)


def model_files(mx, folder):
    def save(paths, weights):
        path = next(paths)
        mx.nd.save(path, weights)
        return os.path.getsize(path)

    def load(path):
        return mean_of_first(mx.nd.load(path).values())

    for name, count, shape in ("100 MB", 50, (500, 1000)), ("2000 small arrays", 2000, (8, 8)):
        path = f"{folder}/{mx.__name__}-{count}.params"
        weights = {f"layer{i}": mx.nd.full(shape, i + 1) for i in range(count)}
        mx.nd.save(path, weights)
        yield f"load {name}", partial(load, path)
        yield f"save {name}, over a file", partial(save, itertools.repeat(path), weights)
        yield (
            f"save {name}, new file",
            partial(save, (f"{path}{i}" for i in range(REPEATS)), weights),
        )


def measure(module, folder, words):
    mx = importlib.import_module(module)
    for group in iterators, loaders, record_files, metrics, model_files:
        for name, run in group(mx, folder):
            if words and not any(word in name for word in words):
                continue
            times = []
            for _ in range(REPEATS):
                np.random.seed(0)
                start = time.perf_counter()
                answer = run()
                times.append(time.perf_counter() - start)
            print(json.dumps([name, [min(times), answer]]), flush=True)


def collect(python, module, folder, words):
    environment = {**os.environ, "OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)))}
    if module == "mxnet":
        environment["MXNET_ENFORCE_CYTHON"] = "0"
    command = [python, __file__, python, *words, "--worker", module, folder]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return dict(json.loads(line) for line in done.stdout.splitlines() if line.startswith('["'))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mxnet_python")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return measure(*args.worker, args.words)
    with tempfile.TemporaryDirectory() as folder:
        make_files(Path(folder))
        ours = collect(sys.executable, "mxlite", folder, args.words)
        theirs = collect(args.mxnet_python, "mxnet", folder, args.words)
    print(f"{'milliseconds':44}{'mxlite':>10}{'MXNet':>12}  speed-up")
    failures = 0
    for name, (seconds, answer) in ours.items():
        their_seconds, their_answer = theirs[name]
        agrees = math.isclose(answer, their_answer, rel_tol=1e-2)  # random crops differ
        failures += seconds > their_seconds or not agrees
        times = f"{seconds * 1e3:10.1f}{their_seconds * 1e3:12.1f}{their_seconds / seconds:9.2f}x"
        print(f"{name:44}{times}", "" if agrees else f"but {answer} is not {their_answer}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
