// Elementwise functions of one array and up to three numbers, p. As in formula.h, `map` is built
// for lanes, and `gradient` for arrays too.
#pragma once

#include <cstdint>

#include "kernels/unary_formulas.h"
#include "platform/isa.h"

// clang-format off
namespace mxl::formula {

struct Clip {
  template <class V, class P> static V map(V x, const P* p) {
    return select(x > p[1], p[1], at_least(x, p[0]));
  }
  template <class V, class P> static V gradient(V g, V x, const P* p) {
    return zeroed(x < p[0], zeroed(x > p[1], g));
  }
};

struct HardSigmoid {
  template <class V, class P> static V map(V x, const P* p) {
    return at_most(at_least(x * p[0] + p[1], 0), 1);
  }
  template <class V, class P> static V gradient(V g, V x, const P* p) {
    const V line = x * p[0] + p[1];
    return zeroed(line <= 0, zeroed(line >= 1, g * p[0]));
  }
};

struct SmoothL1 {
  template <class V, class P> static V map(V x, const P* p) {
    const V sharpness = p[0] * p[0];
    return select(abs(x) * sharpness > 1, abs(x) - 0.5 / sharpness, x * x * sharpness * 0.5);
  }
  template <class V, class P> static V gradient(V g, V x, const P* p) {
    const V slope = x * p[0] * p[0];
    return g * (zeroed(apply<Abs>(slope) > 1, slope) + (slope > 1) - (slope < -1));
  }
};

struct Quadratic {
  template <class V, class P> static V map(V x, const P* p) { return (x * p[0] + p[1]) * x + p[2]; }
  template <class V, class P> static V gradient(V g, V x, const P* p) {
    return g * (x * p[0] * 2 + p[1]);
  }
};

using ParametricFormulas = List<Clip, HardSigmoid, SmoothL1, Quadratic>;

}  // namespace mxl::formula
// clang-format on

namespace mxl {

// The formula at this position of the list, or its gradient if there is a `head`.
template <Isa, class T>
void map_parametric(int formula, const T* parameters, const T* x, const T* head, T* out,
                    int64_t count);

}  // namespace mxl
