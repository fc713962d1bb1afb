#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

// Converts `count` elements of the mxl_dtype `from`, on the calling thread. Floats are truncated to
// integers, saturating at 32 or 64 bits, with 0 for NaN; narrower integers then wrap.
template <Isa, class To>
void convert(const void* source, int from, To* target, int64_t count);

}  // namespace mxl
