#pragma once

#include "ops/ops.h"

namespace mxl {

// A LeakyReLU with a slope for each channel, on data whose channels come last.
struct LastAxisPrelu : Operator {
  const Op on_matrices;
  explicit LastAxisPrelu(Op prelu) : on_matrices(std::move(prelu)) {}

  void configure(Setup& s) override {
    s.input("data");
    s.input("gamma");
    s.traits.composite = true;
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Shape& shape = in[0].shape();
    const Array pixels = reshape(in[0], {shape.elements(0, shape.rank() - 1), shape.back()});
    out[0] = reshape(invoke(on_matrices, {pixels, in[1]}), shape);
  }
};

}  // namespace mxl
