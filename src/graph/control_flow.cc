// These operators are compositions: under recording the steps of their bodies go on the tape. Their
// attributes are those of MXNet's graph files.
#include "graph/control_flow.h"

#include "graph/graph_operator.h"
#include "ops/ops.h"

namespace mxl {
namespace {

constexpr int kDeepestNesting = 10;  // inference takes twice as long with each level

// Passes its first inputs on, and puts the others on the tape behind them. What a branch or a loop
// did not use then gets a gradient of zero, instead of keeping that of an earlier pass.
struct Tie : Operator {
  const int passed, tied;
  Tie(int num_passed, int num_tied) : passed(num_passed), tied(num_tied) {}

  void configure(Setup& s) override {
    for (int i = 0; i < passed + tied; ++i) i < passed ? s.input("result") : s.index("input");
    s.outputs(passed);
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
    s.traits.dynamic = true;
  }
  void compute(const Inputs& in, Arrays& out) const override {
    for (int i = 0; i < passed; ++i) out[i] = in[i].detached();
  }
  void gradient(Backward& b) const override {
    for (int i = 0; i < passed; ++i) {
      if (b.has_head(i)) b.give(i, b.head(i));
    }
  }
};

Shape item_shape(const Shape& sequence) {
  return sequence.has_rank() ? sequence.without(0).or_scalar() : sequence;
}

Shape sequence_shape(int64_t length, const Shape& item) {
  return item.has_rank() ? item.with_inserted(0, length) : item;
}

void state_input(Shapes& s, int i, const Type& type) {
  s.input(i, type.shape);
  DTypes{s}.input(i, type.dtype);
}

void state_output(Shapes& s, int i, const Type& type) {
  s.output(i, type.shape);
  DTypes{s}.output(i, type.dtype);
}

// Completes the types of a body's inputs, and gives those of its outputs.
std::vector<Type> infer_body(const Operator& body, std::vector<Type>& inputs) {
  std::vector<Type> outputs(body.num_outputs);
  std::vector<Type*> input_types, output_types;
  for (Type& type : inputs) input_types.push_back(&type);
  for (Type& type : outputs) output_types.push_back(&type);
  infer({body, input_types, output_types, true});
  return outputs;
}

// The same for a body that takes the operator's inputs at `positions`.
std::vector<Type> infer_body(const Operator& body, Shapes& s, const Ints& positions) {
  std::vector<Type> inputs;
  for (int64_t at : positions) inputs.push_back(*s.inputs[at]);
  const std::vector<Type> outputs = infer_body(body, inputs);
  for (int i = 0; i < positions.size(); ++i) state_input(s, positions[i], inputs[i]);
  return outputs;
}

// A value that a loop carries has one type as an input, after each step, and as an output.
void carry(Shapes& s, int input, const Type& stepped, int output) {
  state_input(s, input, stepped);
  state_input(s, input, *s.outputs[output]);
  state_output(s, output, *s.inputs[input]);
}

Arrays run_body(const Operator& body, const Inputs& in, const Ints& positions) {
  Inputs picked;
  for (int64_t at : positions) picked.push_back(in[at]);
  return invoke_all(body, picked);
}

bool holds(const Operator& condition, const Inputs& in, const Ints& positions) {
  ModeScope pause(mode().recording, false);
  const Array value = run_body(condition, in, positions)[0];
  require(value.size() == 1, "the condition must be one number, not of shape ", value.shape());
  return *value.converted(DType::float64).data<double>() != 0;
}

// Splitting once, unlike indexing at each step, has a gradient whose cost is linear in the length.
Arrays items_of(const Array& sequence) {
  const int64_t length = sequence.shape(0);
  const Shape shape = item_shape(sequence.shape());
  Arrays items;
  if (length > 0 && is_recorded({sequence})) {
    const Op split = create_op("SliceChannel", 1, {{"num_outputs", length}, {"axis", 0}});
    for (const Array& item : invoke_all(*split, {sequence})) items.push_back(reshape(item, shape));
  } else {
    for (int64_t i = 0; i < length; ++i)
      items.push_back(sequence.view(shape, i * shape.elements()));
  }
  return items;
}

class ControlFlow : public Operator {
 public:
  void adopt(Span<const Symbol*> subgraphs) {
    for (const Symbol* subgraph : subgraphs) {
      for (const Node* node : subgraph->nodes()) {
        if (!node->op) continue;
        has_dynamic_body_ |= node->op->traits.dynamic;
        const auto* inner = dynamic_cast<const ControlFlow*>(node->op.get());
        if (inner) depth_ = std::max(depth_, inner->depth_ + 1);
      }
      require(depth_ <= kDeepestNesting, "control flow can be nested ", kDeepestNesting, " deep");
      bodies_.push_back(graph_operator(*subgraph));
    }
  }

