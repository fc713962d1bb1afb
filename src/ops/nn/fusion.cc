#include "ops/nn/fusion.h"

#include <numeric>

#include "ops/elementwise.h"

namespace mxl {
namespace {

Array rectifier_gradient(const Array& head, const Array& output, bool is_recorded) {
  if (is_recorded) return formula::Relu::gradient(head, output);
  constexpr int relu = formula::position<formula::Relu>(formula::UnaryFormulas{});
  const ElementLoop loop = visit_float(head.dtype(), [](auto zero) {
    return MXL_KERNEL(unary_gradient_loop, decltype(zero))(relu);
  });
  Array result = head.storage().is_reusable() ? head : head.empty_like();
  map_elements(loop, head.dtype(), head, output, result);
  return result;
}

}  // namespace

void Fusion::declare(Setup& s) const {
  if (scale) s.input("scale");
  s.input("bias", bias);
  if (addend) s.input("addend");
  if (slope) s.input("slope");
  s.traits.keeps = clamps() ? Keeps::everything : Keeps::inputs;
}

Array Fusion::backward(Backward& b, int channel_axis) const {
  const Array head = clamps() ? rectifier_gradient(b.head(), b.out(), b.is_recorded()) : b.head();
  const int first = b.num_inputs() - num_inputs();
  if (bias && b.wants(first)) {
    const Shape channels = Shape(head.rank(), 1).with(channel_axis, head.shape(channel_axis));
    b.give(first, reshape(sum_to(head, channels), b.in(first).shape()));
  }
  if (addend) b.give(first + bias, head);
  return head;
}

Ints channels_last_axes(int rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

Ints channels_first_axes(int rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return axes;
}

}  // namespace mxl
