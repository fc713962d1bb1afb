// Compares two padded (N, C, H, W) feature maps under every displacement in a square.
#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

// The patch of result (i, j) starts at (margin + i * stride, margin + j * stride) in the first map.
// The second map's is moved by up to `radius` times `step` pixels each way.
struct CorrelationShape {
  int64_t images, channels, height, width, out_height, out_width;
  int64_t patch, margin, stride, radius, step;
  bool multiplies;  // otherwise it takes absolute differences
};

template <Isa, class T>
void correlate(const CorrelationShape& shape, const T* a, const T* b, T* out);

// Adds to the two gradients.
template <Isa, class T>
void correlation_gradient(const CorrelationShape& shape, const T* a, const T* b, const T* head,
                          T* by_a, T* by_b);

}  // namespace mxl
