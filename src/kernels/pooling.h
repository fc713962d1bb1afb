// Pooling of images whose channels come last.
#pragma once

#include "kernels/window.h"
#include "platform/isa.h"

namespace mxl {

struct PoolingShape {
  enum Kind { max, sum, average, average_without_padding };

  int64_t batch, channels;
  Window window;  // without dilation
  Kind kind;
};

// A window that lies wholly in the padding gives the lowest finite number, or 0 if it sums.
template <Isa, class T>
void pool(const PoolingShape& shape, const T* input, T* output);

// The first maximum of a window gets its gradient. Only max reads `input` and `output`.
template <Isa, class T>
void pooling_gradient(const PoolingShape& shape, const T* input, const T* output, const T* head,
                      T* gradient);

}  // namespace mxl
