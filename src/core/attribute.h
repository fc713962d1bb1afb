// Attribute values: how each type of field is read from an mxl_attr, and spelt as text.
#pragma once

#include <optional>

#include "core/array.h"

namespace mxl {

using Reals = SmallVector<double, 4>;
using OptionalInts = SmallVector<std::optional<int64_t>, 4>;  // such as (None, 2)

// An attribute written in C++: {"axis", 1}. It borrows text and tuples.
struct Attr : mxl_attr {
  Attr(const char* name, const char* text) : mxl_attr{name, MXL_TEXT, 0, {text}} {}
  Attr(const char* name, DType dtype) : Attr(name, kDTypeNames[static_cast<int>(dtype)]) {}
  Attr(const char* name, Span<int64_t> integers)
      : mxl_attr{name, MXL_INTEGERS, integers.size(), {}} {
    value.integers = integers.data();
  }
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Attr(const char* name, T number) : mxl_attr{name, MXL_INTEGER, 0, {}} {
    if constexpr (std::is_integral_v<T>) {
      value.integer = number;
    } else {
      kind = MXL_REAL;
      value.real = number;
    }
  }
};

std::string to_text(const mxl_attr& attr);
bool is_none(const mxl_attr& attr);

// Defined for bool, int64_t, double, Scalar, DType, Device, std::string, Ints, Reals and
// OptionalInts, and for std::optional of int64_t, double, bool, Scalar, DType, Ints and Reals.
// A tuple may be given as a single number.
struct Codec {
  const char* type_name;
  bool takes_none;  // for other fields, None means "not given"
  bool (*read)(const mxl_attr& attr, void* field);
  std::string (*spell)(const void* field);
};

template <class T>
const Codec& codec();

// Calls `visit` on each of the space-separated words.
void for_each_word(std::string_view words, FunctionRef<void(std::string_view)> visit);

}  // namespace mxl
