// The operator that Convolution and Deconvolution come down to, once their sizes are known.
#pragma once

#include "kernels/convolution.h"
#include "ops/nn/fusion.h"

namespace mxl {

struct ConvolutionJob {
  ConvolutionShape shape;
  int rank;
  bool channels_last;

  Shape source() const { return image(!shape.transposed); }
  Shape target() const { return image(shape.transposed); }
  Shape weights() const;
  ConvolutionJob adjoint() const;

 private:
  Shape image(bool is_input) const;
};

// Takes the source image, the weights as (filters, channels, taps...), and the fusion's inputs.
Op convolve_operator(std::string_view name, const ConvolutionJob& job, const Fusion& fusion = {});

}  // namespace mxl
