#pragma once

#include "ops/ops.h"

namespace mxl {

// The base of operators that make an array from attributes alone. Each declares these three fields
// itself, since their order in the signature varies.
struct Source : Operator {
  Ints shape;
  Device target;
  DType dtype = DType::float32;

  void shape_attr(Setup& s) { s.attr("shape", shape, "The shape of the result."); }
  void device_attr(Setup& s) { s.attr("ctx", target, "The device of the result."); }
  void dtype_attr(Setup& s) { s.attr("dtype", dtype, "The dtype of the result."); }

  // In a graph, 0 stands for an extent that follows from how the result is used.
  void infer_shapes(Shapes& s) const override {
    if (shape.empty() && (s.in_graph || s.out().has_rank())) return;
    Shape result(shape);
    for (int64_t& extent : result) {
      require(extent >= 0, "the shape ", shape, " has a negative extent");
      if (s.in_graph && extent == 0) extent = kUnknown;
    }
    s.output(result.or_scalar());
  }
  void infer_dtypes(DTypes& d) const override { d.output(dtype); }
  Device device(const Inputs&) const override { return target; }
};

}  // namespace mxl
