#include "graph/graph.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "core/inference.h"

namespace mxl {
namespace {

// The steps that inference has to look at, given out in sweeps that go forward and backward in
// turn. One sweep carries news along a whole chain, so a step with many inputs is seen few times.
class Agenda {
 public:
  explicit Agenda(int steps) : is_listed_(steps) {
    for (int i = 0; i < steps; ++i) add(i);
  }

  void add(int step) {
    if (is_listed_[step]) return;
    is_listed_[step] = true;
    step > current_ ? later_.push(step) : earlier_.push(step);
  }
  bool empty() const { return later_.empty() && earlier_.empty(); }

  int take() {
    is_forward_ = is_forward_ ? !later_.empty() : earlier_.empty();
    current_ = is_forward_ ? later_.top() : earlier_.top();
    is_forward_ ? later_.pop() : earlier_.pop();
    is_listed_[current_] = false;
    return current_;
  }

 private:
  std::priority_queue<int, std::vector<int>, std::greater<>> later_;
  std::priority_queue<int> earlier_;
  std::vector<bool> is_listed_;
  int current_ = -1;
  bool is_forward_ = true;
};

}  // namespace

bool Step::has_effects() const {
  return op->traits.impure || std::count(op->roles.begin(), op->roles.end(), Role::state);
}

void Step::locate(Error& error) const {
  error.add_context(op->name);
  if (error.status != MXL_CALLBACK_ERROR) error.message += join(" (in the node '", name, "')");
}

Graph::Graph(const Symbol& symbol) {
  std::unordered_map<const Node*, ValueId> first_output;
  const auto value = [&](const Edge& edge) { return first_output[edge.node.get()] + edge.output; };
  for (const Node* node : symbol.nodes()) {
    first_output[node] = types.size();
    if (!node->op) {
      inputs.push_back(add_value(node->declared));
      input_names.push_back(node->name);
      continue;
    }
    Step& step = steps.emplace_back(Step{node->op, {}, {}, node->name});
    for (const Edge& input : node->inputs) step.inputs.push_back(value(input));
    for (int i = 0; i < node->op->num_outputs; ++i) step.outputs.push_back(add_value({}));
  }
  for (const Edge& output : symbol.outputs) outputs.push_back(value(output));
}

ValueId Graph::add_value(const Type& type) {
  types.push_back(type);
  return types.size() - 1;
}

bool Graph::is_typed(const Step& step) const {
  const auto is_known = [&](ValueId id) { return types[id].is_known(); };
  return std::all_of(step.inputs.begin(), step.inputs.end(), is_known) &&
         std::all_of(step.outputs.begin(), step.outputs.end(), is_known);
}

std::vector<int> Graph::count_uses() const {
  std::vector<int> uses(types.size());
  for (ValueId id : outputs) ++uses[id];
  for (const Step& step : steps) {
    for (ValueId id : step.inputs) ++uses[id];
  }
  return uses;
}

std::vector<bool> Graph::find_written() const {
  std::vector<bool> is_written(types.size());
  for (const Step& step : steps) {
    for (int i = 0; i < step.inputs.size(); ++i) {
      if (step.op->roles[i] == Role::state) is_written[step.inputs[i]] = true;
    }
  }
  return is_written;
}

void Graph::set_input_types(Span<Type> given) {
  for (int i = 0; i < given.size(); ++i) {
    Type& type = types[inputs[i]];
    if (given[i].shape.has_rank()) type.shape = given[i].shape;
    if (given[i].dtype != DType::unknown) type.dtype = given[i].dtype;
  }
}

void Graph::infer_types() {
  // A step is looked at again whenever another learns something about one of its values.
  std::vector<SmallVector<int, 4>> neighbours(types.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    for (ValueId id : steps[i].inputs) neighbours[id].push_back(i);
    for (ValueId id : steps[i].outputs) neighbours[id].push_back(i);
  }
  for (Agenda agenda(steps.size()); !agenda.empty();) {
    const Step& step = steps[agenda.take()];
    SmallVector<ValueId, 8> ids;
    ids.append(step.inputs);
    ids.append(step.outputs);
    SmallVector<Type, 8> before;
    SmallVector<Type*, 8> current;
    for (ValueId id : ids) {
      before.push_back(types[id]);
      current.push_back(&types[id]);
    }
    try {
      const int count = step.inputs.size();
      infer(
          {*step.op, {current.data(), count}, {current.data() + count, step.outputs.size()}, true});
      for (ValueId id : ids) {
        Shape known = types[id].shape;
        for (int64_t& extent : known) extent = extent == kUnknown ? 1 : extent;
        known.checked_elements();
      }
    } catch (Error& error) {
      step.locate(error);
      throw;
    }
    for (int i = 0; i < ids.size(); ++i) {
      if (before[i] == types[ids[i]]) continue;
      for (int neighbour : neighbours[ids[i]]) agenda.add(neighbour);
    }
  }
}

}  // namespace mxl
