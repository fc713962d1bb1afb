#include "autograd/driver.h"

#include <optional>
#include <unordered_map>

#include "core/observer.h"
#include "core/tape.h"
#include "core/turn.h"
#include "ops/elementwise.h"

namespace mxl {
namespace {

// Stands on the tape for a gradient that a kernel wrote, so that it is not taken for a constant.
struct KernelGradient : Operator {
  void configure(Setup&) override {}
  void gradient(Backward&) const override {
    fail(MXL_UNSUPPORTED, "the operator has no second derivative");
  }
};

bool same_but_for_ones(Shape a, Shape b) {
  return std::equal(a.begin(), std::remove(a.begin(), a.end(), 1), b.begin(),
                    std::remove(b.begin(), b.end(), 1));
}

void add_into(Array& total, const Array& term) {
  constexpr int add = formula::position<formula::Add>(formula::BinaryFormulas{});
  invoke_into(binary_operator(add), {total, term}, {&total});
}

void accumulate(Array& total, Array gradient) {
  if (!total) {
    total = std::move(gradient);
  } else if (!mode().recording && total.storage().is_reusable()) {
    add_into(total, gradient);
  } else {
    total = total + gradient;
  }
}

class Pass {
 public:
  struct Visit {
    Ref<TapeNode> node;
    SmallVector<Array, 1> gradients;  // of the node's outputs
    SmallVector<Visit*, 2> sources;   // of its inputs; null where nothing flows back
    bool is_target = false;           // its gradients are asked for
    bool leads_to_target = false;
  };

  explicit Pass(const Heads& heads)
      : heads_(heads),
        recording_(mode().recording, heads.create_graph),
        training_(mode().training, heads.train_mode) {
    for (const Array& head : heads.values) {
      if (!tape_node(head)) {
        fail(MXL_ERROR, "backward needs an array that was computed from variables under ",
             "autograd.record(); to differentiate it twice, pass retain_graph=True the first time");
      }
      reach(tape_node(head));
    }
    for (size_t i = 0; i < order_.size(); ++i) reach_inputs(*order_[i]);
    std::sort(order_.begin(), order_.end(),
              [](const Visit* a, const Visit* b) { return a->node->serial < b->node->serial; });
  }

  const std::vector<Visit*>& visits() const { return order_; }
  Visit* find(const TapeNode* node) {
    const auto found = visits_.find(node);
    return found == visits_.end() ? nullptr : &found->second;
  }

  void run() {
    for (Visit* visit : order_) prune(*visit);
    for (size_t i = 0; i < heads_.values.size(); ++i) seed(heads_.values[i], heads_.gradients[i]);
    for (auto visit = order_.rbegin(); visit != order_.rend(); ++visit) {
      TapeNode& node = *(*visit)->node;
      if (node.is_variable()) continue;
      try {
        if ((*visit)->leads_to_target) propagate(**visit);
      } catch (Error& error) {
        error.add_context(node.op->name);
        throw;
      }
      if (!heads_.retain_graph) node.spend();
    }
  }

 private:
  static void check_unspent(const TapeNode& node) {
    if (!node.is_spent) return;
    fail(MXL_ERROR, "part of this computation has been differentiated and freed already; pass ",
         "retain_graph=True to the earlier backward");
  }

  Visit& reach(TapeNode* node) {
    Visit& visit = visits_[node];
    if (!visit.node) {
      check_unspent(*node);
      visit.node = Ref<TapeNode>::share(node);
      for (int i = 0; i < node->outputs.size(); ++i) visit.gradients.emplace_back();
      order_.push_back(&visit);
    }
    return visit;
  }

  void reach_inputs(Visit& visit) {
    for (const TapeNode::Input& input : visit.node->inputs) {
      visit.sources.push_back(input.node ? &reach(input.node.get()) : nullptr);
    }
  }

  static void prune(Visit& visit) {
    const Operator* op = visit.node->op.get();
    for (int i = 0; i < visit.sources.size(); ++i) {
      Visit*& source = visit.sources[i];
      const bool flows = !op->traits.zero_gradient && op->roles[i] == Role::data;
      if (source && !(flows && (source->is_target || source->leads_to_target))) source = nullptr;
      visit.leads_to_target |= source != nullptr;
    }
  }

