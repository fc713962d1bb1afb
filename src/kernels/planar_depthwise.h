#pragma once

#include "kernels/convolution.h"

namespace mxl {

// A depthwise convolution of images whose channels come first, with vectors along their rows.
// `bias` may be null. False if it does not suit the shape or the weights, and then it does nothing.
template <Isa, class T>
bool planar_depthwise(const ConvolutionShape& shape, const T* source, const T* weights,
                      const T* bias, T* target);

}  // namespace mxl
