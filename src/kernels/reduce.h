#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

// An array seen as (outer, length, inner), where `length` is the axis of interest.
struct AroundAxis {
  int64_t outer, length, inner;
};

// The nan_ reductions skip NaNs.
enum class Reduction { sum, product, max, min, square_sum, abs_sum, nan_sum, nan_product };

// The reduction that combines the partial results of another.
constexpr Reduction of_parts(Reduction reduction) {
  if (reduction <= Reduction::min) return reduction;
  return reduction == Reduction::nan_product ? Reduction::product : Reduction::sum;
}

// Reduces (outer, length, inner) to (outer, inner). NaN propagates. Float32 sums are carried over
// into float64 every few terms. The result does not depend on the number of threads.
template <Isa, class T>
void reduce(Reduction reduction, const T* in, AroundAxis extents, T* out);

// The first position along the axis of each of the (outer, inner) `values`, which are the maxima or
// the minima that reduce() gave.
template <Isa, class T>
void locate(const T* in, AroundAxis extents, const T* values, int64_t* positions);

}  // namespace mxl
