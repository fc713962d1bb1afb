#pragma once

#include "ops/ops.h"

namespace mxl {

// Writes the softmax of a float32 or float64 array, or its logarithm, into `y`. Not recorded.
void write_softmax(const Array& x, AroundAxis extents, bool is_log, const Array& y);

// All that follows the first axis, as one line for each sample.
inline AroundAxis around_samples(const Shape& shape) {
  return {shape[0], shape.elements(1, shape.rank()), 1};
}

}  // namespace mxl
