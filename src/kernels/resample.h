// Separable filters over images: resizing, adaptive pooling, and their gradients.
#pragma once

#include <cstdint>
#include <type_traits>

#include "platform/isa.h"

namespace mxl {

// The type in which pixels of type T are computed.
template <class T>
using PixelReal = std::conditional_t<std::is_same_v<T, double>, double, float>;

// The run of source positions that one result is made from, and where its weights start.
struct TapRun {
  int64_t first, count, weights;
};

// What happens along one axis.
template <class Real>
struct Filter {
  int64_t source_size, size;
  const TapRun* runs;  // `size` of them
  const Real* weights;
};

// The layout is (images, rows, columns, channels). T is float, double or uint8_t, whose results are
// rounded and saturated.
template <Isa, class T>
void resample(const T* in, T* out, int64_t images, int64_t channels,
              const Filter<PixelReal<T>>& rows, const Filter<PixelReal<T>>& columns);

}  // namespace mxl
