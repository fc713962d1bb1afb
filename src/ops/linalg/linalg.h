// What the linear algebra operators share. All work on the matrices in the last two axes.
#pragma once

#include "kernels/linalg.h"
#include "kernels/transpose.h"
#include "ops/matmul.h"
#include "platform/memory.h"

namespace mxl {

// An operator made of others. It works in float32 on float16 data, and so rounds only once.
struct Composition : Operator {
  virtual Array compose(const Arrays& in) const = 0;
  void compute(const Inputs& in, Arrays& out) const override;
};

// Checks that input i holds square matrices, and gives their size.
int64_t square_size(const Shapes& s, int i = 0);
// The shape of one number for each matrix.
inline Shape batch_shape(const Shape& shape) { return shape.slice(0, shape.rank() - 2); }

// Runs body(begin, end) on the matrices of a batch. `cost` is the work on one, as for parallel_for.
inline void for_matrices(const Array& x, double cost, FunctionRef<void(int64_t, int64_t)> body) {
  parallel_for(batch_shape(x.shape()).elements(), 200 + cost, body);
}

template <class T>
void copy_transposed(const T* source, int64_t rows, int64_t columns, T* target) {
  if (rows * columns > 64)
    return MXL_KERNEL(transpose, T)(source, columns, target, rows, rows, columns);
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) target[c * rows + r] = source[r * columns + c];
  }
}

// An n by n constant, with one value on its diagonal and another below it, in the dtype of `like`.
Array lower_pattern(const Array& like, double on_diagonal, double below);

// These are recorded.
inline Array scaled(const Array& x, double factor) { return factor == 1 ? x : x * factor; }
// Exchanges an axis with the last but one.
Array swap_with_rows(const Array& x, int axis);
inline Array transposed(const Array& x) { return swap_with_rows(x, x.rank() - 1); }
Array diagonal(const Array& x);
Array diagonal_matrix(const Array& x);
// Zeros in place of the other triangle.
Array triangle(const Array& x, bool lower);
// The symmetric matrix with the lower triangle of x.
Array mirror_lower(const Array& x);

// The attributes of a product with, or a division by, a triangular matrix.
struct TriangularForm {
  bool transpose = false, rightside = false, lower = true;
  double alpha = 1;
};
Array solve(const Array& a, const Array& b, const TriangularForm& form);

}  // namespace mxl
