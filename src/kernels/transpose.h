#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

// target[c * target_stride + r] = source[r * source_stride + c], on the calling thread.
template <Isa, class T>
void transpose(const T* source, int64_t source_stride, T* target, int64_t target_stride,
               int64_t rows, int64_t columns);

}  // namespace mxl
