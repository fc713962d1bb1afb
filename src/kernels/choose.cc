#include "kernels/choose.h"

#include "kernels/simd.h"

namespace mxl {

template <Isa, class T>
void choose(const uint8_t* flags, const T* yes, const T* no, T* out, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const T first = yes[i], second = no[i];
    out[i] = flags[i] ? first : second;
  }
}
MXL_BUILD_FLOAT_KERNELS(choose);
MXL_BUILD_KERNEL(choose, uint8_t);
MXL_BUILD_KERNEL(choose, uint16_t);

}  // namespace mxl
