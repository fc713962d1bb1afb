// Triangular products and solves, Cholesky and LU. Each halves its matrix until a small block is
// left, so that nearly all the work is in gemm.
#include <algorithm>

#include "kernels/linalg.h"
#include "kernels/row_operations.h"
#include "kernels/tile.h"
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

template <bool solves, class T>
void apply_small(Triangular<T> a, int n, T* b, int64_t columns, int64_t b_stride) {
  // An upper triangle, read from its far corner, is a lower one.
  const int first = a.is_lower ? 0 : n - 1, sign = a.is_lower ? 1 : -1;
  T lower[kSmallBlock][kSmallBlock];
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i + !a.has_unit_diagonal; ++j) {
      lower[i][j] = *a.matrix.at(first + sign * i, first + sign * j);
    }
    if (a.has_unit_diagonal) lower[i][i] = 1;
  }
  for (int64_t column = 0; column < columns; column += kLanes<T>) {
    const int count = std::min<int64_t>(kLanes<T>, columns - column);
    const auto row = [&](int i) { return b + (first + sign * i) * b_stride + column; };
    // Unrolled, so that the rows stay in registers.
    Lanes<T> x[kSmallBlock];
    MXL_UNROLL for (int i = 0; i < kSmallBlock; ++i) {
      x[i] = i >= n ? 0 : count == kLanes<T> ? load(row(i)) : load(row(i), count);
    }
    // One column of a at a time, so that the updates do not wait for each other.
    MXL_UNROLL for (int step = 0; step < kSmallBlock; ++step) {
      const int j = solves ? step : kSmallBlock - 1 - step;
      if (j >= n) continue;
      const Lanes<T> known = solves ? x[j] / lower[j][j] : x[j];
      MXL_UNROLL for (int i = j + 1; i < kSmallBlock; ++i) {
        if (i < n) x[i] += lower[i][j] * (solves ? -known : known);
      }
      x[j] = solves ? known : known * lower[j][j];
    }
    MXL_UNROLL for (int i = 0; i < kSmallBlock; ++i) {
      if (i < n) store(row(i), x[i], count);
    }
  }
}

// Replaces b with a b. Each strip of a's rows meets only the rows of b that its triangle reaches.
template <class T>
void multiply_in_strips(Triangular<T> a, int64_t n, T* b, int64_t columns, int64_t b_stride) {
  const Scratch<T> packed(packed_size<kIsa, T>(n, columns)), rows(kTileRows * n);
  pack_matrix<kIsa, T>({b, b_stride, 1}, n, columns, packed.data());
  Strip<T> strip;
  strip.b = packed.data();
  strip.b_depth = n;
  strip.columns = columns;
  strip.c = b;
  for (int64_t row = 0; row < n; row += strip.rows) {
    strip.rows = strip_rows(n - row);
    const int64_t first = strip.b_first_row = a.is_lower ? 0 : row;
    strip.depth = (a.is_lower ? row + strip.rows : n) - first;
    for (int r = 0; r < strip.rows; ++r) {
      T* copy = &rows[r * n];
      const int64_t diagonal = row + r - first, step = a.matrix.column_stride;
      const T* source = a.matrix.at(row + r, first);
      if (step == 1) std::copy_n(source, strip.depth, copy);
      for (int64_t k = 0; step != 1 && k < strip.depth; ++k) copy[k] = source[k * step];
      a.is_lower ? std::fill(copy + diagonal + 1, copy + strip.depth, 0)
                 : std::fill(copy, copy + diagonal, 0);
      if (a.has_unit_diagonal) copy[diagonal] = 1;
      strip.a[r] = copy;
      strip.c_offsets[r] = (row + r) * b_stride;
    }
    multiply_strip(strip);
  }
}

// Replaces b with a b, or with the x for which a x = b.
template <bool solves, class T>
void apply_halves(Triangular<T> a, int64_t n, T* b, int64_t columns, int64_t b_stride) {
  if (n <= kSmallBlock) return apply_small<solves>(a, n, b, columns, b_stride);
  if (!solves && n <= 256) return multiply_in_strips(a, n, b, columns, b_stride);
  // The rows at the triangle's tip depend on no others.
  const int64_t tip = first_half(n), base = n - tip;
  const int64_t tip_at = a.is_lower ? 0 : base, base_at = a.is_lower ? tip : 0;
  const auto apply = [&](int64_t at, int64_t count) {
    apply_halves<solves>(a.from(at), count, b + at * b_stride, columns, b_stride);
  };
  const Matrix<T> tip_rows{b + tip_at * b_stride, b_stride, 1};
  const Gemm<T> coupling{
      base,     columns, tip, a.matrix.from(base_at, tip_at), tip_rows, b + base_at * b_stride,
      b_stride, true};
  solves ? apply(tip_at, tip) : apply(base_at, base);
  solves ? subtract_product(coupling) : gemm<kIsa>(coupling);
  solves ? apply(base_at, base) : apply(tip_at, tip);
}

// The columns are independent, so threads share them and never wait for each other.
template <bool solves, class T>
void apply_triangular(Triangular<T> a, int64_t n, T* b, int64_t columns, int64_t b_stride) {
  constexpr int64_t kWidth = 64;
  if (columns <= kWidth) return apply_halves<solves>(a, n, b, columns, b_stride);
  parallel_for(ceil_div(columns, kWidth), n * n * kWidth / 8.0, [&](int64_t begin, int64_t end) {
    const int64_t first = begin * kWidth;
    apply_halves<solves>(a, n, b + first, std::min(end * kWidth, columns) - first, b_stride);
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
  apply_triangular<true>(a, n, b, columns, b_stride);
}
MXL_BUILD_FLOAT_KERNELS(solve_triangular);

template <Isa, class T>
void multiply_triangular(Triangular<T> a, int64_t n, T* b, int64_t columns, int64_t b_stride) {
  apply_triangular<false>(a, n, b, columns, b_stride);
}
MXL_BUILD_FLOAT_KERNELS(multiply_triangular);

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
