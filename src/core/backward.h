// What Operator::gradient() works with.
//
// A gradient made of operator calls can be differentiated again. One that a kernel writes, into
// arrays from allocate(), cannot: trying raises. An operator may have both, and choose by
// is_recorded(). The driver sums broadcast gradients down to their inputs' shapes, casts them,
// accumulates them, and takes those that are not given as zero.
#pragma once

#include "core/array.h"

namespace mxl {

class Backward {
 public:
  struct Input {
    Array value;
    bool is_wanted = false;
    bool from_kernel = false;
    Array gradient;
  };
  struct Output {
    Array value, head;
  };

  // These have values only if Traits::keeps asks for them; otherwise just shapes and dtypes.
  const Array& in(int i = 0) const { return inputs[i].value; }
  const Array& out(int i = 0) const { return outputs[i].value; }
  int num_inputs() const { return inputs.size(); }
  int num_outputs() const { return outputs.size(); }

  // The gradient of an output; zeros if none has reached it.
  const Array& head(int i = 0) {
    Output& output = outputs[i];
    if (!output.head)
      output.head = Array::zeros(output.value.shape(), output.value.dtype(), device);
    return output.head;
  }
  bool has_head(int i) const { return static_cast<bool>(outputs[i].head); }

  // gradient() is only called if some input is wanted.
  bool wants(int i) const { return inputs[i].is_wanted; }
  void give(int i, Array gradient) { inputs[i].gradient = std::move(gradient); }
  // The gradient of input i, uninitialised, for a kernel to fill.
  const Array& allocate(int i) {
    inputs[i].from_kernel = true;
    return inputs[i].gradient = Array::empty(in(i).shape(), in(i).dtype(), device);
  }
  bool is_recorded() const { return recorded; }

  SmallVector<Input, 3> inputs;
  SmallVector<Output, 1> outputs;
  Device device;
  bool training = false;  // the mode of the forward pass
  bool recorded = false;
};

}  // namespace mxl