  // Refuses attributes that do not fit the bodies.
  virtual void check() const = 0;

  void infer_dtypes(DTypes&) const override {}

  void compute(const Inputs& in, Arrays& out) const override {
    Arrays computed = results(in);
    // A body is planned on its own, without what inference learnt from the graph around it.
    for (int i = 0; i < out.size() && !traits.dynamic; ++i) {
      require(computed[i].type() == out[i].type(), "output ", i, " must be ", out[i].dtype(), " ",
              out[i].shape(), ", not ", computed[i].dtype(), " ", computed[i].shape());
    }
    out = std::move(computed);
    if (!is_recorded(in)) return;
    Inputs all(out);
    for (const Array& x : in) all.push_back(x);
    out = invoke_all(*make_op<Tie>(name, out.size(), in.size()), all);
  }

 protected:
  virtual Arrays results(const Inputs& in) const = 0;

  void configure_common(Setup& s) {
    s.variadic(nullptr);
    s.attr("num_args", num_args_, "The number of inputs and bodies together.");
    s.required("num_outputs", output_count_, "The number of outputs.");
    output_count_ == 1 ? s.output("output") : s.outputs(output_count_);
    s.traits.computes = Computes::any;
    s.traits.composite = s.traits.impure = s.traits.partial_shapes = true;
    s.traits.dynamic = has_dynamic_body_;
  }

  void check_bodies(size_t count) const {
    require(bodies_.size() == count, "it takes ", count, " subgraphs, not ", bodies_.size());
  }

  void check_body(int index, int inputs, int outputs) const {
    const Operator& body = *bodies_[index];
    require(body.num_inputs() == inputs && body.num_outputs == outputs, "subgraph ", index,
            " must have ", inputs, " inputs and ", outputs, " outputs, not ", body.num_inputs(),
            " and ", body.num_outputs);
  }

  static void check_positions(const Ints& positions, int count) {
    for (int64_t at : positions) require(at >= 0 && at < count, "there is no input ", at);
  }

  // Stacks the results of a loop's steps, and zeros for the steps that it did not take.
  Array stacked(const Inputs& in, int output, const Arrays& steps, int64_t length) const {
    if (steps.empty()) return zeros_for(in, output);
    const Array taken = call("stack", steps);
    if (steps.size() == length) return taken;
    const Shape rest = taken.shape().with(0, length - steps.size());
    return call("Concat", {taken, Array::zeros(rest, taken.dtype(), taken.device())}, {{"dim", 0}});
  }

  std::vector<Op> bodies_;

 private:
  Array zeros_for(const Inputs& in, int output) const {
    std::vector<Type> types;
    for (const Array& x : in) types.push_back(x.type());
    const Type type = infer_body(*this, types)[output];
    require(type.is_known(), "the loop took no step, so the shape of its output is not known");
    return Array::zeros(type.shape, type.dtype, device(in));
  }

  int64_t num_args_ = 0, output_count_ = 1;
  int depth_ = 1;
  bool has_dynamic_body_ = false;
};

// The inputs are the sequences, the states and the rest. The body gives items, then states.
class Foreach : public ControlFlow {
  void configure(Setup& s) override {
    configure_common(s);
    s.required("num_out_data", num_stacked_, "How many outputs are stacked.");
    s.required("in_data_locs", data_slots_, "Where the body takes an item of each sequence.");
    s.required("in_state_locs", state_slots_, "Where it takes the states.");
    s.required("remain_locs", other_slots_, "Where it takes the other inputs.");
  }

  // Where the body takes each input.
  Ints slots() const {
    Ints all = data_slots_;
    all.append(state_slots_);
    all.append(other_slots_);
    return all;
  }

