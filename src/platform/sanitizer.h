#pragma once

namespace mxl {

// AddressSanitizer only sees mistakes if each allocation has its exact size, and is not recycled.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

}  // namespace mxl