  void seed(const Array& head, const Array& gradient) {
    Array& total = find(tape_node(head))->gradients[head.origin.output];
    if (!gradient)
      return accumulate(total, Array::full(head.shape(), head.dtype(), 1, head.device()));
    require(same_but_for_ones(gradient.shape(), head.shape()), "the gradient of a head of shape ",
            head.shape(), " cannot have the shape ", gradient.shape());
    // It may be passed on unchanged, so it must not be one of the arrays that will be written.
    const Array given =
        !heads_.create_graph && may_be_written(gradient) ? gradient.clone() : gradient;
    accumulate(total, reshape(cast(given, head.dtype()), head.shape()));
  }

  bool may_be_written(const Array& x) const {
    constexpr size_t kMostSearches = 16;  // beyond these, copies keep the time linear
    if (heads_.values.size() > kMostSearches) return true;
    return std::any_of(order_.begin(), order_.end(), [&](const Visit* visit) {
      return visit->node->grad && visit->node->grad->overlaps(x);
    });
  }

  // The operator's view of its saved values and heads, in the dtypes that it computes in.
  void prepare(Visit& visit, Backward& b) const {
    const TapeNode& node = *visit.node;
    const auto widen = [&](Array& x) {
      const DType dtype = working_dtype(node.op->traits.computes, x.dtype());
      if (dtype != x.dtype()) x = x ? cast(x, dtype) : Array({x.shape(), dtype});
    };
    for (int i = 0; i < node.inputs.size(); ++i) {
      const TapeNode::Input& saved = node.inputs[i];
      Backward::Input& input = b.inputs.emplace_back();
      input.value = saved.restore();
      input.is_wanted = visit.sources[i];
      if (b.recorded) input.value.origin = {saved.node, saved.output};
      if (node.op->roles[i] != Role::index) widen(input.value);
    }
    for (int i = 0; i < node.outputs.size(); ++i) {
      Backward::Output& output = b.outputs.emplace_back();
      output.value = node.outputs[i].restore();
      if (b.recorded) output.value.origin = {visit.node, i};
      output.head = visit.is_target ? visit.gradients[i] : std::move(visit.gradients[i]);
      widen(output.value);
      if (output.head) widen(output.head);
    }
  }

  // Without elements on either side all gradients are zero, however long the other axes are.
  static bool has_work(const Visit& visit) {
    const TapeNode& node = *visit.node;
    check_unspent(node);  // another thread may have done it
    bool has_head = node.op->traits.ignores_head, has_source = false;
    for (const Array& head : visit.gradients) has_head |= head && head.size() > 0;
    for (int i = 0; i < node.inputs.size() && !has_source; ++i) {
      has_source = visit.sources[i] && node.inputs[i].type.shape.elements() > 0;
    }
    return has_head && has_source;
  }

  static int64_t count_elements(const TapeNode& node) {
    int64_t elements = node.is_spent ? 0 : node.outputs[0].type.shape.elements();
    for (const Saved& input : node.inputs) elements += input.type.shape.elements();
    return elements;
  }

  // Any write that it waits for leaves the node a copy, so restore the values only afterwards.
  static Turn turn_to_read(const TapeNode& node) {
    Arrays kept;
    for (const Saved& x : node.inputs) {
      if (x.values) kept.push_back(x.restore());
    }
    for (const Saved& y : node.outputs) {
      if (y.values) kept.push_back(y.restore());
    }
    return Turn(kept, kOnlyReads);
  }

  void propagate(Visit& visit) {
    const int64_t elements = count_elements(*visit.node);
    if (!Turn::is_needed(elements)) return differentiate(visit, elements);
    const Turn turn = turn_to_read(*visit.node);
    differentiate(visit, elements);
  }

