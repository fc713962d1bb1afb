#pragma once

#include "ops/ops.h"

namespace mxl {

// Positions along an axis of this length, in `dtype`. Raises if it cannot hold one of them exactly.
Array as_indices(const Array& positions, int64_t length, DType dtype);

// The array seen around an axis; without one, as a vector.
inline AroundAxis around(const Shape& shape, std::optional<int64_t> axis) {
  return axis ? shape.around(shape.axis(*axis)) : AroundAxis{1, shape.elements(), 1};
}

}  // namespace mxl
