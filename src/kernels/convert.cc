#include "kernels/convert.h"

#include <limits>

#include "kernels/simd.h"
#include "mxlite/c_api.h"
#include "platform/half.h"

namespace mxl {
namespace {

template <class To, class From>
MXL_INLINE To converted(From x) {
  if constexpr (std::is_same_v<From, Half>) {
    return converted<To>(static_cast<float>(x));
  } else if constexpr (std::is_same_v<To, Half>) {
    return Half(static_cast<float>(x));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    using Whole = std::conditional_t<sizeof(To) == 8, int64_t, int32_t>;
    using Limits = std::numeric_limits<Whole>;
    constexpr From lowest = Limits::min();
    const Whole inside = static_cast<Whole>(std::abs(x) < -lowest ? x : 0);
    return static_cast<To>(x <= lowest ? Limits::min() : x >= -lowest ? Limits::max() : inside);
  } else {
    return static_cast<To>(x);
  }
}

template <class From, class To>
void convert_from(const void* source, To* target, int64_t count) {
  const From* elements = static_cast<const From*>(source);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) target[i] = converted<To>(elements[i]);
}

}  // namespace

template <Isa, class To>
void convert(const void* source, int from, To* target, int64_t count) {
  switch (from) {
    case MXL_FLOAT32: return convert_from<float>(source, target, count);
    case MXL_FLOAT64: return convert_from<double>(source, target, count);
    case MXL_FLOAT16: return convert_from<Half>(source, target, count);
    case MXL_INT32: return convert_from<int32_t>(source, target, count);
    case MXL_INT8: return convert_from<int8_t>(source, target, count);
    case MXL_INT64: return convert_from<int64_t>(source, target, count);
    default: return convert_from<uint8_t>(source, target, count);  // bool too
  }
}
MXL_BUILD_FLOAT_KERNELS(convert);
MXL_BUILD_KERNEL(convert, Half);
MXL_BUILD_KERNEL(convert, uint8_t);
MXL_BUILD_KERNEL(convert, int32_t);
MXL_BUILD_KERNEL(convert, int8_t);
MXL_BUILD_KERNEL(convert, int64_t);
MXL_BUILD_KERNEL(convert, bool);

}  // namespace mxl
