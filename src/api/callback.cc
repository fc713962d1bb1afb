// Operators and gradients that the front end supplies.
#include "api/boundary.h"
#include "core/backward.h"
#include "core/inference.h"
#include "core/invoke.h"
#include "core/json.h"
#include "core/mode.h"
#include "core/tape.h"
#include "core/turn.h"

using namespace mxl;

namespace {

// Owns the payload of an mxl_callback.
class Callback {
 public:
  explicit Callback(const mxl_callback* callback) : callback_(callback ? *callback : kNone) {}
  Callback(Callback&& other) noexcept : callback_(std::exchange(other.callback_, kNone)) {}
  ~Callback() {
    if (callback_.destroy) call_front_end([&] { callback_.destroy(callback_.payload); });
  }

  // Not for the constructor to do, since the payload must be destroyed even then.
  Callback&& checked() {
    require(callback_.call, "a callback is null");
    return std::move(*this);
  }

  void operator()(void* items, int count) const {
    Turn::step_aside([&] {  // the callback may wait for a thread that is behind this one
      ModeScope relocked(mode().unlocked, false);  // the callback takes the front end's lock back
      int failed = 0;
      call_front_end([&] { failed = callback_.call(callback_.payload, items, count); });
      if (failed) fail(MXL_CALLBACK_ERROR, "a callback failed");
    });
  }

  // Lends a handle for each array, and null for each that is blank.
  void operator()(std::vector<mxl_array>& arrays) const {
    std::vector<mxl_array*> handles;
    for (mxl_array& array : arrays) handles.push_back(array ? &array : nullptr);
    (*this)(handles.data(), handles.size());
  }

 private:
  static constexpr mxl_callback kNone{};
  mxl_callback callback_;
};

std::vector<std::string> given_names(const char* const* names, int count) {
  std::vector<std::string> result;
  for (const char* name : given(names, count)) result.emplace_back(&given(name));
  return result;
}

// It is composite: what goes on the tape is up to its callback.
struct CallbackOperator : Operator {
  CallbackOperator(Callback on_infer, Callback on_compute)
      : infer_types(std::move(on_infer)), compute_outputs(std::move(on_compute)) {}

  void configure(Setup& s) override {
    for (const std::string& input : inputs) s.input(input);
    for (const std::string& state : states) s.state(state);
    for (const std::string& output : outputs) s.output(output);
    s.traits.computes = Computes::any;
    s.traits.composite = s.traits.impure = s.traits.partial_shapes = true;
  }

  void infer_dtypes(DTypes&) const override {}

  void infer_shapes(Shapes& s) const override {
    std::vector<mxl_type> types;
    for (const Type* type : s.inputs) types.push_back(to_c(*type));
    types.resize(types.size() + s.num_outputs(), to_c(Type{}));
    infer_types(types.data(), types.size());
    DTypes d{s};
    for (int i = 0; i < static_cast<int>(types.size()); ++i) {
      const Type type = given_type(types[i]);
      const int output = i - s.num_inputs();
      output < 0 ? s.input(i, type.shape) : s.output(output, type.shape);
      output < 0 ? d.input(i, type.dtype) : d.output(output, type.dtype);
    }
  }

  void compute(const Inputs& in, Arrays& out) const override {
    std::vector<mxl_array> arrays;
    for (const Array& x : in) arrays.emplace_back(Array(x));
    for (const Array& y : out) arrays.emplace_back(Array::zeros(y.shape(), y.dtype(), device(in)));
    compute_outputs(arrays);
    for (int i = 0; i < out.size(); ++i) out[i] = std::move(arrays[in.size() + i]);
  }

  const Callback infer_types, compute_outputs;
  std::string own_name;
  std::vector<std::string> inputs, states, outputs;
};

class CallbackRecord : public Record {
 public:
  CallbackRecord(const char* op_name, const char* description, Callback make)
      : Record(op_name, description), make_(std::move(make)) {}

