#pragma once

#include "kernels/gemm.h"
#include "ops/ops.h"

namespace mxl {

// A row-major matrix with this many columns in memory, or its transpose.
template <class T>
Matrix<T> matrix(const T* data, int64_t stored_columns, bool transposed = false) {
  return transposed ? Matrix<T>{data, 1, stored_columns} : Matrix<T>{data, stored_columns, 1};
}

// Calls `product` for each of a batch. Threads take whole products while there are enough to go
// round, and then share each one.
void for_each_product(int64_t batch, double cost, FunctionRef<void(int64_t)> product);

// Runs a product whose b lies in the array `weights`. If the same values are used again, their
// packed form is kept with the storage.
template <class T>
void gemm_with_weights(Gemm<T> problem, const Array& weights);

}  // namespace mxl
