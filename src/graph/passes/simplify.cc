#include <algorithm>
#include <numeric>

#include "core/invoke.h"
#include "graph/passes/passes.h"

namespace mxl {
namespace {

template <class Drops>
void drop_steps(Graph& graph, Drops drops) {
  std::vector<Step> kept;
  for (Step& step : graph.steps) {
    if (!drops(step)) kept.push_back(std::move(step));
  }
  graph.steps = std::move(kept);
}

}  // namespace

void drop_identities(Graph& graph, bool training) {
  std::vector<ValueId> source(graph.types.size());
  std::iota(source.begin(), source.end(), 0);
  const std::vector<int> uses = graph.count_uses();
  const std::vector<bool> is_written = graph.find_written();
  drop_steps(graph, [&](Step& step) {
    for (ValueId& id : step.inputs) id = source[id];
    const Operator& op = *step.op;
    const bool is_idle_dropout = op.name == "Dropout" && !training &&
                                 uses[step.outputs.back()] == 0 &&
                                 attribute<std::string>(op, "mode") != "always";
    if (op.name != "_copy" && !is_idle_dropout) return false;
    if (is_written[step.inputs[0]] || is_written[step.outputs[0]]) return false;
    source[step.outputs[0]] = step.inputs[0];
    return true;
  });
  for (ValueId& id : graph.outputs) id = source[id];
}

void fold_constants(Graph& graph) {
  constexpr int64_t kMostElements = 1 << 20;  // every cached plan holds on to its constants
  const std::vector<bool> is_written = graph.find_written();
  drop_steps(graph, [&](const Step& step) {
    if (step.has_effects() || step.op->traits.dynamic || !graph.is_typed(step)) return false;
    Inputs in;
    for (ValueId id : step.inputs) {
      if (!graph.constants.count(id)) return false;
      in.push_back(graph.constants[id]);
    }
    Arrays out;
    for (ValueId id : step.outputs) {
      if (is_written[id] || graph.types[id].shape.elements() > kMostElements) return false;
      out.emplace_back(graph.types[id]);
    }
    execute(*step.op, in, out);
    for (int i = 0; i < out.size(); ++i) graph.constants[step.outputs[i]] = out[i];
    return true;
  });
}

void drop_unused(Graph& graph) {
  std::vector<int> uses = graph.count_uses();
  std::reverse(graph.steps.begin(), graph.steps.end());
  drop_steps(graph, [&](const Step& step) {
    const auto is_used = [&](ValueId id) { return uses[id] > 0; };
    if (step.has_effects() || std::any_of(step.outputs.begin(), step.outputs.end(), is_used))
      return false;
    for (ValueId id : step.inputs) --uses[id];
    return true;
  });
  std::reverse(graph.steps.begin(), graph.steps.end());
  for (auto at = graph.constants.begin(); at != graph.constants.end();) {
    at = uses[at->first] > 0 ? std::next(at) : graph.constants.erase(at);
  }
}

}  // namespace mxl
