#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

#include "mxlite/c_api.h"
#include "platform/half.h"

namespace mxl {

enum class DType : int8_t {
  unknown = MXL_UNKNOWN_DTYPE,
  float32 = MXL_FLOAT32,
  float64 = MXL_FLOAT64,
  float16 = MXL_FLOAT16,
  uint8 = MXL_UINT8,
  int32 = MXL_INT32,
  int8 = MXL_INT8,
  int64 = MXL_INT64,
  boolean = MXL_BOOL,
};

constexpr const char* kDTypeNames[] = {"float32", "float64", "float16", "uint8",
                                       "int32",   "int8",    "int64",   "bool"};

inline std::string to_text(DType dtype) {
  return dtype == DType::unknown ? "None" : kDTypeNames[static_cast<int>(dtype)];
}

constexpr bool is_floating(DType dtype) {
  return dtype >= DType::float32 && dtype <= DType::float16;
}

// Each of these calls visitor(T{}) for the C++ type of the dtype:
//   visit_float(dtype, [&](auto zero) { using T = decltype(zero); ... });

// For kernels that declare Computes::floats or floats_only.
template <class Visitor>
constexpr decltype(auto) visit_float(DType dtype, Visitor visitor) {
  return dtype == DType::float32 ? visitor(float{}) : visitor(double{});
}

// For kernels that declare Computes::numbers.
template <class Visitor>
constexpr decltype(auto) visit_number(DType dtype, Visitor visitor) {
  return dtype == DType::int64 ? visitor(int64_t{}) : visit_float(dtype, visitor);
}

template <class Visitor>
constexpr decltype(auto) visit_any(DType dtype, Visitor visitor) {
  switch (dtype) {
    case DType::float16: return visitor(Half{});
    case DType::uint8: return visitor(uint8_t{});
    case DType::int32: return visitor(int32_t{});
    case DType::int8: return visitor(int8_t{});
    case DType::boolean: return visitor(bool{});
    default: return visit_number(dtype, visitor);
  }
}

constexpr int item_size(DType dtype) {
  constexpr int8_t sizes[] = {4, 8, 2, 1, 4, 1, 8, 1};
  return sizes[static_cast<int>(dtype)];
}

// For kernels that only move elements: T is any type of the right size.
template <class Visitor>
constexpr decltype(auto) visit_size(DType dtype, Visitor visitor) {
  switch (item_size(dtype)) {
    case 1: return visitor(uint8_t{});
    case 2: return visitor(uint16_t{});
    case 4: return visitor(float{});
    default: return visitor(double{});
  }
}

// A number that stays exact whether it is whole or not.
class Scalar {
 public:
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Scalar(T value) : real_(value) {
    is_whole_ = std::is_integral_v<T> || (real_ >= -0x1p63 && real_ < 0x1p63);
    if (is_whole_) whole_ = static_cast<int64_t>(value);
    if (std::is_floating_point_v<T> && whole_ != real_) is_whole_ = false;
  }

  bool is_whole() const { return is_whole_; }
  int64_t whole() const { return whole_; }
  double real() const { return real_; }
  // Writes one element. A fraction is truncated for an integer dtype.
  void store(DType dtype, void* element) const;

 private:
  double real_;
  int64_t whole_ = 0;
  bool is_whole_;
};

std::string to_text(const Scalar& scalar);

// Converts contiguous elements, on the calling thread.
void convert_elements(const void* source, DType from, void* target, DType to, int64_t count);

}  // namespace mxl
