#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

// Copies `length` elements from each of `count` offsets of `source`, one run after another.
// T is one of the types of visit_size.
template <Isa, class T>
void gather(const T* source, const int64_t* offsets, int64_t count, int64_t length, T* target);

}  // namespace mxl