  Op create(int, Span<mxl_attr> attrs) const override {
    const auto member = [](const mxl_attr& a) {
      return json::member(a.key, json::quote(to_text(a)));
    };
    const std::string text = json::sequence(attrs, member, "{}");
    mxl_op_request request{text.c_str(), nullptr};
    make_(&request, 1);
    return Op::adopt(&given(static_cast<const mxl_op*>(request.result)));
  }

 private:
  struct Undescribed : Operator {
    void configure(Setup& s) override { s.variadic(nullptr); }
  };
  Ref<Operator> construct() const override { return make_ref<Undescribed>(); }

  const Callback make_;
};

// On the tape, the arrays that it keeps follow its real inputs.
struct CallbackGradient : Operator {
  CallbackGradient(Callback on_backward, int inputs)
      : backward(std::move(on_backward)), num_differentiated(inputs) {}

  void configure(Setup&) override {}

  void gradient(Backward& b) const override {
    std::vector<mxl_array> arrays;
    for (int i = 0; i < num_differentiated; ++i) {
      arrays.emplace_back(b.wants(i) ? Array(b.allocate(i)) : Array());
      if (b.wants(i)) arrays.back().fill(0);
    }
    for (int i = 0; i < b.num_outputs(); ++i) {
      // The callback may write into a head, which may be shared with another node or the caller.
      const Array& head = b.head(i);
      arrays.emplace_back(head.storage().is_reusable() ? Array(head) : head.clone());
    }
    for (int i = num_differentiated; i < b.num_inputs(); ++i) arrays.emplace_back(Array(b.in(i)));
    ModeScope pause(mode().recording, false);
    backward(arrays);
  }

  const Callback backward;
  const int num_differentiated;
  std::string own_name;
};

}  // namespace

mxl_status mxl_record_define(const char* name, const char* doc, const mxl_callback* create) {
  Callback make(create);
  return guarded([&] { new CallbackRecord(&given(name), &given(doc), make.checked()); });
}

mxl_status mxl_op_from_callbacks(const char* name, const char* const* names, int num_inputs,
                                 int num_states, int num_outputs, const mxl_callback* infer,
                                 const mxl_callback* compute, mxl_op** result) {
  Callback on_infer(infer), on_compute(compute);
  return guarded([&] {
    auto op = make_ref<CallbackOperator>(on_infer.checked(), on_compute.checked());
    op->name = op->own_name = &given(name);
    require(num_outputs > 0, op->name, ": an operator needs an output");
    op->inputs = given_names(names, num_inputs);
    op->states = given_names(names + num_inputs, num_states);
    op->outputs = given_names(names + num_inputs + num_states, num_outputs);
    Setup::adopt(*op, -1);
    mxl_op*& slot = given(result);
    slot = to_handle(std::move(op));
  });
}

mxl_status mxl_autograd_record(const char* name, const mxl_array* const* inputs, int num_inputs,
                               mxl_array* const* outputs, int num_outputs,
                               const mxl_array* const* kept, int num_kept,
                               const mxl_callback* backward) {
  Callback on_backward(backward);
  return guarded([&] {
    const Inputs in = given_arrays(inputs, num_inputs), keep = given_arrays(kept, num_kept);
    Arrays out;
    out.append(given_arrays(outputs, num_outputs));
    auto op = make_ref<CallbackGradient>(on_backward.checked(), num_inputs);
    op->name = op->own_name = &given(name);
    if (!is_recorded(in) || out.empty()) return;
    op->roles.resize(num_inputs + num_kept, Role::data);
    op->num_outputs = num_outputs;
    op->traits.computes = Computes::any;
    op->traits.keeps = Keeps::nothing;
    op->traits.ignores_head = true;  // it may be a loss
    record(*op, in, out.data());
    for (const Array& x : keep) tape_node(out[0])->inputs.emplace_back(x, true);
    for (int i = 0; i < num_outputs; ++i) outputs[i]->origin = out[i].origin;
  });
}
