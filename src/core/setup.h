// What Operator::configure() talks to. One pass either reads the given attributes into the
// operator's fields, or writes down what the operator declares.
#pragma once

#include <vector>

#include "core/attribute.h"
#include "core/operator.h"

namespace mxl {

struct Description {
  struct Input {
    std::string name;
    bool is_used;  // with the operator's present attributes
  };
  struct Attribute {
    std::string name, type, value, doc;  // a hint has no type
    bool is_required;
  };

  std::vector<Input> inputs;
  std::vector<Attribute> attributes;
  std::vector<std::string> outputs;
  bool is_variadic = false;

  std::vector<std::string> used_inputs() const;
};

Description describe(const Operator& op);

class Setup {
 public:
  // Configures `op` from attributes. `num_inputs` is how many the caller has, or -1 if it will
  // supply whatever the operator takes.
  static void parse(Operator& op, int num_inputs, Span<mxl_attr> attrs);
  // Configures an `op` whose fields have been set directly.
  static void adopt(Operator& op, int num_inputs);

  // ---- Inputs, in order. One that is not `used` only appears in the signature. ----

  void input(std::string_view name, bool used = true) { add_input(name, Role::data, used); }
  void index(std::string_view name, bool used = true) { add_input(name, Role::index, used); }
  void state(std::string_view name, bool used = true) { add_input(name, Role::state, used); }
  // Takes as many inputs as the caller has, called arg0, arg1, ..., and returns that number.
  // `count_key`, unless null, is an optional attribute that must agree with it. `role` gives the
  // role of each position.
  int variadic(const char* count_key = "num_args");
  int variadic(const char* count_key, FunctionRef<Role(int)> role);
  // For operators that tell their form from the number of inputs; -1 if it is not known.
  int given_inputs() const { return given_inputs_; }

  // ---- Attributes. The value that the field already has is the default. ----

  template <class T>
  void attr(std::string_view name, T& field, const char* doc) {
    if (unread_ > 0 || description_) visit(name, &field, codec<T>(), doc, false);
  }
  template <class T>
  void required(std::string_view name, T& field, const char* doc) {
    visit(name, &field, codec<T>(), doc, true);
  }
  // `options` are space-separated, in the order of the enum's values.
  template <class Enum>
  void choice(std::string_view name, Enum& field, const char* options, const char* doc,
              bool is_required = false) {
    set(field, Enum(choose(name, static_cast<int>(field), options, doc, is_required)));
  }
  // The way to write a field, since other threads may be running an operator that is described.
  template <class T>
  void set(T& field, T value) const {
    if (!description_) field = value;
  }
  // Space-separated attributes that only tuned MXNet's speed. They are accepted and not used.
  void hints(const char* names);

  // Refuses bad attributes. Does nothing while the operator is being described.
  template <class... Words>
  void check(bool condition, const Words&... words) const {
    require(condition || description_, words...);
  }

  // ---- Outputs. The default is a single one called "output". Visible ones come first. ----

  void output(std::string_view name, bool visible = true);
  // Called output0, output1, ...
  void outputs(int64_t count);

  Traits& traits;

 private:
  friend Description describe(const Operator& op);

  Setup(Operator& op, int num_inputs, Span<mxl_attr> attrs, Description* description);
  void run();
  void refuse_unread() const;
  void add_input(std::string_view name, Role role, bool used) {
    if (description_) return describe_input(name, used);
    if (used) op_.roles.push_back(role);
  }
  void describe_input(std::string_view name, bool used);
  const mxl_attr* take(std::string_view name, bool takes_none, bool is_required);
  void visit(std::string_view name, void* field, const Codec& codec, const char* doc,
             bool is_required);
  int choose(std::string_view name, int current, const char* options, const char* doc,
             bool is_required);

  Operator& op_;
  int given_inputs_;
  Span<mxl_attr> attrs_;
  SmallVector<std::string_view, 8> unread_keys_;  // emptied one by one
  int unread_;
  bool fields_are_set_ = false;
  Description* description_;
  Traits described_traits_;
};

// An operator built from C++ without attribute parsing: make_op<Slice>("slice", selection).
template <class T, class... Args>
Op make_op(std::string_view name, Args&&... args) {
  Ref<T> op = make_ref<T>(std::forward<Args>(args)...);
  op->name = name;
  Setup::adopt(*op, -1);
  return op;
}

}  // namespace mxl
