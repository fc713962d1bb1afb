#include "graph/graph_operator.h"

#include <algorithm>

#include "core/inference.h"
#include "core/invoke.h"
#include "core/mode.h"
#include "graph/passes/passes.h"
#include "graph/plan.h"
#include "platform/lock.h"

namespace mxl {
namespace {

class GraphOperator : public Operator {
 public:
  explicit GraphOperator(const Symbol& symbol) : graph_(symbol) { remember_joined_weights(graph_); }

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

  void compute(const Inputs& in, Arrays& out) const override { plan_for(in)->run(in, out); }

 private:
  static constexpr size_t kMostPlans = 64;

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
  mutable std::vector<std::shared_ptr<const Plan>> plans_;  // the most recently used first
};

}  // namespace

Op graph_operator(const Symbol& symbol) { return make_op<GraphOperator>("CachedOp", symbol); }

}  // namespace mxl
