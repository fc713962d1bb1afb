// The sliding window of convolutions and pooling.
#pragma once

#include <algorithm>
#include <cstdint>

namespace mxl {

struct Range {
  int64_t begin, end;
  int64_t size() const { return std::max<int64_t>(0, end - begin); }
};

// Tap t of output o reads the input at o * stride - pad + t * dilate.
struct WindowAxis {
  int64_t in = 1, out = 1, kernel = 1, stride = 1, dilate = 1, pad = 0;

  int64_t input(int64_t output, int64_t tap) const { return output * stride - pad + tap * dilate; }
  // The outputs for which this tap lies inside the input.
  Range outputs_of(int64_t tap) const {
    const auto first_at = [&](int64_t position) {
      return std::clamp<int64_t>((position - input(0, tap) + stride - 1) / stride, 0, out);
    };
    return {first_at(0), first_at(in)};
  }
};

// Always three axes; a window with fewer has trivial ones in front.
struct Window {
  WindowAxis depth, height, width;

  int64_t taps() const { return depth.kernel * height.kernel * width.kernel; }
  int64_t in_pixels() const { return depth.in * height.in * width.in; }
  int64_t out_pixels() const { return depth.out * height.out * width.out; }
  WindowAxis& axis(int i) { return i == 0 ? depth : i == 1 ? height : width; }
  const WindowAxis& axis(int i) const { return i == 0 ? depth : i == 1 ? height : width; }
};

}  // namespace mxl
