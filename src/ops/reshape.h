#pragma once

#include "ops/ops.h"

namespace mxl {

// The base of operators whose result is their first input under another shape.
struct View : Operator {
  void configure(Setup& s) override;
  void compute(const Inputs& in, Arrays& out) const override;
  void gradient(Backward& b) const override;
};

// The shape that MXNet's reshape codes give. Extents of `shape` may be unknown.
Shape apply_reshape_codes(const Shape& shape, Span<int64_t> codes, bool reverse);
// Raises unless an array of shape `from` can be seen with the shape `to`.
void check_same_size(const Shape& from, const Shape& to);
// For inference: the first input and output have the same extents, on all axes but `changed`.
void share_other_extents(Shapes& s, Span<int64_t> changed);
// The product of two extents, either of which may be unknown.
int64_t extent_product(int64_t a, int64_t b);

}  // namespace mxl
