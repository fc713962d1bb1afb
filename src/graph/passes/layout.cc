#include <unordered_map>
#include <unordered_set>

#include "graph/passes/last_axis_prelu.h"
#include "graph/passes/passes.h"
#include "ops/nn/fusion.h"

namespace mxl {
namespace {

// Operators for which one axis is special, and the attribute that names it.
const char* axis_attribute(std::string_view name) {
  if (name == "Concat") return "dim";
  return name == "SliceChannel" || name == "slice_axis" || name == "softmax" ? "axis" : nullptr;
}

class LayoutPass {
 public:
  explicit LayoutPass(Graph& graph) : graph_(graph) {}

  void run() {
    const std::vector<bool> is_written = graph_.find_written();
    for (Step& step : std::exchange(graph_.steps, {})) {
      Move move = graph_.is_typed(step) && !step.inputs.empty() ? plan_move(step) : Move{};
      // A transposed copy of a state would go stale.
      for (int i = 0; i < move.inputs; ++i) move.op = is_written[step.inputs[i]] ? Op() : move.op;
      move.op ? add_moved(std::move(step), move) : graph_.steps.push_back(std::move(step));
    }
  }

 private:
  // An operator for channels-last data, and how many of the inputs and outputs are images.
  struct Move {
    Op op;
    int inputs = 0, outputs = 0;
  };

  const Shape& shape(ValueId id) const { return graph_.types[id].shape; }

  Move plan_move(const Step& step) const {
    const Operator& op = *step.op;
    const Shape& data = shape(step.inputs[0]);
    const bool follows = made_last_.count(step.inputs[0]);
    if (const auto* movable = dynamic_cast<const ChannelsLast*>(&op)) {
      if (!follows && !movable->prefers_channels_last()) return {};
      return {movable->with_channels_last(data), 1, 1};
    }
    if (op.name == "LeakyReLU" && step.inputs.size() == 2 && shape(step.inputs[1]).rank() == 1) {
      return {follows ? make_op<LastAxisPrelu>(op.name, step.op) : Op(), 1, 1};
    }

    const int rank = shape(step.outputs[0]).rank();
    bool any_follows = false;
    for (ValueId id : step.inputs) {
      any_follows |= made_last_.count(id);
      if (shape(id).rank() != rank) return {};
    }
    if (!any_follows) return {};
    Move move{op.traits.elementwise && !op.traits.impure ? step.op : Op(), step.inputs.size(),
              step.outputs.size()};
    if (const char* key = axis_attribute(op.name)) {
      const int axis = checked_axis(attribute<int64_t>(op, key), rank);
      move.op = with_attribute(op, {key, channels_first_axes(rank)[axis]});
    }
    return move;
  }

  // Results are transposed back at once; drop_unused removes that wherever it was not needed.
  void add_moved(Step step, const Move& move) {
    step.op = move.op;
    for (int i = 0; i < move.inputs; ++i) {
      const ValueId id = step.inputs[i];
      if (!twins_.count(id)) add_transpose(id, add_twin(id), channels_last_axes, step.name);
      step.inputs[i] = twins_[id];
    }
    const Step original = step;
    for (int i = 0; i < move.outputs; ++i) step.outputs[i] = add_twin(step.outputs[i]);
    graph_.steps.push_back(std::move(step));
    for (int i = 0; i < move.outputs; ++i) {
      const ValueId id = original.outputs[i];
      made_last_.insert(id);
      add_transpose(twins_[id], id, channels_first_axes, original.name);
    }
  }

  ValueId add_twin(ValueId id) {
    const Shape first = shape(id),
                last = first.without(1).with_inserted(first.rank() - 1, first[1]);
    return twins_[id] = graph_.add_value({last, graph_.types[id].dtype});
  }

  void add_transpose(ValueId from, ValueId to, Ints (*axes)(int), const std::string& name) {
    graph_.steps.push_back(
        {create_op("transpose", 1, {{"axes", axes(shape(from).rank())}}), {from}, {to}, name});
  }

  Graph& graph_;
  std::unordered_map<ValueId, ValueId> twins_;  // the channels-last form of a value
  std::unordered_set<ValueId> made_last_;       // values whose twin came first
};

}  // namespace

void choose_layouts(Graph& graph) { LayoutPass(graph).run(); }

}  // namespace mxl
