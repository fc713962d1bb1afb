import os
import pickle
import random
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mxlite import recordio
from mxlite.recordio import MXIndexedRecordIO, MXRecordIO

MAGIC = struct.pack("<I", 0xCED7230A)


def write(tmp_path, records):
    paths = tmp_path / "data.idx", tmp_path / "data.rec"
    with MXIndexedRecordIO(*paths, "w") as writer:
        for key, record in enumerate(records):
            writer.write_idx(key, record)
    return paths


def test_a_record_is_split_at_aligned_magic_numbers(tmp_path):
    _, path = write(tmp_path, [b"abcd" + MAGIC + b"x" + MAGIC])
    first = MAGIC + struct.pack("<I", 1 << 29 | 4) + b"abcd"
    assert path.read_bytes() == first + MAGIC + struct.pack(
        "<I", 3 << 29 | 5
    ) + b"x" + MAGIC + bytes(3)


def test_random_records_come_back_in_order_and_by_key(tmp_path):
    rng = random.Random(0)
    pieces = [MAGIC, MAGIC, b"a", b"bcde", bytes(5000)]
    records = [b"".join(rng.choices(pieces, k=rng.randrange(8))) for _ in range(200)]
    reader = MXIndexedRecordIO(*write(tmp_path, records), "r")
    assert list(iter(reader.read, None)) == records
    for key in rng.sample(reader.keys, 200):
        assert reader.read_idx(key) == records[key]
    assert list(recordio.RecordFile(reader.uri).offsets()) == list(reader.idx.values())


def test_damage_is_refused_with_the_name_of_the_file(tmp_path):
    _, path = write(tmp_path, [b"abcd" + MAGIC + b"efgh"])
    whole = path.read_bytes()
    huge = MAGIC + struct.pack("<I", 2**29 - 1) + b"data"
    for damaged in [whole[:end] for end in range(1, len(whole))] + [whole[12:], b"x" + whole, huge]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"data\.rec is not valid RecordIO"):
            MXRecordIO(path, "r").read()


def test_index_files_as_people_save_them(tmp_path):
    index, path = write(tmp_path, [b"abcd", b"efgh"])
    index.write_bytes(b"\xef\xbb\xbf0\t0\r\n\r\n1 12\r\n2\t24\r\n")
    reader = MXIndexedRecordIO(index, path, "r")
    assert (reader.keys, reader.read_idx(1)) == ([0, 1, 2], b"efgh")
    with pytest.raises(ValueError, match="cut short"):
        reader.read_idx(2)
    index.write_text("0\t0\n1,12\n")
    with pytest.raises(ValueError, match=r"data\.idx, line 2: expected a key"):
        MXIndexedRecordIO(index, path, "r")


def test_readers_pickle_and_writers_refuse(tmp_path):
    reader = MXIndexedRecordIO(*write(tmp_path, [b"a", b"b"]), "r")
    reader.read()
    assert pickle.loads(pickle.dumps(reader)).read() == reader.read() == b"b"
    with MXRecordIO(tmp_path / "other.rec", "w") as writer, pytest.raises(TypeError):
        pickle.dumps(writer)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_disturbs_neither_reader_nor_writer(tmp_path):
    records = [bytes([i]) * 20000 for i in range(3)]
    reader = MXIndexedRecordIO(*write(tmp_path, records), "r")
    with MXRecordIO(tmp_path / "other.rec", "w") as writer:
        writer.write(b"once")
        if (child := os.fork()) == 0:
            writer.close()
            os._exit(reader.read_idx(1) != records[1])
        assert os.waitpid(child, 0)[1] == 0
    assert reader.read() == records[0]
    assert list(iter(MXRecordIO(writer.uri, "r").read, None)) == [b"once"]


def test_headers():
    assert recordio.unpack(recordio.pack((0, 1.5, 2, 3), b"x")) == ((0, 1.5, 2, 3), b"x")
    record = recordio.pack(recordio.IRHeader(0, [1, 2], 3, 0), b"x")
    header, payload = recordio.unpack(record)
    assert (header.flag, header.label.tolist(), payload) == (2, [1, 2], b"x")
    for end in 10, 28:
        with pytest.raises(ValueError, match=f"a record of {end} bytes"):
            recordio.unpack(record[:end])


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3), (5, 7, 4)])
def test_images(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    record = recordio.pack_img((0, 1, 0, 0), pixels, img_fmt=".png")
    assert_array_equal(recordio.unpack_img(record)[1], pixels, strict=True)
    assert recordio.unpack_img(record, iscolor=1)[1].shape == (5, 7, 3)
