// Matrix products, on the register tile.
#pragma once

#include <cstdint>
#include <limits>

#include "platform/isa.h"

namespace mxl {

// One of the two strides must be 1.
template <class T>
struct Matrix {
  const T* data;
  int64_t row_stride, column_stride;

  const T* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  Matrix from(int64_t row, int64_t column) const {
    return {at(row, column), row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

// What happens to a result while it is still in registers, in this order. Null skips a step.
template <class T>
struct Epilogue {
  static constexpr T kUnbounded = std::numeric_limits<T>::infinity();

  const T* scale = nullptr;   // one for each column
  const T* bias = nullptr;    // one for each column
  const T* addend = nullptr;  // laid out like the result
  const T* slope = nullptr;   // one for each column; multiplies negative values
  T low = -kUnbounded, high = kUnbounded;

  bool clamps() const { return low != -kUnbounded || high != kUnbounded; }
  bool is_empty() const { return !scale && !bias && !addend && !slope && !clamps(); }
  // For the part of the result that starts `offset` elements in, at this column.
  Epilogue from(int64_t offset, int64_t column) const {
    const auto skip = [](const T* data, int64_t count) { return data ? data + count : nullptr; };
    return {skip(scale, column),
            skip(bias, column),
            skip(addend, offset),
            skip(slope, column),
            low,
            high};
  }
};

// c = epilogue(a b), or epilogue(c + a b) with `accumulate`; a is m by k and b is k by n.
template <class T>
struct Gemm {
  int64_t m, n, k;
  Matrix<T> a, b;
  T* c;
  int64_t c_stride;
  bool accumulate = false;
  Epilogue<T> epilogue = {};
  const T* packed_b = nullptr;  // from pack_matrix; read in place of b
  const T* row_bias = nullptr;  // one for each row; added before the epilogue
};

// Uses threads unless it is called from a parallel loop.
template <Isa, class T>
void gemm(const Gemm<T>& problem);

// Rearranges a k by n matrix into the panels that the tile reads; packed_size counts elements.
template <Isa, class T>
int64_t packed_size(int64_t k, int64_t n);
template <Isa, class T>
void pack_matrix(Matrix<T> b, int64_t k, int64_t n, T* packed);

}  // namespace mxl
