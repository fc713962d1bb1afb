#include "core/invoke.h"

#include "core/inference.h"
#include "core/mode.h"
#include "core/observer.h"
#include "core/registry.h"
#include "core/tape.h"
#include "core/turn.h"

namespace mxl {
namespace {

template <class Body>
void naming(const Operator& op, Body body) {
  try {
    body();
  } catch (Error& error) {
    error.add_context(op.name);
    throw;
  }
}

// Fills `out` with a blank array for each output. With no inputs to go by, `targets` give the
// types.
void infer_outputs(const Operator& op, const Inputs& in, Arrays& out, Span<Array*> targets = {}) {
  check_input_count(op, in.size());
  for (int i = 0; i < op.num_outputs; ++i) out.emplace_back();
  if (op.traits.dynamic) return;
  for (int i = 0; in.size() == 0 && i < targets.size(); ++i) out[i] = Array(targets[i]->type());
  SmallVector<Type*, 8> inputs, outputs;
  // Inference only writes what is unknown, and nothing about these is.
  for (const Array& x : in) inputs.push_back(const_cast<Type*>(&x.type()));
  for (Array& y : out) outputs.push_back(&y.blank_type());
  infer({op, inputs, outputs, false});
  for (const Array& y : out) {
    require(y.shape().has_rank() && y.dtype() != DType::unknown, "the output's type is not known");
  }
}

void compute_and_record(const Operator& op, const Inputs& in, Arrays& out) {
  if (op.traits.composite || !is_recorded(in)) return op.compute(in, out);
  {
    ModeScope pause(mode().recording, false), announce(mode().will_differentiate, true);
    op.compute(in, out);
  }
  record(op, in, out.data());
}

template <class Range>
int64_t total_size(const Range& arrays) {
  int64_t elements = 0;
  for (const Array& x : arrays) elements += x.size();
  return elements;
}

// Of a call's inputs, followed by any targets.
auto written_by(const Operator& op) {
  return [&op](int i) { return i >= op.num_inputs() || op.roles[i] == Role::state; };
}

void compute(const Operator& op, const Inputs& in, Arrays& out) {
  in_turn(total_size(in) + total_size(out), in, written_by(op),
          [&](const Inputs& held) { compute_and_record(op, held, out); });
}

void drop_hidden(const Operator& op, Arrays& out) {
  while (out.size() > op.num_visible) out.pop_back();
}

bool can_write_directly(const Operator& op, const Inputs& in, Span<Array*> targets) {
  if (!op.traits.in_place || op.traits.dynamic || is_recorded(in)) return false;
  for (int i = 0; i < targets.size(); ++i) {
    const Array& target = *targets[i];
    for (int j = 0; j < in.size(); ++j) {
      const bool same = in[j].data() == target.data() && in[j].bytes() == target.bytes();
      if (target.overlaps(in[j]) && (!same || op.roles[j] == Role::state)) return false;
    }
    for (int j = 0; j < i; ++j) {
      if (target.overlaps(*targets[j])) return false;
    }
  }
  return true;
}

void check_targets(const Arrays& out, Span<Array*> targets) {
  for (int i = 0; i < targets.size(); ++i) {
    require(targets[i]->shape() == out[i].shape(), "out must have the shape ", out[i].shape(),
            ", not ", targets[i]->shape());
    if (targets[i]->dtype() != out[i].dtype()) {
      fail(MXL_TYPE_ERROR, "out must be ", out[i].dtype(), ", not ", targets[i]->dtype());
    }
  }
}

void separate(Arrays& out) {
  for (Array& y : out) {
    if (y.storage().has_one_user()) continue;
    Array copy = y.clone();
    if (mode().recording) copy.origin = std::move(y.origin);
    y = std::move(copy);
  }
}

void compute_into(const Operator& op, const Inputs& in, Span<Array*> targets) {
  for (const Array* target : targets) check_write(*target, in);
  if (is_flat(op, in) && targets[0]->type() == in[0].type() &&
      can_write_directly(op, in, targets)) {
    float* written = targets[0]->mutable_data<float>();
    return op.run_flat(in[0].data<float>(), in[in.size() - 1].data<float>(), written, in[0].size());
  }
  Arrays out;
  infer_outputs(op, in, out, targets);
  // A graph is told what is wanted, so that it leaves its states alone if it gives something else.
  for (int i = 0; op.traits.dynamic && i < targets.size(); ++i) out[i] = Array(targets[i]->type());
  check_targets(out, targets);
  if (can_write_directly(op, in, targets)) {
    for (int i = 0; i < targets.size(); ++i) out[i] = targets[i]->detached();
    in_turn(total_size(in) + total_size(out), in, written_by(op),
            [&](const Inputs& held) { op.compute(held, out); });
    for (const Array* target : targets) target->storage().finish_write();
    return;
  }
  compute(op, in, out);
  check_targets(out, targets);
  drop_hidden(op, out);
  if (out.size() > 1) separate(out);  // writing one target must not change another result
  for (int i = 0; i < targets.size(); ++i) {
    if (mode().recording) targets[i]->origin = std::move(out[i].origin);
    targets[i]->take(std::move(out[i]));
    targets[i]->storage().finish_write();
  }
}

}  // namespace

void refuse_input_count(const Operator& op, int count) {
  std::string names;
  for (const std::string& name : describe(op).used_inputs()) {
    names += (names.empty() ? " (" : ", ") + name;
  }
  if (!names.empty()) names += ")";
  throw Error(MXL_VALUE_ERROR,
              join(op.name, ": it takes ", op.num_inputs(), " inputs", names, ", not ", count),
              true);
}

bool is_recorded(const Inputs& in) {
  if (!mode().recording) return false;
  for (const Array& x : in) {
    if (tape_node(x)) return true;
  }
  return false;
}

void check_write(const Array& target, const Inputs& in) {
  if (!mode().recording) return;
  if (tape_node(target)) {
    fail(MXL_ERROR, "an array that autograd is tracking cannot be written in place (+=, x[:] =, ",
         "out=) while recording");
  }
  if (is_recorded(in) && !target.storage().has_one_user()) {
    fail(MXL_ERROR, "a recorded value cannot be written into an array that shares its storage ",
         "with another, which would not be differentiated");
  }
}

void execute(const Operator& op, const Inputs& in, Arrays& out) {
  const Observed observed(op, in);
  naming(op, [&] { compute(op, in, out); });
}

Arrays invoke_all(const Operator& op, const Inputs& in) {
  const Observed observed(op, in);
  Arrays out;
  naming(op, [&] {
    infer_outputs(op, in, out);
    compute(op, in, out);
  });
  return out;
}

void invoke_flat(const Operator& op, const Inputs& in, Array& out) {
  if (Turn::is_needed(0)) {
    out = std::move(invoke_fresh(op, in)[0]);
    return;
  }
  const Observed observed(op, in);
  out.allocate_like(in[0]);
  op.run_flat(in[0].data<float>(), in[in.size() - 1].data<float>(), out.mutable_data<float>(),
              out.size());
  if (is_recorded(in)) record(op, in, &out);
}

Array invoke(const Operator& op, const Inputs& in) {
  Array result;
  if (is_flat(op, in)) {
    invoke_flat(op, in, result);
  } else {
    result = std::move(invoke_all(op, in)[0]);
  }
  return result;
}

Array call(std::string_view name, const Inputs& in, std::initializer_list<Attr> attrs) {
  return invoke(create_op(name, in.size(), attrs), in);
}

Arrays invoke_fresh(const Operator& op, const Inputs& in) {
  Arrays out = invoke_all(op, in);
  drop_hidden(op, out);
  separate(out);
  return out;
}

void invoke_into(const Operator& op, const Inputs& in, Span<Array*> targets) {
  const Observed observed(op, in);
  naming(op, [&] {
    require(targets.size() == op.num_visible, "it has ", op.num_visible, " outputs, but out has ",
            targets.size());
    int64_t elements = total_size(in);
    for (const Array* target : targets) elements += target->size();
    if (!Turn::is_needed(elements)) return compute_into(op, in, targets);
    check_input_count(op, in.size());
    Inputs used = in;
    for (const Array* target : targets) used.push_back(*target);
    const Turn turn(used, written_by(op));  // one for the reading and the writing
    compute_into(op, in, targets);
  });
}

}  // namespace mxl
