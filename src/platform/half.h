#pragma once

#include <cstdint>
#include <cstring>

namespace mxl {

template <class To, class From>
To bit_cast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// IEEE float16, for storage only. Both conversions are free of branches, so that they vectorise.
struct Half {
  uint16_t bits;

  Half() = default;
  explicit Half(float value) {
    const uint32_t all = bit_cast<uint32_t>(value), magnitude = all & 0x7fffffff;
    const uint32_t to_even = 0xfff + (magnitude >> 13 & 1);
    const uint32_t normal = (magnitude - ((127 - 15) << 23) + to_even) >> 13;
    // Next to one half, the spacing of floats is that of the subnormals.
    const uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5f) & 0xffff;
    const uint32_t finite = magnitude < bit_cast<uint32_t>(0x1p-14f) ? subnormal : normal;
    const uint32_t special = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    bits = (all >> 16 & 0x8000) | (magnitude < bit_cast<uint32_t>(0x1p16f) ? finite : special);
  }

  operator float() const {
    const uint32_t shifted = uint32_t{bits & 0x7fffu} << 13, exponent = bits & 0x7c00;
    const uint32_t subnormal = bit_cast<uint32_t>((bits & 0x3ff) * 0x1p-24f);
    const uint32_t normal = shifted + ((exponent == 0x7c00 ? 255 - 31 : 127 - 15) << 23);
    return bit_cast<float>((bits & 0x8000u) << 16 | (exponent == 0 ? subnormal : normal));
  }
};

}  // namespace mxl
