"""Lets the suite run on NumPy 1.23, whose assert_array_equal cannot compare shapes and dtypes."""

import numpy as np

_assert_values_equal = np.testing.assert_array_equal


def _assert_array_equal(actual, desired, *args, strict=False, **kwargs):
    if strict:
        actual, desired = np.asarray(actual), np.asarray(desired)
        assert (actual.shape, actual.dtype) == (desired.shape, desired.dtype)
    _assert_values_equal(actual, desired, *args, **kwargs)


if np.lib.NumpyVersion(np.__version__) < "1.24.0":
    np.testing.assert_array_equal = _assert_array_equal
