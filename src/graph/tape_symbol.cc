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

Symbol applied(std::string_view op, std::string name, const std::vector<Symbol>& inputs,
               const std::vector<mxl_attr>& attrs) {
  std::vector<const Symbol*> borrowed;
  for (const Symbol& input : inputs) borrowed.push_back(&input);
  return Symbol::compose(find_record(op), std::move(name), attrs, borrowed, nullptr);
}

// The slice that holds the same elements as a basic index into an array of this shape.
Symbol sliced(const Symbol& x, const Shape& shape, const Selection& selection, std::string name) {
  if (selection.shape.elements() == 0) fail(MXL_UNSUPPORTED, "a graph cannot hold an empty slice");
  std::string begin, end, step;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t unit = shape.elements(axis + 1, shape.rank());
    const int64_t first = selection.layout.offset / unit % shape[axis];
    int64_t count = 1, stride = 1;
    for (int i = 0; i < selection.shape.rank(); ++i) {
      const int64_t distance = std::abs(selection.layout.strides[i]);
      if (selection.shape[i] == 1 || distance < unit || distance >= unit * shape[axis]) continue;
      count = selection.shape[i];
      stride = selection.layout.strides[i] / unit;
    }
    const int64_t stop = first + (count - 1) * stride + (stride > 0 ? 1 : -1);
    const char* comma = axis > 0 ? ", " : "";
    begin += join(comma, first);
    end += join(comma, stop < 0 ? "None" : to_text(stop));
    step += join(comma, stride);
  }
  begin = "[" + begin + "]", end = "[" + end + "]", step = "[" + step + "]";
  return applied(
      "slice", std::move(name), {x},
      {Attr("begin", begin.c_str()), Attr("end", end.c_str()), Attr("step", step.c_str())});
}

Symbol replayed(const TapeNode& node, const std::string& name, std::vector<Symbol> inputs) {
  const Operator& op = *node.op;
  const Selection* selection = selection_of(op);
  if (selection) {
    inputs[0] = sliced(inputs[0], node.inputs[0].type.shape, *selection, name + "_slice");
  }
  if (selection || op.name == "Reshape") {
    return applied("Reshape", name, inputs, {Attr("shape", node.outputs[0].type.shape)});
  }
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
    // An operator that the library made for itself may only share its name with a public one.
    const Operator& rebuilt = *result.head()->op;
    if (typeid(rebuilt) == typeid(op)) return result;
  } catch (const Error&) {
  }
  fail(MXL_UNSUPPORTED, "the recorded step '", op.name, "' has no form as a symbol");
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
    const Symbol result = node->is_variable() ? Symbol::variable(join("var", variables++), {})
                                              : replayed(*node, join("node_", steps++), inputs);
    built[node] = result.outputs[0].node;
  }
  return value(tape_node(array), array.origin.output);
}

}  // namespace mxl
