import colorsys
import io
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import mxlite as mx
from mxlite import image, nd, recordio
from mxlite.io import ImageDetRecordIter, ImageRecordIter
from mxlite.io._pixels import shift_hls

PIXELS = np.random.default_rng(0).integers(0, 256, (7, 12, 16, 3), np.uint8)


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)
    np.random.seed(0)


def encoded(pixels, kind="PNG", mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return file.getvalue()


def pack(tmp_path, images=PIXELS, labels=range(7)):
    files = {"path_imgidx": tmp_path / "a.idx", "path_imgrec": tmp_path / "a.rec"}
    with recordio.MXIndexedRecordIO(*files.values(), "w") as writer:
        for i, (pixels, label) in enumerate(zip(images, labels, strict=True)):
            writer.write_idx(i, recordio.pack((0, label, i, 0), encoded(pixels)))
    return files


def labels_of(batches):
    seen = [(batch.label[0].asnumpy().tolist(), batch.pad) for batch in batches]
    batches.reset()
    return seen


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [("JPEG", mode, {}) for mode in ("RGB", "L", "CMYK")]
    + [("JPEG", "RGB", {"progressive": True}), ("PNG", "P", {}), ("PNG", "RGBA", {})],
)
def test_decoding(kind, mode, options):
    data = encoded(PIXELS[0], kind, mode, **options)
    wanted = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))
    assert_array_equal(image.imdecode(data).asnumpy(), wanted, strict=True)
    assert_array_equal(image.imdecode(data, to_rgb=False).asnumpy(), wanted[..., ::-1])
    assert image.imdecode(np.frombuffer(data, np.uint8), flag=0).shape == (12, 16, 1)
    for end in 0, 10, len(data) // 2, len(data) - 40:
        with pytest.raises(mx.MXNetError, match="not a valid image"):
            image.imdecode(data[:end])


def test_a_missing_file(tmp_path):
    with pytest.raises(mx.MXNetError, match=r"absent\.jpg"):
        image.imread(tmp_path / "absent.jpg")


def test_crops_lie_where_they_say():
    source = nd.array(PIXELS[0], dtype="uint8")
    for crop in [image.center_crop] + [image.random_crop] * 10:
        result, (x, y, w, h) = crop(source, (5, 4))
        assert_array_equal(result.asnumpy(), PIXELS[0, y : y + h, x : x + w])
    assert image.center_crop(source, (32, 32))[1] == (2, 0, 12, 12)
    assert image.resize_short(source, 6).shape == (6, 8, 3)
    _, (_, _, w, h) = image.random_size_crop(source, (5, 4), (0.25, 0.25), (3, 3))
    assert (w, h) == (12, 4)


def test_rotation():
    square = PIXELS[:2, :12, :12].transpose(0, 3, 1, 2)
    turned = image.imrotate(nd.array(square), nd.array([90, 180])).asnumpy()
    assert_allclose(turned, [np.rot90(square[i], i + 1, (1, 2)) for i in (0, 1)], atol=1e-2)
    assert image.imrotate(nd.ones((1, 9, 20)), 30, zoom_in=True).min() > 0.5


def test_color_augmenters():
    gray = nd.full((2, 2, 3), 100)
    for keeps_gray in image.ContrastJitterAug, image.SaturationJitterAug:
        assert_allclose(keeps_gray(0.5)(gray).asnumpy(), 100, atol=0.01)
    turned = image.HueJitterAug(0.5)(nd.array([[[200, 0, 0]]])).asnumpy().ravel()
    assert turned[0] < 190 and turned @ [0.299, 0.587, 0.114] == pytest.approx(59.8, abs=0.1)
    assert_allclose(image.RandomGrayAug(1)(nd.array([[[100, 0, 0]]])).asnumpy(), 21, atol=1e-4)
    assert_array_equal(
        image.color_normalize(gray.astype("uint8"), 110, [1, 2, 5])[0, 0], [-10, -5, -2]
    )
    assert image.ResizeAug(3).dumps() == '["resizeaug", {"size": 3, "interp": 2}]'


def test_shifts_of_hue_lightness_and_saturation():
    for pixel, got in zip(PIXELS[0, 0], shift_hls(PIXELS[0], 30, 20, -40)[0], strict=True):
        hue, light, saturation = colorsys.rgb_to_hls(*pixel / 255)
        moved = hue + 1 / 6, min(light + 20 / 255, 1), max(saturation - 40 / 255, 0)
        assert_allclose(got, 255 * np.array(colorsys.hls_to_rgb(*moved)), atol=0.51)


