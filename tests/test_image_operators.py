"""What the operator table cannot say about nd.image: bytes, and the random operators."""

import colorsys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from operator_table.image import resize_to

import mxlite as mx
from mxlite import nd

GRAY = np.array([0.299, 0.587, 0.114])


def photo(height=23, width=31, channels=3, dtype="uint8"):
    return np.random.default_rng(0).integers(0, 256, (height, width, channels)).astype(dtype)


def apply(name, image, *args, **attrs):
    result = getattr(nd.image, name)(nd.array(image, dtype=image.dtype), *args, **attrs).asnumpy()
    assert result.dtype == image.dtype
    return result


def draws(name, image, count, *args):
    mx.random.seed(1)
    return np.array([apply(name, image, *args) for _ in range(count)])


def turn_hue(image, turns):
    def turn(pixel):
        hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
        return colorsys.hsv_to_rgb((hue + turns) % 1, saturation, value)

    return np.apply_along_axis(turn, 2, image)


ADJUSTMENTS = {
    "brightness": lambda x, factor: x * factor,
    "contrast": lambda x, factor: x * factor + (x @ GRAY).mean() * (1 - factor),
    "saturation": lambda x, factor: x * factor + (x @ GRAY)[..., None] * (1 - factor),
    "hue": turn_hue,
}


@pytest.mark.parametrize("interp", range(5))
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_resized_bytes_are_rounded_and_saturated(interp, channels):
    image = photo(22, 74, channels)
    for size in (9, 13), (37, 11), (79, 151):
        exact = resize_to(image.astype("float64"), *size, interp).clip(0, 255)
        assert_allclose(apply("resize", image, size, interp=interp), exact, atol=0.501, rtol=0)


@pytest.mark.parametrize("name", ADJUSTMENTS)
@pytest.mark.parametrize("factor", [0, 0.3, 0.95, 1.7])
def test_adjustment_by_a_fixed_factor(name, factor):
    exact = ADJUSTMENTS[name](photo(dtype="float64"), factor)
    assert_allclose(
        apply(f"random_{name}", photo(dtype="float32"), factor, factor), exact, atol=1e-3
    )
    got = apply(f"random_{name}", photo(), factor, factor)
    assert_allclose(got, exact.clip(0, 255), atol=1.001, rtol=0)


@pytest.mark.parametrize("name", ["saturation", "hue"])
def test_gray_images_have_no_color_to_change(name):
    assert_array_equal(apply(f"random_{name}", photo(channels=1), 0.2, 0.4), photo(channels=1))


def test_factors_cover_their_range_and_follow_the_seed():
    one = np.ones((1, 1, 3), "float32")
    for name, args in ("random_brightness", (0.6, 1.4)), ("random_color_jitter", (0.4, 0, 0, 0)):
        factors = draws(name, one, 400, *args)
        assert_allclose(np.percentile(factors, [0, 50, 100]), [0.6, 1, 1.4], atol=0.06)
        assert_array_equal(factors[:5], draws(name, one, 5, *args))


def test_jitter_of_hue_goes_both_ways():
    colors = draws("random_color_jitter", np.array([[[100, 0, 0]]], "float32"), 300, 0, 0, 0, 0.1)
    assert_allclose(colors.max(0)[0, 0], [100, 60, 60], atol=3)


def test_random_lighting_has_the_spread_of_the_components():
    shifts = draws("random_lighting", np.zeros((1, 1, 3), "float32"), 600, 0.1)
    assert_allclose(shifts.std(0)[0, 0], [3.17, 3.22, 3.25], rtol=0.12)


@pytest.mark.parametrize(("name", "axis"), [("left_right", 1), ("top_bottom", 0)])
def test_random_flips_happen_half_of_the_time(name, axis):
    image = photo(3, 5)
    results = draws(f"random_flip_{name}", image, 200)
    flipped = (results == np.flip(image, axis)).all((1, 2, 3))
    assert_array_equal(results[~flipped], np.broadcast_to(image, results[~flipped].shape))
    assert 75 < flipped.sum() < 125
