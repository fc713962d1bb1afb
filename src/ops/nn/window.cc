#include "ops/nn/window.h"

#include "kernels/transpose.h"

namespace mxl {

void WindowAttrs::layout_attr(Setup& s) {
  s.choice("layout", order, "None NCW NCHW NCDHW NWC NHWC NDHWC",
           "The order of the axes; by default, the channels come before the image's.");
}

void WindowAttrs::check(const Setup& s) const {
  constexpr int64_t kLargest = 1 << 20;  // keeps the products of three of these from overflowing
  s.check(axes() >= 1 && axes() <= 3, "kernel must have 1 to 3 extents, not ", kernel);
  const auto check_tuple = [&](const char* name, const Ints& values, int64_t lowest) {
    s.check(values.empty() || values.size() == axes(), name, " must have ", axes(),
            " values, like kernel, not ", values);
    for (int64_t value : values) {
      s.check(value >= lowest && value <= kLargest, name, " must be from ", lowest, " to ",
              kLargest, ", not ", values);
    }
  };
  check_tuple("kernel", kernel, 1);
  check_tuple("stride", stride, 1);
  check_tuple("dilate", dilate, 1);
  check_tuple("pad", pad, 0);
  s.check(order == Order::unset || (static_cast<int>(order) - 1) % 3 + 1 == axes(),
          "layout does not have the ", axes(), " image axes of kernel");
}

WindowAxis WindowAttrs::axis(int i) const {
  WindowAxis result;
  result.kernel = kernel[i];
  if (!stride.empty()) result.stride = stride[i];
  if (!dilate.empty()) result.dilate = dilate[i];
  if (!pad.empty()) result.pad = pad[i];
  return result;
}

Window WindowAttrs::over(const Shape& image) const {
  Window window;
  for (int i = 0; i < axes(); ++i) {
    WindowAxis& a = window.axis(3 - axes() + i) = axis(i);
    a.out = a.in = image[image_axis(i)];
    if (a.in == kUnknown) continue;
    const int64_t room = a.in + 2 * a.pad - a.dilate * (a.kernel - 1) - 1;
    require(room >= 0, "the kernel ", kernel, " does not fit in data of shape ", image);
    a.out = room / a.stride + 1;
  }
  return window;
}

Shape WindowAttrs::image(const Shape& like, int64_t channels, const Window& window,
                         int64_t WindowAxis::* extent) const {
  Shape result = like.with(channel_axis(like.rank()), channels);
  for (int i = 2; i < like.rank(); ++i)
    result[image_axis(i - 2)] = window.axis(3 - like.rank() + i).*extent;
  return result;
}

int64_t channel_block_width() { return active_isa == Isa::avx512 ? 16 : 8; }

void for_each_channel_block(const Inputs& inputs, const Array& output, bool across_images,
                            double cost_per_element,
                            FunctionRef<void(const ChannelBlock&)> kernel) {
  const int64_t planes = output.shape().elements(0, 2), width = channel_block_width();
  const int64_t channels = across_images ? planes : output.shape(1),
                blocks = ceil_div(channels, width);
  const auto pixels = [](const Array& x) { return x.shape().elements(2, x.rank()); };
  int64_t all_pixels = pixels(output);
  for (const Array& x : inputs) all_pixels += pixels(x);

  visit_float(output.dtype(), [&](auto zero) {
    using T = decltype(zero);
    T* result = output.mutable_data<T>();
    const double cost = cost_per_element * all_pixels * width;
    parallel_for(planes / channels * blocks, cost, [&](int64_t begin, int64_t end) {
      const Scratch<T> buffer(all_pixels * width);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % blocks * width, plane = task / blocks * channels + first;
        ChannelBlock block{first, std::min(width, channels - first), {}, nullptr};
        T* free = buffer.data();
        for (int i = 0; i < inputs.size(); ++i) {
          const int64_t size = pixels(inputs[i]);
          MXL_KERNEL(transpose, T)(inputs[i].data<T>() + plane * size, size, free, block.channels,
                                   block.channels, size);
          block.inputs[i] = std::exchange(free, free + size * width);
        }
        block.output = free;
        kernel(block);
        const int64_t size = pixels(output);
        MXL_KERNEL(transpose, T)(free, block.channels, result + plane * size, size, size,
                                 block.channels);
      }
    });
  });
}

}  // namespace mxl
