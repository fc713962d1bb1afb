#include <unordered_map>

#include "graph/passes/passes.h"
#include "ops/ops.h"

namespace mxl {
namespace {

constexpr int kMostLinks = 12;

// Several elementwise operators, run on one piece of their arrays after another, so that the values
// between them never leave the first-level cache.
struct Chain : Operator {
  // Operands count the chain's inputs first, and then the result of each link.
  struct Link {
    Op op;
    int a, b;
    int output;  // negative if only later links need the result
  };

  std::vector<Link> links;
  int operands = 0, results = 0;
  std::string joined_names;

  void configure(Setup& s) override {
    name = joined_names;
    for (int i = 0; i < operands; ++i) s.input("data");
    s.outputs(results);
    s.traits.in_place = results == 1;  // and then it is written last
  }

  void run(const Inputs& in, const Arrays& out) const override {
    constexpr int64_t kPiece = 1024;
    float* targets[kMostLinks];
    for (int i = 0; i < results; ++i) targets[i] = out[i].mutable_data<float>();
    parallel_for(out[0].size(), 1 + 0.5 * links.size(), [&](int64_t begin, int64_t end) {
      alignas(64) float between[kMostLinks][kPiece];
      const float* values[3 * kMostLinks];
      for (int64_t first = begin; first < end; first += kPiece) {
        for (int i = 0; i < operands; ++i) values[i] = in[i].data<float>() + first;
        for (size_t i = 0; i < links.size(); ++i) {
          const Link& link = links[i];
          float* result = link.output < 0 ? between[i] : targets[link.output] + first;
          link.op->run_flat(values[link.a], values[link.b], result, std::min(kPiece, end - first));
          values[operands + i] = result;
        }
      }
    });
  }
};

bool can_link(const Graph& graph, const Step& step, const Type& type) {
  const auto has_type = [&](ValueId id) { return graph.types[id] == type; };
  return type.dtype == DType::float32 && type.is_known() && has_type(step.outputs[0]) &&
         std::all_of(step.inputs.begin(), step.inputs.end(), has_type);
}

Step join_steps(Span<Step> steps, const std::vector<int>& uses) {
  Step joined{{}, {}, {}, steps[steps.size() - 1].name};
  std::unordered_map<ValueId, int> inner_uses, positions;
  for (const Step& step : steps) {
    for (ValueId id : step.inputs) {
      if (inner_uses.count(id)) {
        ++inner_uses[id];
      } else if (positions.emplace(id, joined.inputs.size()).second) {
        joined.inputs.push_back(id);
      }
    }
    inner_uses[step.outputs[0]] = 0;
  }
  Chain chain;
  chain.operands = joined.inputs.size();
  for (const Step& step : steps) {
    const ValueId id = step.outputs[0];
    const bool escapes = uses[id] > inner_uses[id];
    if (escapes) joined.outputs.push_back(id);
    positions[id] = chain.operands + chain.links.size();
    chain.joined_names += join(chain.links.empty() ? "" : "+", step.op->name);
    chain.links.push_back({step.op, positions[step.inputs[0]], positions[step.inputs.back()],
                           escapes ? chain.results++ : -1});
  }
  joined.op = make_op<Chain>("", chain);
  return joined;
}

}  // namespace

// Only neighbours are joined, so nothing changes its order.
void chain_elementwise(Graph& graph) {
  const std::vector<int> uses = graph.count_uses();
  std::vector<Step> steps = std::exchange(graph.steps, {});
  for (size_t first = 0, count; first < steps.size(); first += std::max<size_t>(count, 1)) {
    for (count = 0; count < kMostLinks && first + count < steps.size(); ++count) {
      const Step& step = steps[first + count];
      if (!step.op->traits.flat || !can_link(graph, step, graph.types[steps[first].outputs[0]]))
        break;
    }
    graph.steps.push_back(count > 1 ? join_steps(Span<Step>(&steps[first], count), uses)
                                    : std::move(steps[first]));
  }
}

}  // namespace mxl
