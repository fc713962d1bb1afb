// Making nodes, and setting their attributes.
#include "graph/symbol.h"

#include <algorithm>

namespace mxl {
namespace {

using Attrs = std::map<std::string, std::string>;

std::atomic<uint64_t> next_serial{0};

Ref<Node> make_node(std::string name, Span<mxl_attr> attrs) {
  auto node = make_ref<Node>();
  node->name = std::move(name);
  for (const mxl_attr& attr : attrs) node->attrs[attr.key] = to_text(attr);
  return node;
}

template <class T>
bool read_declared(const std::string& variable, const Attrs& attrs, const char* key, T& value) {
  const auto found = attrs.find(key);
  if (found == attrs.end()) return false;
  require(codec<T>().read(Attr(key, found->second.c_str()), &value), "the variable ", variable,
          " has an invalid ", key, ", '", found->second, "'");
  return true;
}

Type declared_type(const std::string& variable, const Attrs& attrs) {
  Type type;
  if (std::optional<Ints> shape;
      read_declared(variable, attrs, "__shape__", shape) && shape && !shape->empty()) {
    type.shape = Shape(*shape);
    for (int64_t& extent : type.shape) extent = extent > 0 ? extent : kUnknown;
  }
  if (int64_t code; read_declared(variable, attrs, "__dtype__", code)) {
    require(code >= MXL_UNKNOWN_DTYPE && code <= MXL_BOOL, "the variable ", variable,
            " has the unsupported dtype number ", code);
    type.dtype = DType(code);
  }
  return type;
}

// A variable made for an input that was left out inherits the node's attributes.
Edge implicit_input(const Node& node, const std::string& input) {
  Ref<Node> variable = make_node(node.name.empty() ? input : node.name + "_" + input, {});
  variable->attrs = node.attrs;
  variable->attrs.erase("__shape__");
  variable->attrs.erase("__dtype__");
  return {std::move(variable), 0};
}

// Some inputs must start from values that an initializer could not tell from their names.
const char* default_initializer(std::string_view op, std::string_view input) {
  if (input == "moving_mean" || input == "moving_avg") return R"(["zero", {}])";
  if (input == "moving_var") return R"(["one", {}])";
  if (op == "LeakyReLU" && input == "gamma") return R"(["Constant", {"value": 0.25}])";
  return op == "UpSampling" && input == "weight" ? R"(["bilinear", {}])" : nullptr;
}

// MXNet needs the counts of inputs in a graph file, and refuses None where it means "not given".
void spell_for_files(Node& node) {
  for (const auto& attribute : describe(*node.op).attributes) {
    if (attribute.name == "num_args") node.attrs[attribute.name] = attribute.value;
    const auto given = node.attrs.find(attribute.name);
    if (given == node.attrs.end() || given->second != "None") continue;
    const std::string_view type = attribute.type;
    const bool is_a_value = type.find(" or None") != type.npos && type != "dtype or None";
    if (!is_a_value) node.attrs.erase(given);
  }
}

// Concat(num_args=2) has two inputs, though none is given.
int input_count(int given, Span<mxl_attr> attrs) {
  constexpr int64_t kMostImplicitInputs = 1 << 10;
  for (const mxl_attr& attr : attrs) {
    int64_t count;
    if (given > 0 || std::string_view(attr.key) != "num_args") continue;
    if (codec<int64_t>().read(attr, &count) && count <= kMostImplicitInputs) {
      return std::max<int64_t>(count, 0);
    }
  }
  return given;
}

}  // namespace

Node::Node() : serial(next_serial.fetch_add(1, std::memory_order_relaxed)) {}

Symbol Symbol::variable(std::string name, Span<mxl_attr> attrs) {
  Ref<Node> node = make_node(std::move(name), attrs);
  node->declared = declared_type(node->name, node->attrs);
  return {{{std::move(node), 0}}};
}

Symbol Symbol::compose(const Record& record, std::string name, Span<mxl_attr> attrs,
                       Span<const Symbol*> inputs, const char* const* keys) {
  Op op = record.create(input_count(inputs.size(), attrs), attrs);
  Symbol result = apply(std::move(op), std::move(name), attrs, inputs, keys);
  spell_for_files(*result.head());
  return result;
}

Symbol Symbol::apply(Op op, std::string name, Span<mxl_attr> attrs, Span<const Symbol*> inputs,
                     const char* const* keys) {
  Ref<Node> node = make_node(std::move(name), attrs);
  node->op = op;
  const std::vector<std::string> names = describe(*op).used_inputs();
  require(inputs.size() <= op->num_inputs(), op->name, ": it takes ", names.size(), " inputs, not ",
          inputs.size());
  require(op->num_visible > 0, op->name, ": it has no outputs, so it cannot be in a graph");
  node->inputs.resize(names.size());
  for (int i = 0, position = 0; i < inputs.size(); ++i) {
    const char* key = keys ? keys[i] : nullptr;
    const size_t slot =
        key ? std::find(names.begin(), names.end(), key) - names.begin() : position++;
    require(slot < names.size(), op->name, ": with these attributes it has no input '", key, "'");
    require(!node->inputs[slot].node, op->name, ": the input ", names[slot], " is given twice");
    require(inputs[i]->outputs.size() == 1, op->name, ": the input ", names[slot], " has ",
            inputs[i]->outputs.size(), " outputs; pick one of them");
    node->inputs[slot] = inputs[i]->outputs[0];
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (!node->inputs[i].node) node->inputs[i] = implicit_input(*node, names[i]);
    Node& input = *node->inputs[i].node;
    const char* initializer = default_initializer(op->name, names[i]);
    if (initializer && !input.op) input.attrs.emplace("__init__", initializer);
  }
  Symbol result;
  for (int i = 0; i < op->num_visible; ++i) result.outputs.push_back({node, i});
  return result;
}

Node* Symbol::head() const {
  for (const Edge& output : outputs) {
    if (output.node.get() != outputs[0].node.get()) return nullptr;
  }
  return outputs.empty() ? nullptr : outputs[0].node.get();
}

void Symbol::set_attrs(Span<mxl_attr> given) const {
  Node* node = head();
  require(node, "a group of several nodes has no attributes of its own");
  std::string name = node->name;
  Attrs attrs = node->attrs;
  bool changes_settings = false;
  for (const mxl_attr& attr : given) {
    const std::string_view key = attr.key;
    (key == "name" ? name : attrs[attr.key]) = to_text(attr);
    changes_settings |= key != "name" && key.substr(0, 2) != "__";
  }
  if (!node->op) {
    node->declared = declared_type(name, attrs);
  } else if (changes_settings) {
    std::vector<mxl_attr> all;
    for (const auto& [key, value] : attrs) all.push_back(Attr(key.c_str(), value.c_str()));
    Op op = find_record(node->op->name).create(node->inputs.size(), all);
    require(op->num_inputs() == node->op->num_inputs() && op->num_outputs == node->op->num_outputs,
            op->name, ": new attributes cannot change the number of inputs or outputs");
    node->op = std::move(op);
  }
  node->name = std::move(name);
  node->attrs = std::move(attrs);
}

}  // namespace mxl
