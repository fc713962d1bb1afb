#include "ops/linalg/linalg.h"

namespace mxl {

void Composition::compute(const Inputs& in, Arrays& out) const {
  Arrays wide;
  for (const Array& x : in) wide.push_back(cast(x, working_dtype(traits.computes, x.dtype())));
  out[0] = cast(compose(wide), out[0].dtype());
}

int64_t square_size(const Shapes& s, int i) {
  s.has_rank(i, 2);
  const Shape& shape = s.in(i);
  if (shape[shape.rank() - 2] != shape.back()) {
    fail(MXL_VALUE_ERROR, s.input_name(i), " must hold square matrices, but has the shape ", shape);
  }
  return shape.back();
}

Array lower_pattern(const Array& like, double on_diagonal, double below) {
  const int64_t n = like.shape().back();
  const Array pattern = Array::zeros({n, n}, like.dtype(), like.device());
  visit_float(like.dtype(), [&](auto zero) {
    auto* row = pattern.mutable_data<decltype(zero)>();
    for (int64_t i = 0; i < n; ++i, row += n) *std::fill_n(row, i, below) = on_diagonal;
  });
  return pattern;
}

Array swap_with_rows(const Array& x, int axis) {
  if (axis == x.rank() - 2) return x;
  Ints axes;
  for (int i = 0; i < x.rank(); ++i) axes.push_back(i);
  std::swap(axes[x.rank() - 2], axes[axis]);
  return transpose(x, axes);
}

Array mirror_lower(const Array& x) {
  const Array half = x * lower_pattern(x, 0.5, 1);
  return half + transposed(half);
}

}  // namespace mxl
