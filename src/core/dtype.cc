#include "core/dtype.h"

#include "core/error.h"
#include "kernels/convert.h"

namespace mxl {

void convert_elements(const void* source, DType from, void* target, DType to, int64_t count) {
  visit_any(to, [&](auto zero) {
    using T = decltype(zero);
    MXL_KERNEL(convert, T)(source, static_cast<int>(from), static_cast<T*>(target), count);
  });
}

void Scalar::store(DType dtype, void* element) const {
  if (dtype == DType::float32) {
    *static_cast<float*>(element) = real_;
  } else if (is_whole_ && !is_floating(dtype)) {
    convert_elements(&whole_, DType::int64, element, dtype, 1);
  } else {
    convert_elements(&real_, DType::float64, element, dtype, 1);
  }
}

std::string to_text(const Scalar& scalar) {
  return scalar.is_whole() ? to_text(scalar.whole()) : to_text(scalar.real());
}

}  // namespace mxl
