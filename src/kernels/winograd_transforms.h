// The transforms of Winograd's convolution. Along one axis, `size` products make `tile` outputs of
// a window of `kernel` taps, where size = tile + kernel - 1. Squares are done axis by axis.
#pragma once

#include "kernels/simd.h"

namespace mxl {
inline namespace MXL_ISA {

// Each function works on `count` channels. The points of a square lie `plane` elements apart.

// From pixels[i] + first, for a square of pixels in row-major order, to points. The last vector is
// padded with zeros.
using Expand = void (*)(const float* const* pixels, int64_t first, int64_t count, float* points,
                        int64_t plane);
// From points to whole vectors of a square of pixels, `step` elements apart. The result is zero
// unless one of them is not finite.
using Contract = Lanes<float> (*)(const float* points, int64_t plane, int64_t count, float* pixels,
                                  int64_t step);

// outputs = to_outputs(from_inputs(inputs) * from_taps(taps)), and so
// the gradient of the taps = to_taps(from_inputs(inputs) * from_outputs(head)).
struct WinogradForm {
  static constexpr int kMostPoints = 36;

  int tile, kernel;
  Expand from_inputs, from_taps, from_outputs;
  Contract to_outputs, to_taps;

  int size() const { return tile + kernel - 1; }
  int points() const { return size() * size(); }
};

// Null if there is none of these sizes.
const WinogradForm* winograd_form(int tile, int64_t kernel);

}  // namespace MXL_ISA
}  // namespace mxl
