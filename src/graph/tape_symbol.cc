#include "graph/tape_symbol.h"

#include <typeinfo>

#include "core/tape.h"
#include "ops/selection.h"

namespace mxl {
namespace {

// By serial, so each after those that it depends on.
std::map<uint64_t, const TapeNode*> history(const TapeNode& last) {
  std::map<uint64_t, const TapeNode*> nodes;
  for (std::vector<const TapeNode*> pending{&last}; !pending.empty();) {
    const TapeNode* node = pending.back();
    pending.pop_back();
    if (!nodes.emplace(node->serial, node).second) continue;
    for (const TapeNode::Input& input : node->inputs) {
      if (input.node && !input.node->is_spent) pending.push_back(input.node.get());
    }
  }
  return nodes;
}

using Symbols = std::vector<const Symbol*>;

// Repeats a step that no public operator describes. It takes only the types that were recorded.
struct Replay : Operator {
  explicit Replay(const TapeNode& node) : step(node.op), own_name(join("recorded_", step->name)) {
    for (const Saved& input : node.inputs) input_types.push_back(input.type);
    for (const Saved& output : node.outputs) output_types.push_back(output.type);
  }

  void configure(Setup& s) override {
    name = own_name;
    for (size_t i = 0; i < input_types.size(); ++i) s.input(join("arg", i));
    s.outputs(output_types.size());
    s.traits.computes = Computes::any;
    s.traits.composite = s.traits.impure = s.traits.partial_shapes = true;
  }
  void infer_dtypes(DTypes& d) const override {
    for (int i = 0; i < d.num_inputs(); ++i) d.input(i, input_types[i].dtype);
    for (int i = 0; i < d.num_outputs(); ++i) d.output(i, output_types[i].dtype);
  }
  void infer_shapes(Shapes& s) const override {
    for (int i = 0; i < s.num_inputs(); ++i) s.input(i, input_types[i].shape);
    for (int i = 0; i < s.num_outputs(); ++i) s.output(i, output_types[i].shape);
  }
  void compute(const Inputs& in, Arrays& out) const override { execute(*step, in, out); }

  const Op step;
  const std::string own_name;
  std::vector<Type> input_types, output_types;
};

Symbol applied(std::string_view op, const std::string& name, const Symbols& inputs,
               const std::vector<mxl_attr>& attrs) {
  return Symbol::compose(find_record(op), name, attrs, inputs, nullptr);
}

// The slice that holds the same elements as a selection from an array of this shape, if one does.
std::optional<Symbol> sliced(const Symbols& x, const Shape& shape, const Selection& selection,
                             const std::string& name) {
  if (selection.shape.elements() == 0) return {};
  std::string begin = "[", end = "[", step = "[";
  int next = 0;  // the axis of the selection
  const auto has_more = [&] {
    while (next < selection.shape.rank() && selection.shape[next] == 1) ++next;
    return next < selection.shape.rank();
  };
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t unit = shape.elements(axis + 1, shape.rank());
    const int64_t first = selection.layout.offset / unit % shape[axis];
    int64_t last = first, stride = 1;
    if (has_more() && std::abs(selection.layout.strides[next]) >= unit) {
      stride = selection.layout.strides[next] / unit;
      last += (selection.shape[next] - 1) * stride;
      if (selection.layout.strides[next++] % unit || last < 0 || last >= shape[axis]) return {};
    }
    const int64_t stop = last + (stride > 0 ? 1 : -1);
    const char* separator = axis + 1 < shape.rank() ? ", " : "]";
    begin += join(first, separator);
    end += join(stop < 0 ? "None" : to_text(stop), separator);
    step += join(stride, separator);
  }
  if (has_more()) return {};
  return applied(
      "slice", name, x,
      {Attr("begin", begin.c_str()), Attr("end", end.c_str()), Attr("step", step.c_str())});
}

// The public operator of the step's name with the step's attributes, if that is the same one.
std::optional<Symbol> rebuilt(const Operator& op, const std::string& name, const Symbols& inputs) {
  try {
    const Description given = describe(op), defaults = find_record(op.name).describe();
    std::vector<mxl_attr> attrs;
    for (const auto& attribute : given.attributes) {
      const auto is_default = [&](const auto& other) {
        return other.name == attribute.name && other.value == attribute.value;
      };
      if (attribute.is_required ||
          std::none_of(defaults.attributes.begin(), defaults.attributes.end(), is_default)) {
        attrs.push_back(Attr(attribute.name.c_str(), attribute.value.c_str()));
      }
    }
    Symbol result = applied(op.name, name, inputs, attrs);
    const Operator& made = *result.head()->op;
    const bool is_same = typeid(made) == typeid(op) || op.name == "dot";  // matmul, of matrices
    if (is_same && made.num_inputs() == op.num_inputs()) return result;
  } catch (const Error&) {  // the library made this operator for itself
  }
  return {};
}

Symbol replayed(const TapeNode& node, const std::string& name, const Symbols& inputs) {
  const Attr shape("shape", node.outputs[0].type.shape);
  if (node.op->name == "Reshape") return applied("Reshape", name, inputs, {shape});
  if (const Selection* selection = selection_of(*node.op)) {
    const auto part = sliced(inputs, node.inputs[0].type.shape, *selection, name + "_slice");
    if (part) return applied("Reshape", name, {&*part}, {shape});
  }
  if (std::optional<Symbol> result = rebuilt(*node.op, name, inputs)) return *result;
  return Symbol::apply(make_op<Replay>("", node), name, {}, inputs, nullptr);
}

}  // namespace

Symbol tape_symbol(const Array& array) {
  int variables = 0, constants = 0, steps = 0;
  std::map<const TapeNode*, Ref<Node>> built;
  const auto value = [&](const TapeNode* node, int output) {
    const auto found = built.find(node);
    if (found == built.end()) return Symbol::variable(join("const", constants++), {});
    return Symbol{{{found->second, output}}};
  };
  if (!tape_node(array)) return value(nullptr, 0);
  for (const auto& [serial, node] : history(*tape_node(array))) {
    std::vector<Symbol> inputs;
    for (const auto& input : node->inputs) inputs.push_back(value(input.node.get(), input.output));
    Symbols borrowed;
    for (const Symbol& input : inputs) borrowed.push_back(&input);
    const Symbol result = node->is_variable() ? Symbol::variable(join("var", variables++), {})
                                              : replayed(*node, join("node_", steps++), borrowed);
    built[node] = result.outputs[0].node;
  }
  return value(tape_node(array), array.origin.output);
}

}  // namespace mxl
