#include "graph/passes/last_axis_prelu.h"
#include "graph/passes/passes.h"
#include "ops/nn/batch_norm.h"

namespace mxl {
namespace {

class FusionPass {
 public:
  FusionPass(Graph& graph, bool training, bool recording)
      : graph_(graph),
        training_(training),
        recording_(recording),
        uses_(graph.count_uses()),
        is_written_(graph.find_written()),
        maker_(graph.types.size(), kNone) {}

  // A step that absorbs a later one takes its place, where everything that both need exists.
  void run() {
    std::vector<Step>& steps = graph_.steps;
    for (Step& step : std::exchange(steps, {})) {
      for (int i = 0; i < std::min(2, step.inputs.size()); ++i) {
        const int host = maker_[step.inputs[i]];
        if (host == kNone || uses_[step.inputs[i]] != 1 || !graph_.is_typed(step)) continue;
        if (std::optional<Step> fused = fuse(Step(steps[host]), step, i)) {
          steps[host].op = {};
          step = std::move(*fused);
          break;
        }
      }
      if (can_host(step)) maker_[step.outputs[0]] = steps.size();
      steps.push_back(std::move(step));
    }
    steps.erase(std::remove_if(steps.begin(), steps.end(), [](const Step& s) { return !s.op; }),
                steps.end());
  }

 private:
  static constexpr int kNone = -1;

  bool can_host(const Step& step) const {
    if (!dynamic_cast<const Fusable*>(step.op.get()) || !graph_.is_typed(step)) return false;
    if (step.op->num_visible > 1 || graph_.types[step.outputs[0]].dtype > DType::float64)
      return false;
    // It must be free to run later: nothing else may touch a state that it uses.
    return std::none_of(step.inputs.begin(), step.inputs.end(), [&](ValueId id) {
      return static_cast<size_t>(id) < uses_.size() && is_written_[id] && uses_[id] > 1;
    });
  }

  // `next` takes the host's result as its input `position`.
  std::optional<Step> fuse(Step host, const Step& next, int position) {
    const Op original = host.op;
    const auto& fusable = dynamic_cast<const Fusable&>(*original);
    const Type result = graph_.types[host.outputs[0]];
    Fusion fusion = fusable.fusion();
    if (fusion.clamps() || !(graph_.types[next.outputs[0]] == result)) return {};
    const Operator& op = *next.op;
    const std::string activation = op.name == "Activation" || op.name == "LeakyReLU"
                                       ? attribute<std::string>(op, "act_type")
                                       : "";
    const Shape channels{result.shape.back()};
    std::optional<Step> preparation;

    if (op.name == "elemwise_add" || op.name == "broadcast_add") {
      const ValueId other = next.inputs[1 - position];
      if (fusion.addend || fusion.slope || !(graph_.types[other] == result)) return {};
      fusion.addend = true;
      host.inputs.push_back(other);
    } else if (position != 0) {
      return {};
    } else if (op.name == "relu" || activation == "relu") {
      fusion.low = 0;
    } else if (recording_) {
      return {};  // the rest have no gradient
    } else if (op.name == "clip") {
      fusion.low = attribute<double>(op, "a_min");
      fusion.high = attribute<double>(op, "a_max");
      if (!(fusion.low <= fusion.high)) return {};
    } else if (fusion.slope) {
      return {};
    } else if (activation == "leaky") {
      fusion.slope = true;
      host.inputs.push_back(graph_.add_value({channels, result.dtype}));
      graph_.constants[host.inputs.back()] =
          Array::full(channels, result.dtype, attribute<double>(op, "slope"));
    } else if (dynamic_cast<const LastAxisPrelu*>(&op) &&
               graph_.types[next.inputs[1]].shape == channels) {
      fusion.slope = true;
      host.inputs.push_back(next.inputs[1]);
    } else if (Op fold = batch_norm_folding(op, result.shape.rank(), training_, fusion.bias)) {
      if (fusion.scale || fusion.addend) return {};
      preparation = fold_batch_norm(std::move(fold), next, fusion, host);
    } else {
      return {};
    }

    if (!(host.op = fusable.fused(fusion))) return {};
    if (preparation) graph_.steps.push_back(std::move(*preparation));
    host.outputs[0] = next.outputs[0];
    return host;
  }

  // The step that turns BatchNorm's vectors, and the host's bias, into a scale and a bias.
  Step fold_batch_norm(Op fold, const Step& norm, Fusion& fusion, Step& host) {
    Step step{std::move(fold), {}, {}, norm.name};
    step.inputs.append(Span(norm.inputs.data() + 1, 4));
    if (fusion.bias) {
      step.inputs.push_back(host.inputs.back());
      host.inputs.pop_back();
    }
    for (int i = 0; i < 2; ++i)
      step.outputs.push_back(graph_.add_value(Type(graph_.types[norm.inputs[1]])));
    host.inputs.append(step.outputs);
    fusion.scale = fusion.bias = true;
    return step;
  }

  Graph& graph_;
  const bool training_, recording_;
  const std::vector<int> uses_;
  const std::vector<bool> is_written_;
  std::vector<int> maker_;  // for each value, the step that makes it, if that can absorb others
};

}  // namespace

void fuse_epilogues(Graph& graph, bool training, bool recording) {
  FusionPass(graph, training, recording).run();
}

}  // namespace mxl
