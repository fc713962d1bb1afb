// The two passes that batch normalisation is made of, forward and backward. The arrays are
// (outer, channels, inner), and the vectors have one element for each channel.
#pragma once

#include "kernels/reduce.h"

namespace mxl {

// The head of a backward pass, zeroed where a fused rectifier's `output` is not positive.
template <class T>
struct GatedHead {
  const T* head = nullptr;
  const T* output = nullptr;
};

// With g the head, or x - center if there is none: the sums of g and of g * (x - center).
template <Isa, class T>
void channel_sums(AroundAxis extents, const T* x, const T* center, GatedHead<T> head, double* sums,
                  double* products);

// out = (x - center) * scale + shift + head * head_scale + addend, kept between low and high
template <class T>
struct ChannelMap {
  const T *x, *center, *scale, *shift;
  GatedHead<T> head;
  const T* head_scale;
  const T* addend;  // may be null, as may the head
  T low, high;
};

template <Isa, class T>
void map_channels(AroundAxis extents, const ChannelMap<T>& map, T* out);

}  // namespace mxl
