#include "core/tape.h"

#include "core/mode.h"

namespace mxl {
namespace {

std::atomic<uint64_t> next_serial{0};

}  // namespace

Saved::Saved(const Array& array, bool keeps_values)
    : type(array.type()), device(array.device()), byte_offset(array.byte_offset()) {
  if (!keeps_values) return;
  Storage& storage = array.storage();
  if (mode().reads_live) {
    // The gate does not know of a snapshot made here, and so never swaps in a copy.
    values = std::make_shared<Snapshot>(Ref<Storage>::share(&storage));
  } else if (array.bytes() < storage.bytes() / 4) {
    // Each write to a buffer would copy all of it for the sake of this small part.
    values = std::make_shared<Snapshot>(Ref<Storage>::share(&array.clone().storage()));
    byte_offset = 0;
  } else {
    values = storage.snapshot();
  }
}

Array Saved::restore() const {
  return values ? Array(type, values->storage(), byte_offset) : Array(type);
}

TapeNode::TapeNode() : serial(next_serial.fetch_add(1, std::memory_order_relaxed)) {}

void TapeNode::spend() {
  is_spent = true;
  release_inputs(*this);
  inputs.clear();
  outputs.clear();
}

void mark_variable(Array& array, const Array& grad, mxl_grad_req request) {
  require(grad.shape() == array.shape(), "a variable of shape ", array.shape(),
          " cannot have a gradient of shape ", grad.shape());
  auto node = make_ref<TapeNode>();
  node->outputs.emplace_back(array, false);
  node->grad = std::make_unique<const Array>(grad.detached());
  node->request = request;
  array.origin = {std::move(node), 0};
}

void record(const Operator& op, const Inputs& in, Array* out) {
  const Keeps keeps = op.traits.zero_gradient ? Keeps::nothing : op.traits.keeps;
  auto node = make_ref<TapeNode>();
  node->op = Op::share(&op);
  node->training = mode().training;
  for (const Array& x : in) {
    auto& input = node->inputs.emplace_back(x, keeps != Keeps::nothing && keeps != Keeps::outputs);
    input.node = Ref<TapeNode>::share(tape_node(x));
    input.output = x.origin.output;
  }
  for (int i = 0; i < op.num_outputs; ++i) {
    const bool is_kept = keeps == Keeps::inputs_and_later_outputs ? i > 0 : keeps >= Keeps::outputs;
    node->outputs.emplace_back(out[i], is_kept);
    out[i].origin = {node, i};
  }
}

}  // namespace mxl
