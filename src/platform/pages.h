#pragma once

#include <cstddef>

namespace mxl {

// Zeroes the start of a Block by giving its pages back, so that it takes no memory until it is
// written. False if it is too small for that.
bool zero_by_release(std::byte* data, size_t bytes);

}  // namespace mxl
