"""Inputs for tests, drawn from NumPy's global generator, and reference computations."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from .._download import download as _download
from ..base import UnsupportedError
from ..io import DataIter
from ..ndarray import NDArray, array
from ..ndarray.ndarray import check_dense
from ._setting import default_dtype

__all__ = [
    *("DummyIter", "assign_each", "assign_each2", "collapse_sum_like", "create_sparse_array"),
    *("create_sparse_array_zd", "download", "get_cifar10", "get_mnist", "get_mnist_iterator"),
    *("get_mnist_ubyte", "np_reduce", "rand_coord_2d", "rand_ndarray", "rand_shape_2d"),
    *("rand_shape_3d", "rand_shape_nd", "rand_sparse_ndarray", "random_arrays", "random_sample"),
    "random_uniform_arrays",
]


def random_arrays(*shapes: Any) -> Any:
    """Standard normal values: an array for one shape, else a list."""
    arrays = [np.asarray(np.random.randn(*shape), default_dtype()) for shape in shapes]
    return arrays[0] if len(arrays) == 1 else arrays


def random_uniform_arrays(
    *shapes: Any, low: float = 0.0, high: float = 1.0, dtype: Any = None
) -> list[np.ndarray]:
    return [
        np.random.uniform(low, high, shape).astype(dtype or default_dtype()) for shape in shapes
    ]


def random_sample(population: Sequence[Any], k: int) -> list[Any]:
    """`k` of the items, without repetition."""
    return [population[i] for i in np.random.choice(len(population), k, replace=False)]


def rand_ndarray(
    shape: Any,
    stype: str = "default",
    density: Any = None,
    dtype: Any = None,
    modifier_func: Any = None,
    shuffle_csr_indices: bool = False,
    distribution: Any = None,
    ctx: Any = None,
) -> NDArray:
    """Standard normal values. The arguments other than `dtype` and `ctx` describe sparse arrays."""
    check_dense(stype)
    return array(random_arrays(shape), ctx=ctx, dtype=dtype)


def _rand_shape(limits: Sequence[int], allow_zero_size: bool) -> tuple[int, ...]:
    return tuple(np.random.randint(0 if allow_zero_size else 1, limit + 1) for limit in limits)


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    return _rand_shape((dim0, dim1), allow_zero_size)


def rand_shape_3d(
    dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False
) -> tuple[int, ...]:
    return _rand_shape((dim0, dim1, dim2), allow_zero_size)


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    """`num_dim` extents of at most `dim`."""
    return _rand_shape([dim] * num_dim, allow_zero_size)


def rand_coord_2d(x_low: int, x_high: int, y_low: int, y_high: int) -> tuple[int, int]:
    return np.random.randint(x_low, x_high), np.random.randint(y_low, y_high)


def np_reduce(dat: np.ndarray, axis: Any, keepdims: bool, numpy_reduce_func: Any) -> Any:
    """Reduce several axes with a function that takes one."""
    axes = [*range(dat.ndim)] if axis is None else [i % dat.ndim for i in np.atleast_1d(axis)]
    result = dat
    for i in sorted(axes, reverse=True):
        result = numpy_reduce_func(result, axis=i)
    return np.expand_dims(result, tuple(axes)) if keepdims else result


def collapse_sum_like(a: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Sum over the axes along which `shape` was broadcast to give that of `a`."""
    padded = (1,) * (a.ndim - len(shape)) + tuple(shape)
    return a.sum(axis=tuple(i for i, extent in enumerate(padded) if extent == 1)).reshape(shape)


def assign_each(the_input: Any, function: Callable[[Any], Any] | None) -> np.ndarray:
    """The function of each element."""
    return np.vectorize(function, [np.float64])(the_input) if function else np.array(the_input)


def assign_each2(input1: Any, input2: Any, function: Callable[[Any, Any], Any] | None) -> Any:
    """The function of each pair of elements."""
    return np.vectorize(function, [np.float64])(input1, input2) if function else np.array(input1)


class DummyIter(DataIter):
    """Repeats the first batch of another iterator for ever, to time a model without its input."""

    def __init__(self, real_iter: Any) -> None:
        super().__init__(real_iter.batch_size)
        self.real_iter = real_iter
        self.provide_data, self.provide_label = real_iter.provide_data, real_iter.provide_label
        self.the_batch = next(real_iter)

    def next(self) -> Any:
        return self.the_batch


def download(
    url: str,
    fname: str | None = None,
    dirname: str | None = None,
    overwrite: bool = False,
    retries: int = 5,
) -> str:
    """Fetch `url`, unless the file is there already, and return the file's name."""
    path = os.path.join(dirname or "", fname or url.rsplit("/", 1)[-1])
    return _download(url, path, overwrite=overwrite, retries=retries)


def rand_sparse_ndarray(*args: Any, **kwargs: Any) -> NoReturn:
    raise UnsupportedError("sparse storage is not supported")


def get_mnist(*args: Any, **kwargs: Any) -> NoReturn:
    raise UnsupportedError("test_utils fetches no data sets; use those of gluon.data.vision")


create_sparse_array = create_sparse_array_zd = rand_sparse_ndarray
get_cifar10 = get_mnist_iterator = get_mnist_ubyte = get_mnist
