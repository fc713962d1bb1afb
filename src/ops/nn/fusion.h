// What graph passes can ask of an operator, beyond running it.
#pragma once

#include "kernels/gemm.h"
#include "ops/ops.h"

namespace mxl {

// Steps that an operator applies to its result on the way out; see Epilogue. Each flag adds an
// input, in this order, after the operator's own. Only bias, addend and a rectifier have a
// gradient.
struct Fusion {
  bool scale = false, bias = false, addend = false, slope = false;
  double low = -Epilogue<double>::kUnbounded, high = Epilogue<double>::kUnbounded;

  int num_inputs() const { return scale + bias + addend + slope; }
  bool clamps() const { return low != Fusion().low || high != Fusion().high; }
  void declare(Setup& s) const;

  template <class T>
  Epilogue<T> epilogue(const Inputs& in) const {
    int next = in.size() - num_inputs();
    const auto take = [&](bool present) { return present ? in[next++].data<T>() : nullptr; };
    return {take(scale), take(bias),          take(addend),
            take(slope), static_cast<T>(low), static_cast<T>(high)};
  }

  // Gives the gradients of the added inputs, and returns that of the result before these steps.
  Array backward(Backward& b, int channel_axis) const;
};

struct Fusable {
  virtual ~Fusable() = default;
  // What it does already.
  virtual Fusion fusion() const = 0;
  // Null if it cannot do all of that.
  virtual Op fused(const Fusion& fusion) const = 0;
};

struct ChannelsLast {
  virtual ~ChannelsLast() = default;
  // The same operator with axis 1 of its first input and output moved to the end; null if it has
  // no such form. `data` is the shape before the move.
  virtual Op with_channels_last(const Shape& data) const = 0;
  // Whether the form is worth transposing the input for.
  virtual bool prefers_channels_last() const { return false; }
};

// The permutations that move axis 1 to the end, and back.
Ints channels_last_axes(int rank);
Ints channels_first_axes(int rank);

}  // namespace mxl
