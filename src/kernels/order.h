#pragma once

#include "kernels/reduce.h"

namespace mxl {

// Sorts (outer, length, inner) along the axis, and gives the first `count` values and their
// positions, each as (outer, count, inner). Equal values keep their order. NaN is the largest
// value. `length` must fit int32.
template <Isa, class T>
void order(const T* in, AroundAxis extents, int64_t count, bool ascending, T* values,
           int32_t* positions);

}  // namespace mxl
