// The autograd tape: what recorded calls leave behind for the backward driver.
#pragma once

#include "core/operator.h"

namespace mxl {

// The type of an input or output, and its values if the gradient reads them.
struct Saved {
  explicit Saved(const Array& array, bool keeps_values);
  // Blank if the values were not kept.
  Array restore() const;

  Type type;
  Device device;
  std::shared_ptr<Snapshot> values;
  size_t byte_offset;
};

// A recorded call or, with no operator, a variable.
struct TapeNode final : RefCounted {
  struct Input : Saved {
    using Saved::Saved;
    Ref<TapeNode> node;  // null if the input was not tracked
    int output = 0;
  };

  TapeNode();
  ~TapeNode() override { release_inputs(*this); }
  bool is_variable() const { return !op; }
  // Lets go of the inputs and values. The outputs count as untracked from then on.
  void spend();

  const uint64_t serial;  // greater than that of every node it depends on
  Op op;
  SmallVector<Input, 2> inputs;
  SmallVector<Saved, 1> outputs;
  bool training = false;
  bool is_spent = false;
  Ref<TapeNode> next_to_free;

  // Variables only.
  std::unique_ptr<const Array> grad;
  mxl_grad_req request = MXL_GRAD_NULL;
  bool has_fresh_grad = false;
};

// Null unless autograd is tracking the array.
inline TapeNode* tape_node(const Array& array) {
  auto* node = static_cast<TapeNode*>(array.origin.node.get());
  return node && !node->is_spent ? node : nullptr;
}

void mark_variable(Array& array, const Array& grad, mxl_grad_req request);
// Puts a call on the tape, and makes its op.num_outputs outputs tracked.
void record(const Operator& op, const Inputs& in, Array* out);

}  // namespace mxl