  void check() const override {
    check_bodies(1);
    check_body(0, num_inputs(), num_outputs);
    require(num_stacked_ >= 0 && num_stacked_ + state_slots_.size() == num_outputs,
            "the body must give as many states as it takes");
    Ints sorted = slots();
    std::sort(sorted.begin(), sorted.end());
    bool is_valid = sorted.size() == num_inputs() && !data_slots_.empty();
    for (int i = 0; i < sorted.size(); ++i) is_valid &= sorted[i] == i;
    require(is_valid, "the body must take a sequence, and each of its inputs once");
  }

  void infer_shapes(Shapes& s) const override {
    const Ints slot = slots();
    const int num_data = data_slots_.size();
    std::vector<Type> inputs(slot.size());
    int64_t length = kUnknown;
    for (int i = 0; i < slot.size(); ++i) {
      inputs[slot[i]] = *s.inputs[i];
      if (i >= num_data || !s.has_rank(i, 1)) continue;
      inputs[slot[i]].shape = item_shape(s.in(i));
      if (length == kUnknown) length = s.in(i)[0];
    }
    const std::vector<Type> outputs = infer_body(*bodies_[0], inputs);
    for (int i = 0; i < slot.size(); ++i) {
      Type type = inputs[slot[i]];
      if (i < num_data) {
        type.shape = s.in(i).rank() == 1 ? Shape{length} : sequence_shape(length, type.shape);
      }
      state_input(s, i, type);
    }
    for (int i = 0; i < num_stacked_; ++i) {
      state_output(s, i, {sequence_shape(length, outputs[i].shape), outputs[i].dtype});
    }
    for (int i = num_stacked_; i < num_outputs; ++i) {
      carry(s, num_data + i - num_stacked_, outputs[i], i);
    }
  }

  Arrays results(const Inputs& in) const override {
    const Ints slot = slots();
    const int64_t length = in[0].shape(0);
    Arrays inputs(slot.size());
    std::vector<Arrays> items, steps(num_stacked_);
    for (int i = 0; i < slot.size(); ++i) {
      inputs[slot[i]] = in[i];
      if (i >= data_slots_.size()) continue;
      require(in[i].shape(0) == length, "the sequences have the lengths ", length, " and ",
              in[i].shape(0));
      items.push_back(items_of(in[i]));
    }
    for (int64_t step = 0; step < length; ++step) {
      for (size_t i = 0; i < items.size(); ++i) inputs[slot[i]] = std::move(items[i][step]);
      Arrays given = invoke_all(*bodies_[0], inputs);
      for (int i = 0; i < num_stacked_; ++i) steps[i].push_back(std::move(given[i]));
      for (int i = 0; i < state_slots_.size(); ++i) {
        inputs[state_slots_[i]] = std::move(given[num_stacked_ + i]);
      }
    }
    Arrays out;
    for (int i = 0; i < num_stacked_; ++i) out.push_back(stacked(in, i, steps[i], length));
    for (int64_t at : state_slots_) out.push_back(inputs[at]);
    return out;
  }

  int64_t num_stacked_ = 0;
  Ints data_slots_, state_slots_, other_slots_;
};

// The subgraphs are the condition and the body, which gives items and then the loop's variables.
class WhileLoop : public ControlFlow {
  void configure(Setup& s) override {
    configure_common(s);
    s.required("num_out_data", num_stacked_, "How many outputs are stacked.");
    s.required("max_iterations", most_steps_, "The most steps, and the length of those outputs.");
    s.required("cond_input_locs", condition_inputs_, "The inputs that the condition takes.");
    s.required("func_input_locs", body_inputs_, "The inputs that the body takes.");
    s.required("func_var_locs", variable_slots_, "Which of those are the loop's variables.");
  }

  void check() const override {
    check_bodies(2);
    check_body(0, condition_inputs_.size(), 1);
    check_body(1, body_inputs_.size(), num_outputs);
    check_positions(condition_inputs_, num_inputs());
    check_positions(body_inputs_, num_inputs());
    check_positions(variable_slots_, body_inputs_.size());
    require(num_stacked_ >= 0 && num_stacked_ + variable_slots_.size() == num_outputs,
            "the body must give as many variables as it takes");
    require(most_steps_ >= 0, "max_iterations cannot be ", most_steps_);
  }

  // The input that is carried to this output.
  int variable_of(int output) const { return body_inputs_[variable_slots_[output - num_stacked_]]; }