def test_image_iter_last_batches(tmp_path):
    def make(handle):
        return image.ImageIter(5, (3, 8, 8), last_batch_handle=handle, **pack(tmp_path))

    full = [0, 1, 2, 3, 4], 0
    assert labels_of(make("pad")) == [full, ([5, 6, 0, 1, 2], 3)]
    assert labels_of(make("discard")) == [full]
    rolling = make("roll_over")
    assert labels_of(rolling) + labels_of(rolling) == [full, ([5, 6, 0, 1, 2], 3)]
    assert_array_equal(make("pad").next().data[0], PIXELS[:5, 2:10, 4:12].transpose(0, 3, 1, 2))


def test_image_lists(tmp_path):
    (tmp_path / "my cat.png").write_bytes(encoded(PIXELS[0]))
    listing = tmp_path / "a.lst"
    listing.write_bytes(b"\xef\xbb\xbf4\t1.0\t2\tmy cat.png\r\n\r\n")
    every_step = dict.fromkeys(["rand_crop", "rand_resize", "rand_mirror", "mean", "std"], True)
    every_step |= dict.fromkeys(["brightness", "contrast", "hue", "pca_noise", "rand_gray"], 0.3)
    for source in {"path_imglist": listing}, {"imglist": [[[1, 2], "my cat.png"]]}:
        batches = image.ImageIter(1, (3, 8, 8), 2, path_root=tmp_path, **source, **every_step)
        assert labels_of(batches) == [([[1, 2]], 0)]
    with pytest.raises(TypeError, match="no effect: rand_crop"):
        image.ImageIter(1, (3, 8, 8), path_imglist=listing, aug_list=[], rand_crop=True)
    listing.write_text("4\t1\ta.png\n5,1,b.png\n")
    with pytest.raises(ValueError, match=r"a\.lst, line 2: expected an index"):
        image.ImageIter(1, (3, 8, 8), path_imglist=listing)


def test_record_iter_normalizes(tmp_path):
    options = {"data_shape": (3, 8, 8), "batch_size": 7, **pack(tmp_path)}
    center = PIXELS[:, 2:10, 4:12].transpose(0, 3, 1, 2)

    def pixels(kind=ImageRecordIter, **more):
        return kind(**options, **more).next().data[0].asnumpy()

    assert_array_equal(
        pixels(mx.io.ImageRecordUInt8Iter, mirror=True), center[..., ::-1], strict=True
    )
    assert_array_equal(pixels(mx.io.ImageRecordInt8Iter), center.clip(0, 127))
    wanted = (center - [[[10]], [[0]], [[0]]]) * 0.5 / [[[1]], [[1]], [[4]]]
    assert_array_equal(pixels(mean_r=10, std_b=4, scale=0.5), wanted)
    for _ in range(2):
        assert_allclose(pixels(mean_img=tmp_path / "mean.bin"), center - center.mean(0), atol=1e-4)
    assert_allclose(pixels(rotate=180), PIXELS[:, 10:2:-1, 12:4:-1].transpose(0, 3, 1, 2), atol=1)
    with pytest.raises(TypeError, match="no option rand_corp"):
        pixels(rand_corp=True)
    with pytest.raises(ValueError, match=r"a\.rec, the record at byte 0: it has 1 labels"):
        pixels(label_width=2)


def test_record_iter_parts_and_order(tmp_path):
    options = {
        "data_shape": (3, 8, 8),
        "batch_size": 1,
        "path_imgrec": pack(tmp_path)["path_imgrec"],
    }
    parts = [labels_of(ImageRecordIter(**options, num_parts=3, part_index=i)) for i in range(3)]
    in_order = [([i], 0) for i in range(7)]
    assert [batch for part in parts for batch in part] == in_order
    shuffled = ImageRecordIter(**options, shuffle=True)
    shuffled.next()
    shuffled.reset()
    first, second = labels_of(shuffled), labels_of(shuffled)
    assert first != second and sorted(first) == sorted(second) == in_order


@pytest.mark.parametrize(
    "augmentation",
    [
        {"rand_crop": True, "pad": 2},
        {"rand_mirror": True, "resize": 6},
        {"random_resized_crop": True, "min_random_area": 0.2, "inter_method": 10},
        {"min_crop_size": 4, "max_crop_size": 10},
        {
            "max_rotate_angle": 20,
            "max_shear_ratio": 0.2,
            "max_random_scale": 2,
            "max_aspect_ratio": 0.2,
        },
        {"brightness": 0.3, "contrast": 0.3, "saturation": 0.3},
        {"random_h": 20, "pca_noise": 0.1},
        {"max_random_contrast": 0.2, "max_random_illumination": 9},
    ],
)
def test_augmentation_follows_the_seed_alone(tmp_path, augmentation):
    options = {"data_shape": (3, 8, 8), "batch_size": 2, **pack(tmp_path), **augmentation}

    def pixels(**more):
        return [batch.data[0].asnumpy().tolist() for batch in ImageRecordIter(**options, **more)]

    assert pixels(preprocess_threads=1) == pixels(preprocess_threads=3) != pixels(seed=1)


