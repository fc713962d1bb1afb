#pragma once

#include <bitset>

#include "ops/ops.h"

namespace mxl {

using AxisSet = std::bitset<kMaxRank>;

// Reduces the given axes of a float32, float64 or int64 array into `out`. Not recorded.
void reduce_axes(Reduction reduction, const Array& x, AxisSet axes, const Array& out);

// The base of operators with the attributes axis, keepdims and exclude.
struct Reducer : Operator {
  Ints axes;
  bool keepdims = false, exclude = false;

  void configure(Setup& s) override;
  void infer_shapes(Shapes& s) const override;

  AxisSet reduced_axes(int rank) const;
  // The input's shape with 1 for each reduced axis.
  Shape kept_shape(const Shape& shape) const;
  // An array shaped like the output, reshaped so that it broadcasts against the input.
  Array unreduced(const Array& y, const Shape& shape) const {
    return reshape(y, kept_shape(shape));
  }
};

}  // namespace mxl
