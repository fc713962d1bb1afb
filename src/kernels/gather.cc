#include "kernels/gather.h"

#include "kernels/simd.h"

namespace mxl {

template <Isa, class T>
void gather(const T* source, const int64_t* offsets, int64_t count, int64_t length, T* target) {
  constexpr int64_t kLine = 64 / sizeof(T);
  if (length == 1) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) target[i] = source[offsets[i]];
  } else if (length < kLine || length > 12 * kLine) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(target + i * length, source + offsets[i], length * sizeof(T));
    }
  } else {
    // The hardware cannot guess where a later run begins, so it is fetched while this one is
    // copied.
    const int64_t ahead = 32 * kLine / length + 1, last = length - kLine;
    for (int64_t i = 0; i < count; ++i, target += length) {
      const T* run = source + offsets[i];
      const T* later = source + offsets[i + ahead < count ? i + ahead : i];
      for (int64_t j = 0; j < last; j += kLine) {
        __builtin_prefetch(later + j);
        std::memcpy(target + j, run + j, 64);
      }
      __builtin_prefetch(later + last);
      std::memcpy(target + last, run + last, 64);
    }
  }
}
MXL_BUILD_FLOAT_KERNELS(gather);
MXL_BUILD_KERNEL(gather, uint8_t);
MXL_BUILD_KERNEL(gather, uint16_t);

template <Isa, class T>
bool positions_within(const T* indices, int64_t count, int64_t extent, int64_t* positions) {
  // Few instruction sets can convert floats straight to 64-bit integers.
  using Whole = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  constexpr int64_t kExact = std::is_integral_v<T> ? INT32_MAX : 1 << 24;
  const T end = static_cast<T>(extent < kExact ? extent : kExact);
  Whole outside = 0;
#pragma omp simd reduction(| : outside)
  for (int64_t i = 0; i < count; ++i) {
    const bool is_inside = (indices[i] >= 0) & (indices[i] < end);
    outside |= !is_inside;
    positions[i] = static_cast<Whole>(is_inside ? indices[i] : 0);
  }
  return !outside;
}
MXL_BUILD_KERNEL(positions_within, float);
MXL_BUILD_KERNEL(positions_within, int32_t);
MXL_BUILD_KERNEL(positions_within, int64_t);

}  // namespace mxl
