#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

// Copies `length` elements from each of `count` offsets of `source`, one run after another.
// T is one of the types of visit_size.
template <Isa, class T>
void gather(const T* source, const int64_t* offsets, int64_t count, int64_t length, T* target);

// Converts indices of float, int32_t or int64_t, if all lie from 0 up to `extent`. Otherwise, and
// for floats from 2^24 or integers from 2^31 on, it returns false and leaves garbage.
template <Isa, class T>
bool positions_within(const T* indices, int64_t count, int64_t extent, int64_t* positions);

}  // namespace mxl
