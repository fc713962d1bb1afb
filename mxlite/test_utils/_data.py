"""Inputs for tests, drawn from NumPy's global generator, and reference computations."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._unsupported import SPARSE, refusal
from ..io import DataIter
from ..ndarray import NDArray, arange, array, eye
from ..ndarray.ndarray import check_dense
from ._setting import default_dtype

__all__ = [
    *("DummyIter", "assign_each", "assign_each2", "collapse_sum_like", "create_2d_tensor"),
    *("create_sparse_array", "create_sparse_array_zd", "create_vector", "get_identity_mat"),
    *("get_identity_mat_batch", "new_matrix_with_real_eigvals_2d", "new_orthonormal_matrix_2d"),
    *("new_matrix_with_real_eigvals_nd", "new_sym_matrix_with_real_eigvals_2d", "np_reduce"),
    *("new_sym_matrix_with_real_eigvals_nd", "rand_coord_2d", "rand_ndarray", "rand_shape_2d"),
    *("rand_shape_3d", "rand_shape_nd", "rand_sparse_ndarray", "random_arrays", "random_sample"),
    *("random_uniform_arrays", "shuffle_csr_column_indices"),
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


def create_vector(size: int, dtype: Any = np.int64) -> NDArray:
    return arange(size, dtype=dtype)


def create_2d_tensor(rows: int, columns: int, dtype: Any = np.int64) -> NDArray:
    """Each element is the number of its row."""
    return create_vector(rows, dtype).reshape(rows, 1).broadcast_to((rows, columns))


def get_identity_mat(size: int) -> NDArray:
    return eye(size)


def get_identity_mat_batch(size: int) -> NDArray:
    """Two identity matrices."""
    return eye(size).expand_dims(0).repeat(2, axis=0)


def new_orthonormal_matrix_2d(n: int) -> np.ndarray:
    return np.linalg.qr(np.random.randn(n, n))[0]


def _with_random_eigenvalues(basis: np.ndarray) -> np.ndarray:
    return basis * np.random.uniform(-10, 10, len(basis)) @ np.linalg.inv(basis)


def new_sym_matrix_with_real_eigvals_2d(n: int) -> np.ndarray:
    matrix = _with_random_eigenvalues(new_orthonormal_matrix_2d(n))
    return (matrix + matrix.T) / 2


def new_matrix_with_real_eigvals_2d(n: int) -> np.ndarray:
    """Its eigenvectors are well conditioned, but not orthogonal."""
    left, right = new_orthonormal_matrix_2d(n), new_orthonormal_matrix_2d(n)
    return _with_random_eigenvalues(left * np.random.uniform(1, 2, n) @ right)


def _batch_of(make: Callable[[int], np.ndarray], shape: Sequence[int]) -> np.ndarray:
    return np.array([make(shape[-1]) for _ in range(math.prod(shape[:-2]))]).reshape(shape)


new_matrix_with_real_eigvals_nd = partial(_batch_of, new_matrix_with_real_eigvals_2d)
new_sym_matrix_with_real_eigvals_nd = partial(_batch_of, new_sym_matrix_with_real_eigvals_2d)

create_sparse_array = refusal("test_utils.create_sparse_array", SPARSE)
create_sparse_array_zd = refusal("test_utils.create_sparse_array_zd", SPARSE)
rand_sparse_ndarray = refusal("test_utils.rand_sparse_ndarray", SPARSE)
shuffle_csr_column_indices = refusal("test_utils.shuffle_csr_column_indices", SPARSE)
