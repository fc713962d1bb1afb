#pragma once

#include <cstdint>

#include "platform/function_ref.h"

namespace mxl {

// Calls work(phase, part), which must not throw, for every part of one phase after another. A part
// stays with one thread, and so in one cache, unless that thread is late. Phases may be as short as
// a microsecond.
void parallel_phases(int64_t phases, int parts, FunctionRef<void(int64_t phase, int part)> work);

}  // namespace mxl
