import gzip
import pickle
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import nd
from mxlite.io import CSVIter, DataDesc, MNISTIter, NDArrayIter, PrefetchingIter, ResizeIter


def epoch(batches):
    seen = [(batch.data[0].asnumpy().ravel().tolist(), batch.pad) for batch in batches]
    batches.reset()
    return seen


def test_descriptions():
    data = {"b": np.zeros((4, 2)), "a": nd.zeros(4, dtype="int64")}
    batches = NDArrayIter(data, [np.zeros(4), np.zeros(4)], batch_size=3)
    assert batches.provide_data == [("a", (3,)), ("b", (3, 2))]
    assert [desc.dtype for desc in batches.provide_data] == [np.int64, np.float32]
    assert [desc.name for desc in batches.provide_label] == ["_0_softmax_label", "_1_softmax_label"]
    assert pickle.loads(pickle.dumps(DataDesc("x", (1,), np.int8, "TN"))).layout == "TN"


@pytest.mark.parametrize(
    ("handle", "first", "second"),
    [
        ("pad", [([0, 1, 2], 0), ([3, 4, 0], 1)], [([0, 1, 2], 0), ([3, 4, 0], 1)]),
        ("discard", [([0, 1, 2], 0)], [([0, 1, 2], 0)]),
        ("roll_over", [([0, 1, 2], 0)], [([3, 4, 0], 2), ([1, 2, 3], 0)]),
    ],
)
def test_last_batch(handle, first, second):
    batches = NDArrayIter(np.arange(5), batch_size=3, last_batch_handle=handle)
    assert (epoch(batches), epoch(batches)) == (first, second)
    batches.hard_reset()
    assert epoch(batches) == first


def test_a_shuffled_epoch_has_each_sample_once_with_its_label():
    np.random.seed(0)
    for count, size in np.random.randint(1, 20, (30, 2)):
        ids = nd.array(2**40 + np.arange(count), dtype="int64")
        batches = NDArrayIter(np.arange(count), ids, size, shuffle=True)
        for _ in range(2):
            seen = []
            for batch in batches:
                assert_array_equal(batch.label[0].asnumpy() - 2**40, batch.data[0].asnumpy())
                seen += batch.data[0].asnumpy()[: size - batch.pad].tolist()
                batch.data[0][:] = -1  # must not reach the next epoch
            assert sorted(seen) == list(range(count))
            batches.reset()


def test_layout_picks_the_batch_axis():
    batches = NDArrayIter(np.arange(6).reshape(2, 3), batch_size=2, layout="TN")
    assert epoch(batches) == [([0, 1, 3, 4], 0), ([2, 0, 5, 3], 1)]


def test_bad_arrays_are_refused():
    with pytest.raises(ValueError, match="same number of samples"):
        NDArrayIter(np.zeros(3), np.zeros(4))
    with pytest.raises(ValueError, match="last_batch_handle"):
        NDArrayIter(np.zeros(3), last_batch_handle="keep")


def test_resize_iter():
    batches = ResizeIter(NDArrayIter(np.arange(3)), 2, reset_internal=False)
    assert epoch(batches) + epoch(batches) == [([0], 0), ([1], 0), ([2], 0), ([0], 0)]


def test_prefetching_joins_renames_and_passes_errors_on():
    sources = [NDArrayIter(np.arange(3) + shift, batch_size=2) for shift in (0, 10)]
    batches = PrefetchingIter(sources, rename_data=[{"data": "a"}, {"data": "b"}])
    assert batches.provide_data == [("a", (2,)), ("b", (2,))]
    assert batches.next().data[1].asnumpy().tolist() == [10, 11]
    batches.reset()
    assert epoch(batches) == [([0, 1], 0), ([2, 0], 1)]

    class Broken(NDArrayIter):
        def next(self):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        PrefetchingIter(Broken(np.arange(3))).next()


def csv_iter(tmp_path, text, shape=2, batch_size=2, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode())
    return CSVIter(data_csv=path, data_shape=shape, batch_size=batch_size, **options)


