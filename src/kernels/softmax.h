#pragma once

#include "kernels/reduce.h"

namespace mxl {

// The softmax of scale * x along an axis, or its logarithm.
template <class T>
struct Softmax {
  AroundAxis extents;
  bool is_log = false;
  T scale = 1;
  // Only for the last axis: how much of each row counts. The rest of the results is zero.
  const int64_t* lengths = nullptr;
};

// `y` may be exactly `x`.
template <Isa, class T>
void softmax(const Softmax<T>& problem, const T* x, T* y);
template <Isa, class T>
void softmax_gradient(const Softmax<T>& problem, const T* y, const T* head, T* gradient);

}  // namespace mxl
