// Triangular solves, Cholesky and LU. Each halves its matrix until a small block is left, so that
// nearly all the work is in gemm.
#include <algorithm>

#include "kernels/linalg.h"
#include "kernels/row_operations.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

constexpr int64_t kSmallBlock = 16;

constexpr int64_t first_half(int64_t n) { return round_up(n / 2, kSmallBlock); }

// c -= a b. The sign goes into the packed copy of b, which gemm would make anyway.
template <class T>
void subtract_product(Gemm<T> p) {
  const int64_t size = packed_size<kIsa, T>(p.k, p.n);
  const Scratch<T> scratch(size);
  T* packed = scratch.data();
  pack_matrix<kIsa>(p.b, p.k, p.n, packed);
  for (int64_t i = 0; i < size; i += kLanes<T>) store(packed + i, -load(packed + i));
  p.accumulate = true;
  p.packed_b = packed;
  gemm<kIsa>(p);
}

template <class T>
void substitute(Triangular<T> a, int n, T* b, int64_t columns, int64_t b_stride) {
  // An upper triangle, read from its far corner, is a lower one.
  const int first = a.is_lower ? 0 : n - 1, sign = a.is_lower ? 1 : -1;
  const Matrix<T> lower{a.matrix.at(first, first), sign * a.matrix.row_stride,
                        sign * a.matrix.column_stride};
  for_each_vector<T>(columns, [&](int64_t column, auto count) {
    Lanes<T> x[kSmallBlock];
    for (int i = 0; i < n; ++i) {
      T* row = b + (first + sign * i) * b_stride + column;
      Lanes<T> rest = load(row, count);
      for (int j = 0; j < i; ++j) rest = rest - *lower.at(i, j) * x[j];
      x[i] = a.has_unit_diagonal ? rest : rest / *lower.at(i, i);
    }
    for (int i = 0; i < n; ++i) store(b + (first + sign * i) * b_stride + column, x[i], count);
  });
}

// Factors the columns from `first` up to `last`, whose earlier updates have all been made.
template <class T>
void eliminate_columns(T* a, int64_t n, int64_t first, int64_t last, int64_t* pivots) {
  if (last - first > kSmallBlock) {
    const int64_t half = first_half(last - first), middle = first + half;
    const Matrix<T> all{a, n, 1};
    eliminate_columns(a, n, first, middle, pivots);
    solve_triangular<kIsa, T>({all.from(first, first), true, true}, half, a + first * n + middle,
                              last - middle, n);
    subtract_product<T>({n - middle, last - middle, half, all.from(middle, first),
                         all.from(first, middle), a + middle * n + middle, n});
    return eliminate_columns(a, n, middle, last, pivots);
  }
  for (int64_t j = first; j < last; ++j) {
    int64_t best = j;
    T largest = std::abs(a[j * n + j]);
    for (int64_t i = j + 1; i < n; ++i) {
      const T size = std::abs(a[i * n + j]);
      if (size > largest || size != size) best = i, largest = size;
    }
    pivots[j] = best;
    if (best != j) swap_rows(a + j * n, a + best * n, n);
    const T* pivot = a + j * n + j;
    if (*pivot == 0) continue;
    for (T* row = a + j * n + j + n; row < a + n * n; row += n) {
      *row /= *pivot;
      add_scaled(row + 1, -*row, pivot + 1, last - j - 1);
    }
  }
}

}  // namespace

template <Isa, class T>
void solve_triangular(Triangular<T> a, int64_t n, T* b, int64_t columns, int64_t b_stride) {
  if (n <= kSmallBlock) return substitute(a, n, b, columns, b_stride);
  const int64_t known = first_half(n), rest = n - known;
  const int64_t known_at = a.is_lower ? 0 : rest, rest_at = a.is_lower ? known : 0;
  T *x = b + known_at * b_stride, *remaining = b + rest_at * b_stride;
  solve_triangular<kIsa>(a.from(known_at), known, x, columns, b_stride);
  subtract_product<T>({rest,
                       columns,
                       known,
                       a.matrix.from(rest_at, known_at),
                       {x, b_stride, 1},
                       remaining,
                       b_stride});
  solve_triangular<kIsa>(a.from(rest_at), rest, remaining, columns, b_stride);
}
MXL_BUILD_FLOAT_KERNELS(solve_triangular);

template <Isa, class T>
bool cholesky(T* a, int64_t n, int64_t stride) {
  if (n > kSmallBlock) {
    const int64_t half = first_half(n), rest = n - half;
    if (!cholesky<kIsa>(a, half, stride)) return false;
    const Matrix<T> all{a, stride, 1}, right = all.from(0, half);
    solve_triangular<kIsa, T>({all.transposed(), true}, half, a + half, rest, stride);
    T* corner = a + half * stride + half;
    subtract_product<T>({rest, rest, half, right.transposed(), right, corner, stride});
    return cholesky<kIsa>(corner, rest, stride);
  }
  for (int64_t i = 0; i < n; ++i) {
    T* row = a + i * stride;
    if (row[i] <= 0) return false;
    row[i] = std::sqrt(row[i]);
    divide_row(row + i + 1, row[i], n - i - 1);
    for (int64_t j = i + 1; j < n; ++j) add_scaled(a + j * stride + j, -row[j], row + j, n - j);
  }
  return true;
}
MXL_BUILD_FLOAT_KERNELS(cholesky);

template <Isa, class T>
void factor_lu(T* a, int64_t n, int64_t* pivots) {
  eliminate_columns(a, n, 0, n, pivots);
}
MXL_BUILD_FLOAT_KERNELS(factor_lu);

}  // namespace mxl
