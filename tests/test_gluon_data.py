import gzip
import multiprocessing
import os
import random
import select
import signal
import struct
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import mxlite as mx
from mxlite import nd
from mxlite.gluon import data
from mxlite.gluon.contrib.data import IntervalSampler, text
from mxlite.gluon.data import DataLoader, SimpleDataset, vision
from mxlite.gluon.data.vision import transforms

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
MODES = [{}, {"num_workers": 2}, {"num_workers": 2, "thread_pool": True}]


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    monkeypatch.setattr(data._standard_files, "download", lambda url, *_, **__: pytest.fail(url))


def computed(function, count=8):
    return SimpleDataset(range(count)).transform(function)


def test_dataset_views():
    numbers = SimpleDataset(list(range(10)))
    assert [list(numbers.shard(3, i)) for i in range(3)] == [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert list(numbers.filter(lambda x: x % 2).take(2)) == [1, 3]
    assert list(numbers.sample(data.SequentialSampler(2, start=5))) == [5, 6]
    pairs = data.ArrayDataset([1, 2], nd.array([3, 4]))
    assert list(pairs.transform_first(str, lazy=False)) == [("1", 3), ("2", 4)]
    assert list(pairs.transform(max)) == [3, 4]


def test_samplers():
    batches = data.BatchSampler(data.SequentialSampler(3), 2, "rollover")
    assert [(len(batches), list(batches)) for _ in range(2)] == [
        (1, [[0, 1]]),
        (2, [[2, 0], [1, 2]]),
    ]
    assert list(data.BatchSampler(range(3), 2)) == [[0, 1], [2]]
    assert list(data.BatchSampler(range(3), 2, "discard")) == [[0, 1]]
    assert list(IntervalSampler(5, 2)) == [0, 2, 4, 1, 3]
    assert len(IntervalSampler(5, 2, rollover=False)) == 3


@pytest.mark.parametrize("mode", [*MODES, {"num_workers": 1, "prefetch": 0}])
def test_batches_are_the_same_in_every_mode(mode):
    images = np.random.default_rng(0).integers(0, 256, (23, 3, 5), np.uint8)
    dataset = data.ArrayDataset(nd.array(images, dtype="uint8"), np.arange(23))
    loader = DataLoader(dataset, 4, shuffle=True, **mode)
    for _ in loader:
        break
    np.random.seed(0)
    batches = list(loader)
    order = np.concatenate([labels.asnumpy() for _, labels in batches])
    assert_array_equal(order, np.random.RandomState(0).permutation(23), strict=True)
    assert_array_equal(
        np.concatenate([x.asnumpy() for x, _ in batches]), images[order], strict=True
    )
    assert len(batches) == len(loader) and not multiprocessing.active_children()


def test_batches_of_any_kind_and_size_cross_from_the_workers():
    def batchify(samples):
        return {"ones": nd.ones(10 ** samples[0]), "plain": np.full(9, samples[0])}

    batches = list(DataLoader(range(7), 1, batchify_fn=batchify, num_workers=1))
    assert [batch["ones"].sum().asscalar() for batch in batches] == [10**i for i in range(7)]
    assert [batch["plain"][0] for batch in batches] == list(range(7))


def test_workers_draw_differently_but_repeatably():
    draws = computed(lambda _: [random.random(), np.random.rand(), nd.random.uniform().asscalar()])

    def two_epochs(workers):
        mx.random.seed(1)
        loader = DataLoader(draws, 1, num_workers=workers)
        return np.concatenate([batch.asnumpy() for _ in range(2) for batch in loader])

    assert len(np.unique(two_epochs(2))) == 48
    assert_array_equal(two_epochs(2), two_epochs(1))


@pytest.mark.parametrize("mode", MODES)
def test_errors_reach_the_caller(mode):
    with pytest.raises(ZeroDivisionError):
        list(DataLoader(computed(lambda i: 1 // (i - 5)), 2, **mode))
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(DataLoader(computed(lambda _: next(iter([]))), 2, **mode))


def test_an_error_that_cannot_be_pickled_is_described():
    def fail(_):
        raise KeyError(lambda: None)

    with pytest.raises(mx.MXNetError, match="raised KeyError"):
        list(DataLoader(computed(fail), 2, num_workers=1))


def test_a_dead_or_stuck_worker_raises():
    dying = computed(lambda i: os.kill(os.getpid(), signal.SIGKILL) if i == 3 else i)
    with pytest.raises(mx.MXNetError, match="killed by signal 9"):
        list(DataLoader(dying, 1, num_workers=2))
    with pytest.raises(multiprocessing.TimeoutError, match="timeout"):
        list(DataLoader(computed(lambda _: time.sleep(60)), 1, num_workers=2, timeout=0.1))
    assert not multiprocessing.active_children()


def test_busy_workers_do_not_outlive_a_killed_parent():
    program = """
import os, time
from mxlite.gluon.data import DataLoader, SimpleDataset
batches = iter(DataLoader(SimpleDataset([60] * 4).transform(time.sleep), 1, num_workers=2))
print("started", flush=True)
os.kill(os.getpid(), 9)
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as parent:
        assert parent.stdout.readline() == b"started\n"
        assert select.select([parent.stdout], [], [], 20)[0]  # the workers hold the pipe open


def test_mnist_and_cifar_from_their_files(tmp_path):
    images = struct.pack(">4i", 2051, 2, 28, 28) + bytes(784) + b"\x07" * 784
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, 2) + b"\x03\x04")
    image, label = vision.FashionMNIST(tmp_path, train=False)[1]
    assert_array_equal(image.asnumpy(), np.full((28, 28, 1), 7, np.uint8), strict=True)
    assert label == 4
    (tmp_path / "test.bin").write_bytes(bytes([5, 50, *np.repeat([1, 2, 3], 1024)]))
    image, label = vision.CIFAR100(tmp_path, fine_label=True, train=False)[0]
    assert (image[4, 9].asnumpy().tolist(), label) == ([1, 2, 3], 50)
    (tmp_path / "test_batch.bin").write_bytes(bytes(100))
    with pytest.raises(ValueError, match=r"test_batch\.bin has 100 bytes"):
        vision.CIFAR10(tmp_path, train=False)


def test_image_folders_and_records(tmp_path):
    with mx.recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w") as writer:
        for label, kind in enumerate(["cat", "dog"]):
            (tmp_path / kind).mkdir()
            Image.new("RGB", (4, 3), (label, 9, 9)).save(path := tmp_path / kind / "one.png")
            writer.write_idx(label, mx.recordio.pack((0, label, 0, 0), path.read_bytes()))
    with pytest.warns(UserWarning, match="2 files"):
        folders = vision.ImageFolderDataset(tmp_path)
    assert folders.synsets == ["cat", "dog"]
    for dataset in folders, vision.ImageRecordDataset(tmp_path / "a.rec"):
        ((images, labels),) = DataLoader(dataset, 2, num_workers=1)
        assert images[:, 0, 0, 0].asnumpy().tolist() == labels.asnumpy().tolist() == [0, 1]


def test_wikitext_of_any_length(tmp_path):
    (tmp_path / "wiki.train.tokens").write_bytes(b"\xef\xbb\xbf b a <unk>\r\n\r\n c a \r\n")
    (tmp_path / "wiki.valid.tokens").write_text("c new\n")
    train = text.WikiText2(tmp_path, seq_len=4)
    assert train.vocabulary.idx_to_token == ["<unk>", "<eos>", "a", "b", "c"]
    assert [[x.asnumpy().tolist() for x in pair] for pair in train] == [
        [[3, 2, 0, 1], [2, 0, 1, 4]]
    ]
    valid = text.WikiText103(tmp_path, "validation", train.vocabulary, seq_len=2)
    assert train.vocabulary.to_tokens(valid[0][0].asnumpy().tolist()) == ["c", "<unk>"]


def test_transforms():
    pixels = np.random.default_rng(0).integers(0, 256, (8, 10, 3), np.uint8)
    image = nd.array(pixels, dtype="uint8")
    steps = [transforms.CenterCrop((6, 4)), transforms.ToTensor(), transforms.Normalize(0.5, 2)]
    wanted = (pixels[2:6, 2:8].transpose(2, 0, 1) / 255 - 0.5) / 2
    assert_allclose(transforms.Compose(steps)(image).asnumpy(), wanted, atol=1e-6)
    assert_array_equal(transforms.CropResize(1, 2, 3, 4)(image).asnumpy(), pixels[2:6, 1:4])
    jitters = [getattr(transforms, f"Random{x}") for x in ("Brightness", "Contrast", "Saturation")]
    everything = transforms.Compose(
        [
            transforms.Resize(16, keep_ratio=True),
            transforms.RandomResizedCrop((6, 5)),
            transforms.RandomApply([transforms.RandomFlipLeftRight(), transforms.RandomHue(0.1)]),
            transforms.RandomFlipTopBottom(),
            *[jitter(0.3) for jitter in (*jitters, transforms.RandomColorJitter)],
            transforms.RandomLighting(0.1),
            transforms.ToTensor(),
            transforms.RandomRotation((-10, 10)),
            transforms.Cast("float16"),
        ]
    )
    for _ in range(2):
        result = everything(image)
        assert (result.shape, result.dtype) == ((3, 5, 6), np.float16)
        everything.hybridize()
