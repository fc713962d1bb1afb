"""nd.save and nd.load, and the arrays in MXNet's pickles."""

import pickle
import resource
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import nd

VALUES = np.arange(6, dtype="int32").reshape(2, 3)
HEADERS = {
    "legacy": struct.pack("<3I", 2, 2, 3),
    "v1": struct.pack("<Ii2q", 0xF993FAC8, 2, 2, 3),
    "v2": struct.pack("<Iii2q", 0xF993FAC9, 0, 2, 2, 3),
    "v3": struct.pack("<Iii2q", 0xF993FACA, 0, 2, 2, 3),
}


def entry(header=HEADERS["v2"], device=1, dtype=4):
    return header + struct.pack("<iii", device, 0, dtype) + VALUES.tobytes()


def file_of(array, name=b"w"):
    return struct.pack("<3Q", 0x112, 0, 1) + array + struct.pack("<2Q", 1, len(name)) + name


@pytest.mark.parametrize("version", HEADERS)
@pytest.mark.parametrize("device", [1, 2], ids=["cpu", "gpu"])
def test_every_layout_loads_on_the_cpu(version, device):
    (x,) = nd.load_frombuffer(file_of(entry(HEADERS[version], device))).values()
    assert_array_equal(x.asnumpy(), VALUES, strict=True)
    assert x.context == mx.cpu()


def test_the_bytes_that_are_saved(tmp_path):
    nd.save(tmp_path / "a", {"w": nd.array(VALUES, dtype="int32")})
    assert (tmp_path / "a").read_bytes() == file_of(entry())


@pytest.mark.parametrize("shape", [(1,), (2, 1, 5), (0, 3)])
def test_round_trip_of_every_dtype(tmp_path, shape):
    rng = np.random.default_rng(0)
    dtypes = "float16", "float32", "float64", "uint8", "int8", "int32", "int64", "bool"
    saved = {f"größe {name}": rng.uniform(0, 99, shape).astype(name) for name in dtypes}
    nd.save(tmp_path / "a", {key: nd.array(x, dtype=x.dtype) for key, x in saved.items()})
    loaded = nd.load(tmp_path / "a")
    assert list(loaded) == list(saved)
    for key, x in saved.items():
        assert_array_equal(loaded[key].asnumpy(), x, strict=True)


def test_arrays_without_names_load_as_a_list(tmp_path):
    x = nd.ones(2)
    for saved, count in (x, 1), ([x, x], 2), ([], 0), ({}, 0):
        nd.save(str(tmp_path / "a"), saved)
        assert [y.asnumpy().tolist() for y in nd.load(str(tmp_path / "a"))] == [[1, 1]] * count


@pytest.mark.parametrize("version", HEADERS)
def test_every_truncation_is_refused(version):
    whole = file_of(entry(HEADERS[version]))
    for length in range(len(whole)):
        with pytest.raises(mx.MXNetError, match="cut short"):
            nd.load_frombuffer(whole[:length])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"{" * 40, "does not begin"),
        (file_of(entry(dtype=99)), "dtype"),
        (file_of(entry(struct.pack("<Iii2q", 0xF993FAC9, 0, 2, -2, -3))), "shape"),
        (file_of(entry(struct.pack("<Iii2q", 0xF993FAC9, 0, 2, 2**20, 2**20))), "cut short"),
        (file_of(entry(struct.pack("<Iii", 0xF993FAC9, 0, 10**9))), "axes"),
        (file_of(entry(struct.pack("<Ii", 0xF993FAC9, 1))), "sparse"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(content, message):
    with pytest.raises(mx.MXNetError, match=message):
        nd.load_frombuffer(content)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    for wrong in [nd.ones(1), VALUES], {1: nd.ones(1)}, "text":
        with pytest.raises(TypeError):
            nd.save(path, wrong)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        with pytest.raises(OSError):
            nd.save(path, nd.ones(1000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_an_array_as_mxnet_pickles_it():
    class Pickled:
        def __reduce__(self):
            return nd.NDArray, (None,), {"handle": bytearray(entry())}

    x = pickle.loads(pickle.dumps(Pickled()))
    assert_array_equal((x + x).asnumpy(), 2 * VALUES, strict=True)