@pytest.fixture
def boxed(tmp_path):
    """White rectangles on black, with their boxes as labels."""
    pixels = np.zeros((40, 50, 3), np.uint8)
    pixels[8:24, 5:30] = 255
    box = [3, 0.1, 0.2, 0.6, 0.6]
    return pack(tmp_path, [pixels] * 20, [[2, 5, *box * (1 + i % 2)] for i in range(20)])


def assert_box_frames_the_white(pixels, box):
    rows, columns = np.nonzero(pixels[0] > 127)
    found = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / 64
    assert_allclose(box, [3, *found], atol=0.04)


def test_boxes_follow_their_objects_in_image_det_iter(boxed):
    options = {"rand_crop": 0.7, "rand_pad": 0.7, "rand_mirror": True, "pad_val": 0}
    batches = image.ImageDetIter(20, (3, 32, 32), **boxed, **options)
    assert batches.provide_label == [("label", (20, 2, 5))]
    batches.reshape((3, 64, 64), (3, 5))
    batch = batches.next()
    for pixels, objects in zip(batch.data[0].asnumpy(), batch.label[0].asnumpy(), strict=True):
        assert_box_frames_the_white(pixels, objects[0])
        assert_array_equal(objects[2], -1)
    batches.reset()
    drawn = next(batches.draw_next(color=(1, 2, 3), id2labels={3: "box"}))
    assert (drawn == (1, 2, 3)).all(axis=2).any()


def test_boxes_follow_their_objects_in_det_record_iter(boxed):
    crops = {"rand_crop_prob": 0.8, "num_crop_sampler": 2, "min_crop_scales": [0.4, 0.6]}
    pads = {"rand_pad_prob": 0.5, "max_pad_scale": 2, "fill_value": 0}
    options = {"rand_mirror_prob": 0.5, "min_crop_overlaps": 0.1, **crops, **pads, **boxed}
    batch = ImageDetRecordIter(data_shape=(3, 64, 64), batch_size=20, **options).next()
    labels = batch.label[0].asnumpy()
    assert labels[0, :6].tolist() == [3, 64, 64, 7, 2, 5] and labels[0, 11:].tolist() == [-1] * 5
    for pixels, label in zip(batch.data[0].asnumpy(), labels, strict=True):
        assert_box_frames_the_white(pixels, label[6:11])


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("resize", [-1, 10])
def test_record_iter_decodes_mixed_files_as_imdecode_does(tmp_path, channels, resize):
    kinds = [("JPEG", "RGB"), ("JPEG", "RGB"), ("JPEG", "L"), ("PNG", "RGBA"), ("JPEG", "CMYK")]
    sources = [PIXELS[i % 7, : 12 - i // 4, : 16 - i // 3] for i in range(10)]
    files = [encoded(x, *kinds[i % 5]) for i, x in enumerate(sources)]
    with recordio.MXRecordIO(tmp_path / "a.rec", "w") as writer:
        for file in [*files, files[0], files[0][:-30]]:
            writer.write(recordio.pack((0, 0, 0, 0), file))
    options = {"data_shape": (channels, 8, 8), "resize": resize, "mirror": True}
    batches = mx.io.ImageRecordUInt8Iter(path_imgrec=tmp_path / "a.rec", batch_size=10, **options)
    for found, file in zip(batches.next().data[0].asnumpy(), files, strict=True):
        whole = image.imdecode(file, flag=channels > 1)
        whole = image.resize_short(whole, resize, 1) if resize > 0 else whole
        wanted = image.center_crop(whole, (8, 8))[0].asnumpy()[:, ::-1]
        assert_array_equal(found[:3], wanted.transpose(2, 0, 1))
    with pytest.raises(ValueError, match="not a valid image"):
        batches.next()


@pytest.mark.parametrize("channels", [1, 3])
def test_each_image_of_a_batch_gets_its_own_crop_and_mirror(tmp_path, channels):
    file = encoded(PIXELS[0], "JPEG")
    with recordio.MXRecordIO(tmp_path / "a.rec", "w") as writer:
        for i in range(200):
            writer.write(recordio.pack((0, i, 0, 0), file))
    options = {"pad": 1, "fill_value": 7, "rand_crop": True, "rand_mirror": True}
    batch = ImageRecordIter(
        path_imgrec=tmp_path / "a.rec", data_shape=(channels, 13, 16), batch_size=200, **options
    ).next()
    whole = image.imdecode(file, flag=channels > 1).asnumpy().transpose(2, 0, 1)
    whole = np.pad(whole, [(0, 0), (1, 1), (1, 1)], constant_values=7)
    crops = [whole[:, y : y + 13, x : x + 16] for y in range(2) for x in range(3)]
    wanted = {crop[..., ::step].tobytes() for crop in crops for step in (1, -1)}
    assert {x.tobytes() for x in batch.data[0].asnumpy().astype(np.uint8)} == wanted
    assert batch.label[0].asnumpy().tolist() == list(range(200))
