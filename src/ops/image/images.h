// What the operators on images share: their layouts, their dtypes, and cropping.
#pragma once

#include "ops/selection.h"

namespace mxl {

// An array seen as (count, height, width, channels).
struct Images {
  int64_t count, height, width, channels;

  // (height, width, channels), perhaps after a batch axis.
  static Images interleaved(const Shape& shape) {
    const int y = shape.rank() - 3;
    return {shape.elements(0, y), shape[y], shape[y + 1], shape[y + 2]};
  }
  // (batch, channels, height, width), where each channel counts as an image.
  static Images planar(const Shape& shape) { return {shape[0] * shape[1], shape[2], shape[3], 1}; }

  int64_t pixels() const { return height * width; }
};

// `shape`, whose height is at `axis`, with another height and width.
inline Shape resized(const Shape& shape, int axis, int64_t height, int64_t width) {
  return shape.with(axis, height).with(axis + 1, width);
}

// The part of `whole` that has the shape `part` and this corner. The height is at `axis`.
inline Selection window_of(const Shape& whole, const Shape& part, int axis, int64_t top,
                           int64_t left) {
  Layout layout = Layout::contiguous(whole);
  layout.offset = top * layout.strides[axis] + left * layout.strides[axis + 1];
  return {part, layout};
}

inline Array cropped(const Array& x, const Shape& part, int axis, int64_t top, int64_t left) {
  return select(x, window_of(x.shape(), part, axis, top, left));
}

// Pixel kernels are built for uint8, float32 and float64. This is the one that serves a dtype.
inline DType pixel_dtype(DType dtype) {
  return dtype == DType::uint8 ? dtype : working_dtype(Computes::floats, dtype);
}

template <class Visitor>
void visit_pixel(DType dtype, Visitor visitor) {
  dtype == DType::uint8 ? visitor(uint8_t{}) : visit_float(dtype, visitor);
}

// Calls kernel(const T* x, T* y), converting the two arrays if their dtype has no kernel.
template <class Kernel>
void run_on_pixels(const Array& x, const Array& y, Kernel kernel) {
  const DType dtype = pixel_dtype(x.dtype());
  const Array source = x.converted(dtype);
  const Array target = dtype == y.dtype() ? y : Array::empty(y.shape(), dtype, y.device());
  visit_pixel(dtype, [&](auto zero) {
    using T = decltype(zero);
    kernel(source.data<T>(), target.mutable_data<T>());
  });
  if (dtype != y.dtype()) y.assign(target);
}

}  // namespace mxl
