#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

// out = flags ? yes : no, for the types of visit_size. `out` may be exactly `yes` or `no`.
template <Isa, class T>
void choose(const uint8_t* flags, const T* yes, const T* no, T* out, int64_t count);

}  // namespace mxl
