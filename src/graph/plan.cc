#include "graph/plan.h"

#include <algorithm>

#include "core/invoke.h"
#include "core/mode.h"
#include "core/observer.h"
#include "core/turn.h"
#include "graph/passes/passes.h"

namespace mxl {

Plan::Plan(Graph graph, PlanKey key) : graph_(std::move(graph)), key_(std::move(key)) {
  graph_.set_input_types(key_.input_types);
  graph_.infer_types();
  drop_identities(graph_, key_.training);
  choose_layouts(graph_);
  fold_constants(graph_);
  drop_unused(graph_);
  fuse_epilogues(graph_, key_.training, key_.recording);
  if (!key_.recording) chain_elementwise(graph_);
  schedule();
}

void Plan::schedule() {
  const std::vector<Step>& steps = graph_.steps;
  constexpr int kNever = -1;
  std::vector<int> last_use(graph_.types.size(), kNever);
  for (size_t i = 0; i < steps.size(); ++i) {
    for (ValueId id : steps[i].inputs) last_use[id] = i;
    for (ValueId id : steps[i].outputs) last_use[id] = i;
  }
  for (ValueId id : graph_.outputs) last_use[id] = kNever;

  // Inputs and constants are borrowed, and have negative slots.
  slots_.resize(graph_.types.size());
  std::vector<ValueId> borrowed = graph_.inputs;
  for (const auto& [id, constant] : graph_.constants) {
    borrowed.push_back(id);
    constants_.push_back(&constant);
  }
  for (size_t i = 0; i < borrowed.size(); ++i) {
    slots_[borrowed[i]] = ~i;
    last_use[borrowed[i]] = kNever;
  }
  std::vector<int> free_slots;
  int64_t elements = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    Schedule& entry = schedule_.emplace_back();
    entry.is_typed = !steps[i].op->traits.dynamic && graph_.is_typed(steps[i]);
    for (ValueId id : steps[i].outputs) {
      if (free_slots.empty()) free_slots.push_back(num_slots_++);
      slots_[id] = free_slots.back();
      free_slots.pop_back();
    }
    const auto note_use = [&](ValueId id) {
      elements += std::max<int64_t>(0, graph_.types[id].shape.elements());
      if (last_use[id] != static_cast<int>(i)) return;
      last_use[id] = kNever;
      entry.dying.push_back(id);
      free_slots.push_back(slots_[id]);
    };
    for (ValueId id : steps[i].inputs) note_use(id);
    for (ValueId id : steps[i].outputs) note_use(id);
  }
  is_long_ = elements >= kLongWork;
}

bool Plan::suits(const Inputs& in, bool training, bool recording) const {
  if (training != key_.training || recording != key_.recording) return false;
  for (int i = 0; i < in.size(); ++i) {
    if (!(in[i].type() == key_.input_types[i])) return false;
  }
  return true;
}

// The values of one run.
class Plan::Frame {
 public:
  Frame(const Plan& plan, const Inputs& in) : plan_(plan), in_(in), values_(plan.num_slots_) {}

  const Array& operator[](ValueId id) const {
    const int slot = plan_.slots_[id];
    if (slot >= 0) return values_[slot];
    return ~slot < in_.size() ? in_[~slot] : *plan_.constants_[~slot - in_.size()];
  }

  void run(const Step& step, const Schedule& schedule) {
    Inputs in;
    for (ValueId id : step.inputs) in.push_back((*this)[id]);
    Arrays out;
    Observer::announce_node(step.name);
    if (schedule.is_typed) {
      for (ValueId id : step.outputs) out.emplace_back(plan_.graph_.types[id]);
      if (step.op->traits.in_place && !plan_.key_.recording) reuse_input(step, schedule, out[0]);
      execute(*step.op, in, out);
    } else {
      out = invoke_all(*step.op, in);
      for (int i = 0; i < out.size(); ++i) check_type(out[i], plan_.graph_.types[step.outputs[i]]);
    }
    for (int i = 0; i < out.size(); ++i) owned(step.outputs[i]) = std::move(out[i]);
    for (ValueId id : schedule.dying) owned(id) = Array();
  }

 private:
  Array& owned(ValueId id) { return values_[plan_.slots_[id]]; }

  // Later steps have been planned for whatever was inferred.
  static void check_type(const Array& result, Type inferred) {
    const bool fits = merge(inferred.shape, result.shape()) &&
                      (inferred.dtype == result.dtype() || inferred.dtype == DType::unknown);
    require(fits, "it gave a ", result.dtype(), " array of shape ", result.shape(),
            ", but the graph needs ", inferred.dtype, " and ", inferred.shape);
  }

  // Writing over an input that nothing else needs keeps the data in cache.
  void reuse_input(const Step& step, const Schedule& schedule, Array& result) {
    for (ValueId id : schedule.dying) {
      const Array& input = owned(id);
      if (!input || !(input.type() == result.type()) || !input.storage().is_reusable()) continue;
      const Inputs first{(*this)[step.inputs[0]]};
      if (!(input.device() == step.op->device(first))) continue;
      result = input.detached();
      return;
    }
  }

  const Plan& plan_;
  const Inputs& in_;
  SmallVector<Array, 8> values_;
};

void Plan::run(const Inputs& in, Arrays& out) const {
  if (is_long_ && Turn::is_needed(kLongWork)) {
    return in_turn(kLongWork, in, kOnlyReads, [&](const Inputs& held) { run(held, out); });
  }
  Frame frame(*this, in);
  for (size_t i = 0; i < graph_.steps.size(); ++i) {
    try {
      frame.run(graph_.steps[i], schedule_[i]);
    } catch (Error& error) {
      graph_.steps[i].locate(error);
      throw;
    }
  }
  for (int i = 0; i < out.size(); ++i) {
    out[i] = frame[graph_.outputs[i]];
    if (slots_[graph_.outputs[i]] < 0) out[i] = call("_copy", {out[i]});  // not the variable itself
    // What the graph makes from nothing is on cpu(0), but its results go where its inputs are.
    if (in.size() == 0 || out[i].device() == in[0].device()) continue;
    out[i] = call("_copyto", {out[i]}, {{"ctx", to_text(in[0].device()).c_str()}});
  }
}

}  // namespace mxl
