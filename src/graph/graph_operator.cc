#include "graph/graph_operator.h"

#include <algorithm>
#include <unordered_set>

#include "core/inference.h"
#include "core/invoke.h"
#include "core/mode.h"
#include "core/tape.h"
#include "core/turn.h"
#include "graph/passes/passes.h"
#include "graph/plan.h"
#include "platform/lock.h"

namespace mxl {
namespace {

bool has_states_inside(const Node& node) {
  for (const Symbol& body : node.subgraphs) {
    if (!body.names(MXL_AUXILIARY).empty()) return true;
    for (const Node* inner : body.nodes()) {
      if (has_states_inside(*inner)) return true;
    }
  }
  return false;
}

class GraphOperator : public Operator {
 public:
  explicit GraphOperator(const Symbol& symbol) : graph_(symbol) {
    remember_joined_weights(graph_);
    find_states(symbol.nodes());
  }

  void configure(Setup& s) override {
    for (const std::string& input : graph_.input_names) s.input(input);
    s.outputs(graph_.outputs.size());
    s.traits.computes = Computes::any;
    s.traits.composite = s.traits.dynamic = s.traits.impure = s.traits.partial_shapes = true;
  }

  void infer_dtypes(DTypes&) const override {}

  void infer_shapes(Shapes& s) const override {
    Graph graph = graph_;
    std::vector<Type> given;
    for (const Type* type : s.inputs) given.push_back(*type);
    graph.set_input_types(given);
    graph.infer_types();
    DTypes d{s};
    for (int i = 0; i < s.num_inputs(); ++i) {
      s.input(i, graph.types[graph.inputs[i]].shape);
      d.input(i, graph.types[graph.inputs[i]].dtype);
    }
    for (int i = 0; i < s.num_outputs(); ++i) {
      s.output(i, graph.types[graph.outputs[i]].shape);
      d.output(i, graph.types[graph.outputs[i]].dtype);
    }
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const bool may_write = !states_.empty() && (mode().training || writes_in_prediction_);
    if (!may_write) return plan_for(in)->run(in, out);
    // Dispatch takes all the inputs for read-only, which lets predictions run side by side.
    Turn::step_aside([&] {
      const Turn turn(in,
                      [&](int i) { return std::binary_search(states_.begin(), states_.end(), i); });
      run_or_undo(in, out);
    });
  }

 private:
  static constexpr size_t kMostPlans = 64;

  // An error must change nothing, though some steps may have moved their states by then. Results
  // that differ from the types in `out` count too, since the caller is about to refuse them.
  void run_or_undo(const Inputs& in, Arrays& out) const {
    std::vector<std::pair<Array, Saved>> states;  // as on the tape, copied only if written
    {
      ModeScope frozen(mode().reads_live, false);
      states.reserve(states_.size());
      for (int i : states_) states.emplace_back(in[i].detached(), Saved(in[i], true));
    }
    const auto undo = [&] {
      for (const auto& [state, before] : states) state.assign(before.restore());
    };
    const Arrays wanted = out;
    try {
      plan_for(in)->run(in, out);
    } catch (const std::exception&) {
      undo();
      throw;
    }
    for (int i = 0; i < out.size(); ++i) {
      if (wanted[i].type().is_known() && !(wanted[i].type() == out[i].type())) return undo();
    }
  }

  void find_states(const std::vector<Node*>& nodes) {
    std::unordered_set<const Node*> written;
    for (const Node* node : nodes) {
      const bool may_write_any = has_states_inside(*node);
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (!may_write_any && node->op->roles[i] != Role::state) continue;
        written.insert(node->inputs[i].node.get());
        writes_in_prediction_ |= node->op->name.find("BatchNorm") == std::string_view::npos;
      }
    }
    int position = 0;
    for (const Node* node : nodes) {
      if (!node->op && written.count(node)) states_.push_back(position);
      position += !node->op;
    }
  }

  std::shared_ptr<const Plan> plan_for(const Inputs& in) const {
    const bool training = mode().training, recording = is_recorded(in);
    {
      Lock lock;
      const auto found = std::find_if(plans_.begin(), plans_.end(), [&](const auto& plan) {
        return plan->suits(in, training, recording);
      });
      if (found != plans_.end()) {
        std::rotate(plans_.begin(), found, found + 1);
        return plans_.front();
      }
    }
    PlanKey key{{}, training, recording};
    for (const Array& x : in) key.input_types.push_back(x.type());
    const auto plan = std::make_shared<const Plan>(graph_, std::move(key));
    std::shared_ptr<const Plan> evicted;  // freed after the lock is
    Lock lock;
    plans_.insert(plans_.begin(), plan);
    if (plans_.size() > kMostPlans) {
      evicted = std::move(plans_.back());
      plans_.pop_back();
    }
    return plan;
  }

  Graph graph_;
  std::vector<int> states_;  // the inputs that may be written
  bool writes_in_prediction_ = false;
  mutable std::vector<std::shared_ptr<const Plan>> plans_;  // the most recently used first
};

}  // namespace

Op graph_operator(const Symbol& symbol) { return make_op<GraphOperator>("CachedOp", symbol); }

}  // namespace mxl
