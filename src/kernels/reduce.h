#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

// An array seen as (outer, length, inner), where `length` is the axis of interest.
struct AroundAxis {
  int64_t outer, length, inner;
};

enum class Reduction { sum, product, max, min };

// Reduces (outer, length, inner) to (outer, inner). NaN propagates. Float32 sums are carried over
// into float64 every few terms. The result does not depend on the number of threads.
template <Isa, class T>
void reduce(Reduction reduction, const T* in, AroundAxis extents, T* out);

}  // namespace mxl