  void differentiate(Visit& visit, int64_t elements) {
    const TapeNode& node = *visit.node;
    if (!has_work(visit)) return;

    Backward b;
    b.training = node.training;
    b.recorded = heads_.create_graph;
    prepare(visit, b);
    b.device = node.inputs[0].device;
    SmallVector<std::pair<DType, int>, 4> destinations;  // the dtype, and the source's output
    for (const TapeNode::Input& input : node.inputs) {
      destinations.push_back({input.type.dtype, input.output});
    }

    const Observed observed(*node.op, b);
    Unlocked unlocked(elements >= kLongWork && !b.recorded);
    node.op->gradient(b);
    if (b.recorded) mark_kernel_gradients(visit, b);
    b.outputs.clear();  // a head that was passed on can then be added to in place
    for (int i = 0; i < b.num_inputs(); ++i) {
      Array& gradient = b.inputs[i].gradient;
      if (!gradient || !visit.sources[i]) continue;
      const auto [dtype, output] = destinations[i];
      if (gradient.shape() != b.in(i).shape()) gradient = sum_to(gradient, b.in(i).shape());
      if (gradient.dtype() != dtype) gradient = cast(gradient, dtype);
      accumulate(visit.sources[i]->gradients[output], std::move(gradient));
    }
  }

  // Such a gradient depends on the heads, and on whatever the node's outputs depend on.
  static void mark_kernel_gradients(const Visit& visit, Backward& b) {
    for (Backward::Input& input : b.inputs) {
      if (!input.from_kernel) continue;
      Arrays sources;
      sources.push_back(input.gradient);
      sources[0].origin = {visit.node, 0};
      for (const Backward::Output& output : b.outputs) {
        if (output.head) sources.push_back(output.head);
      }
      auto op = make_ref<KernelGradient>();
      op->name = visit.node->op->name;
      op->roles.resize(sources.size(), Role::data);
      op->traits.keeps = Keeps::nothing;
      op->num_outputs = 1;
      record(*op, sources, &input.gradient);
    }
  }

  const Heads& heads_;
  ModeScope recording_, training_;
  std::unordered_map<const TapeNode*, Visit> visits_;
  std::vector<Visit*> order_;  // each after the nodes that it depends on
};

}  // namespace

void backward(const Heads& heads) {
  const Observed observed("backward");
  Pass pass(heads);
  for (Pass::Visit* visit : pass.visits()) visit->is_target = visit->node->request != MXL_GRAD_NULL;
  pass.run();

  // Nothing is written until all is computed, so an error leaves the gradients as they were.
  ModeScope pause(mode().recording, false);
  for (Pass::Visit* visit : pass.visits()) {
    if (!visit->is_target) continue;
    Array grad = *visit->node->grad;
    Array gradient = std::move(visit->gradients[0]);
    if (visit->node->request == MXL_GRAD_WRITE) {
      std::optional<Turn> turn;
      if (Turn::is_needed(0)) turn.emplace(Inputs{grad}, [](int) { return true; });
      gradient ? grad.take(std::move(gradient)) : grad.fill(0);
    } else if (gradient) {
      add_into(grad, cast(gradient, grad.dtype()));
    }
    visit->node->has_fresh_grad = true;
  }
}

std::vector<Array> gradients(const Heads& heads, const Inputs& variables) {
  const Observed observed("grad");
  Pass pass(heads);
  std::vector<Pass::Visit*> targets;
  for (const Array& variable : variables) {
    Pass::Visit* visit = pass.find(tape_node(variable));
    if (!visit) {
      fail(MXL_ERROR, "the heads were not computed from variable ", targets.size(),
           " while it was tracked; call attach_grad() before autograd.record()");
    }
    visit->is_target = true;
    targets.push_back(visit);
  }
  Arrays asked;  // other threads may change the caller's handles meanwhile
  asked.append(variables);
  pass.run();

  std::vector<Array> results;
  for (int i = 0; i < asked.size(); ++i) {
    const Array& gradient = targets[i]->gradients[asked[i].origin.output];
    Array result = asked[i].empty_like();
    gradient ? result.assign(gradient) : result.fill(0);
    if (heads.create_graph) {
      // A gradient that is constant can be differentiated too, and gives zeros.
      result.origin = tape_node(gradient) ? gradient.origin : call("BlockGrad", {asked[i]}).origin;
    }
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace mxl