@pytest.mark.parametrize(
    "text",
    [
        "1,2.5\n-3,400\n",
        "\ufeff1,2.5\r\n\r\n,\r\n-3,400",
        "1,2.5\r-3,400\r",
        "\nwidth,größe\n1, 2.5,\n-3, +4e2,\n",
        '"a";"b"\n"1";"2.5"\n-3;400\n',
        "1\t2.5\n-3\t400.\n",
        " 1   2.5\n-3 400 \n",
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    assert epoch(csv_iter(tmp_path, text)) == [([1, 2.5, -3, 400], 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n\n3\n", "line 3: expected 2 values, but found 1"),
        ("1,2\r\n3,4,5\r\n", "line 2: expected 2 values, but found 3"),
        ("1,2\n,4\n", "line 2: '' is not a number"),
        ("1,x\n", "line 1: 'x' is not a number"),
        ("1,5;2,5\n", "line 1: '1,5' is not a number"),
        ("a,b\n", "no rows"),
    ],
)
def test_bad_csv_names_the_file_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        csv_iter(tmp_path, text)


def test_csv_reads_back_what_was_written(tmp_path):
    rng = np.random.default_rng(0)
    reals = rng.normal(size=(50, 4)) * 10.0 ** rng.integers(-30, 30, (50, 4))
    for table in reals, reals.astype("float32"), rng.integers(-(2**63), 2**63, (50, 4)):
        text = "\n".join(",".join(map(str, row)) for row in table)
        batches = csv_iter(tmp_path, text, (2, 2), 50, dtype=table.dtype.name)
        assert_array_equal(batches.next().data[0].asnumpy().reshape(50, 4), table, strict=True)
    with pytest.raises(ValueError, match="does not fit in int32"):
        csv_iter(tmp_path, "1,3000000000", dtype="int32")
    with pytest.raises(ValueError, match="not a whole number"):
        csv_iter(tmp_path, "1,2.5", dtype="int32")


def test_round_batch_goes_on_where_the_padding_stopped(tmp_path):
    first = [([0, 1, 2], 0), ([3, 0, 1], 2)]
    batches = csv_iter(tmp_path, "0\n1\n2\n3", 1, 3)
    assert (epoch(batches), epoch(batches)) == (first, [([2, 3, 0], 1)])
    batches = csv_iter(tmp_path, "0\n1\n2\n3", 1, 3, round_batch=False)
    assert epoch(batches) == epoch(batches) == first


def test_csv_labels_must_match(tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("7\n8\n")
    assert csv_iter(tmp_path, "1,2\n3,4", label_csv=labels).next().label[0].shape == (2,)
    with pytest.raises(ValueError, match=r"has 1 rows, but .* has 2"):
        csv_iter(tmp_path, "1,2", label_csv=labels)


def test_mnist(tmp_path):
    files = {"image": tmp_path / "images", "label": tmp_path / "labels.gz"}
    files["image"].write_bytes(struct.pack(">4i", 2051, 7, 2, 2) + bytes(range(28)))
    files["label"].write_bytes(gzip.compress(struct.pack(">2i", 2049, 7) + bytes(range(7))))
    batches = list(MNISTIter(**files, batch_size=3, flat=True, input_shape=(4,)))
    assert len(batches) == 2
    for batch in batches:
        assert_array_equal(batch.data[0].asnumpy()[:, 0] * 64, batch.label[0].asnumpy())
    part = MNISTIter(**files, batch_size=3, shuffle=False, num_parts=2, part_index=1)
    assert part.provide_data == [("data", (3, 1, 2, 2))]
    assert part.iter_next() and part.getlabel().asnumpy().tolist() == [3, 4, 5]
    with pytest.raises(TypeError, match="no option shufle"):
        MNISTIter(**files, shufle=True)
    files["image"].write_bytes(struct.pack(">4i", 2051, 2**30, 28, 28))
    with pytest.raises(ValueError, match="images claims the shape"):
        MNISTIter(**files)


def test_libsvm_is_unsupported():
    with pytest.raises(NotImplementedError, match="sparse"):
        mx.io.LibSVMIter(data_libsvm="x", data_shape=(1,), batch_size=1)


def test_a_data_loader_serves_as_an_iterator():
    dataset = mx.gluon.data.ArrayDataset(np.arange(1, 7).reshape(3, 2), np.arange(1, 4))
    batches = mx.contrib.io.DataLoaderIter(mx.gluon.data.DataLoader(dataset, 2))
    assert batches.provide_data[0][:2] == ("data", (2, 2))
    for _ in range(2):
        first, last = batches
        assert (first.pad, last.pad, last.data[0].dtype) == (0, 1, np.float32)
        assert_array_equal(last.data[0].asnumpy(), [[5, 6], [0, 0]])
        assert_array_equal(last.label[0].asnumpy(), [3, 0])
        batches.reset()
