// What convolutions and pooling share: the attributes of a window, and the place of the channels.
#pragma once

#include "kernels/window.h"
#include "ops/ops.h"

namespace mxl {

struct WindowAttrs {
  enum class Order { unset, ncw, nchw, ncdhw, nwc, nhwc, ndhwc };

  Ints kernel, stride, dilate, pad;
  Order order = Order::unset;

  void kernel_attr(Setup& s) { s.required("kernel", kernel, "The window's size on 1 to 3 axes."); }
  void stride_attr(Setup& s) { s.attr("stride", stride, "Its step on each axis; by default, 1."); }
  void dilate_attr(Setup& s) {
    s.attr("dilate", dilate, "The spacing of its taps; by default, 1.");
  }
  void pad_attr(Setup& s) { s.attr("pad", pad, "The padding at both ends of each axis."); }
  void layout_attr(Setup& s);
  // Call this after the attributes.
  void check(const Setup& s) const;

  int axes() const { return kernel.size(); }
  bool channels_last() const { return order >= Order::nwc; }
  int channel_axis(int rank) const { return channels_last() ? rank - 1 : 1; }
  int image_axis(int i) const { return i + (channels_last() ? 1 : 2); }
  // Axis i of the window, with `in` and `out` still to be set.
  WindowAxis axis(int i) const;
  // The window on an image of this shape; its outputs are those that fit wholly. Extents that are
  // unknown stay so.
  Window over(const Shape& image) const;
  // An image like `like`, with these channels, and the extents of the window's inputs or outputs.
  Shape image(const Shape& like, int64_t channels, const Window& window,
              int64_t WindowAxis::* extent) const;
};

// For operators that treat each channel of a channels-first image alone, with a kernel that wants
// channels last. It is called on each block of a few channels, transposed in cache.
struct ChannelBlock {
  int64_t first_channel, channels;
  const void* inputs[3];
  void* output;
};
int64_t channel_block_width();
// With `across_images`, channels are numbered through the whole batch.
void for_each_channel_block(const Inputs& inputs, const Array& output, bool across_images,
                            double cost_per_element, FunctionRef<void(const ChannelBlock&)> kernel);

}  // namespace mxl