  void infer_shapes(Shapes& s) const override {
    infer_body(*bodies_[0], s, condition_inputs_);
    const std::vector<Type> outputs = infer_body(*bodies_[1], s, body_inputs_);
    for (int i = 0; i < num_stacked_; ++i) {
      state_output(s, i, {sequence_shape(most_steps_, outputs[i].shape), outputs[i].dtype});
    }
    for (int i = num_stacked_; i < num_outputs; ++i) carry(s, variable_of(i), outputs[i], i);
  }

  Arrays results(const Inputs& in) const override {
    Arrays values;
    values.append(in);
    std::vector<Arrays> steps(num_stacked_);
    for (int64_t n = 0; n < most_steps_ && holds(*bodies_[0], values, condition_inputs_); ++n) {
      Arrays given = run_body(*bodies_[1], values, body_inputs_);
      for (int i = 0; i < num_stacked_; ++i) steps[i].push_back(std::move(given[i]));
      for (int i = num_stacked_; i < num_outputs; ++i) values[variable_of(i)] = std::move(given[i]);
    }
    Arrays out;
    for (int i = 0; i < num_stacked_; ++i) out.push_back(stacked(in, i, steps[i], most_steps_));
    for (int i = num_stacked_; i < num_outputs; ++i) out.push_back(values[variable_of(i)]);
    return out;
  }

  int64_t num_stacked_ = 0, most_steps_ = 0;
  Ints condition_inputs_, body_inputs_, variable_slots_;
};

// The subgraphs are the condition and the two branches.
class Cond : public ControlFlow {
  void configure(Setup& s) override {
    configure_common(s);
    s.required("cond_input_locs", inputs_[0], "The inputs that the condition takes.");
    s.required("then_input_locs", inputs_[1], "The inputs that the first branch takes.");
    s.required("else_input_locs", inputs_[2], "The inputs that the second branch takes.");
  }

  void check() const override {
    check_bodies(3);
    for (int i = 0; i < 3; ++i) {
      check_body(i, inputs_[i].size(), i == 0 ? 1 : num_outputs);
      check_positions(inputs_[i], num_inputs());
    }
  }

  void infer_shapes(Shapes& s) const override {
    infer_body(*bodies_[0], s, inputs_[0]);
    const std::vector<Type> first = infer_body(*bodies_[1], s, inputs_[1]);
    const std::vector<Type> second = infer_body(*bodies_[2], s, inputs_[2]);
    for (int i = 0; i < num_outputs; ++i) {
      Shape shape = first[i].shape;
      require(merge(shape, second[i].shape), "the branches give the shapes ", shape, " and ",
              second[i].shape);
      state_output(s, i, first[i]);
      state_output(s, i, second[i]);
    }
  }

  Arrays results(const Inputs& in) const override {
    const int branch = holds(*bodies_[0], in, inputs_[0]) ? 1 : 2;
    return run_body(*bodies_[branch], in, inputs_[branch]);
  }

  Ints inputs_[3];
};

template <class T>
Ref<ControlFlow> named(const char* name) {
  Ref<ControlFlow> op = make_ref<T>();
  op->name = name;
  return op;
}

Ref<ControlFlow> construct(std::string_view kind) {
  if (kind == "_foreach") return named<Foreach>("_foreach");
  if (kind == "_while_loop") return named<WhileLoop>("_while_loop");
  if (kind == "_cond") return named<Cond>("_cond");
  fail(MXL_UNSUPPORTED, "there is no operator called '", kind, "' that takes subgraphs");
}

}  // namespace

Symbol control_flow(std::string_view kind, std::string name, Span<mxl_attr> attrs,
                    Span<const Symbol*> subgraphs, Span<const Symbol*> inputs) {
  Ref<ControlFlow> op = construct(kind);
  try {
    op->adopt(subgraphs);
    Setup::parse(*op, inputs.size(), attrs);
    op->check();
  } catch (Error& error) {
    error.add_context(kind);
    throw;
  }
  Symbol result = Symbol::apply(std::move(op), std::move(name), attrs, inputs, nullptr);
  for (const Symbol* subgraph : subgraphs) result.head()->subgraphs.push_back(*subgraph);
  return result;
}

}  // namespace mxl
