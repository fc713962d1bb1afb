#include "graph/symbol.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/json.h"

namespace mxl {
namespace {

Ref<Node> make_node(std::string name, Span<mxl_attr> attrs) {
  auto node = make_ref<Node>();
  node->name = std::move(name);
  for (const mxl_attr& attr : attrs) node->attrs[attr.key] = to_text(attr);
  return node;
}

template <class T>
bool read_declared(const Node& variable, const char* key, T& value) {
  const auto found = variable.attrs.find(key);
  if (found == variable.attrs.end()) return false;
  require(codec<T>().read(Attr(key, found->second.c_str()), &value), "the variable ", variable.name,
          " has an invalid ", key, ", '", found->second, "'");
  return true;
}

Type declared_type(const Node& variable) {
  Type type;
  if (std::optional<Ints> shape;
      read_declared(variable, "__shape__", shape) && shape && !shape->empty()) {
    type.shape = Shape(*shape);
    for (int64_t& extent : type.shape) extent = extent > 0 ? extent : kUnknown;
  }
  if (int64_t code; read_declared(variable, "__dtype__", code)) {
    require(code >= MXL_UNKNOWN_DTYPE && code <= MXL_BOOL, "the variable ", variable.name,
            " has the unsupported dtype number ", code);
    type.dtype = DType(code);
  }
  return type;
}

// A variable made for an input that was left out inherits the node's __x__ attributes.
Edge implicit_input(const Node& node, const std::string& input) {
  Ref<Node> variable = make_node(node.name.empty() ? input : node.name + "_" + input, {});
  for (const auto& attr : node.attrs) {
    const std::string& key = attr.first;
    if (key.substr(0, 2) == "__" && key != "__shape__" && key != "__dtype__") {
      variable->attrs.insert(attr);
    }
  }
  return {std::move(variable), 0};
}

std::string output_name(const Edge& edge) {
  const Node& node = *edge.node;
  if (!node.op) return node.name;
  return (node.name.empty() ? "" : node.name + "_") + describe(*node.op).outputs[edge.output];
}

}  // namespace

Symbol Symbol::variable(std::string name, Span<mxl_attr> attrs) {
  Ref<Node> node = make_node(std::move(name), attrs);
  node->declared = declared_type(*node);
  return {{{std::move(node), 0}}};
}

Symbol Symbol::compose(const Record& record, std::string name, Span<mxl_attr> attrs,
                       Span<const Symbol*> inputs, const char* const* keys) {
  Ref<Node> node = make_node(std::move(name), attrs);
  node->op = record.create(inputs.size(), attrs);
  const Description description = describe(*node->op);
  const std::vector<std::string> names = description.used_inputs();
  require(inputs.size() <= node->op->num_inputs(), record.name, ": it takes ", names.size(),
          " inputs, not ", inputs.size());
  node->inputs.resize(names.size());
  for (int i = 0, position = 0; i < inputs.size(); ++i) {
    const char* key = keys ? keys[i] : nullptr;
    const size_t slot =
        key ? std::find(names.begin(), names.end(), key) - names.begin() : position++;
    require(slot < names.size(), record.name, ": with these attributes it has no input '", key,
            "'");
    require(!node->inputs[slot].node, record.name, ": the input ", names[slot], " is given twice");
    require(inputs[i]->outputs.size() == 1, record.name, ": the input ", names[slot], " has ",
            inputs[i]->outputs.size(), " outputs; pick one of them");
    node->inputs[slot] = inputs[i]->outputs[0];
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (!node->inputs[i].node) node->inputs[i] = implicit_input(*node, names[i]);
  }
  // MXNet needs these counts in a graph file.
  for (const auto& attribute : description.attributes) {
    if (attribute.name == "num_args") node->attrs.emplace(attribute.name, attribute.value);
  }
  Symbol result;
  for (int i = 0; i < node->op->num_visible; ++i) result.outputs.push_back({node, i});
  return result;
}

std::vector<Node*> Symbol::nodes() const {
  std::vector<Node*> order;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<Node*, size_t>> path;  // each with the next input to look at
  const auto enter = [&](const Edge& edge) {
    if (seen.insert(edge.node.get()).second) path.emplace_back(edge.node.get(), 0);
  };
  for (const Edge& output : outputs) {
    for (enter(output); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < node->inputs.size()) {
        enter(node->inputs[next++]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

Symbol Symbol::internals() const {
  Symbol result;
  for (Node* node : nodes()) {
    for (int i = 0; i < (node->op ? node->op->num_visible : 1); ++i) {
      result.outputs.push_back({Ref<Node>::share(node), i});
    }
  }
  return result;
}

std::vector<std::string> Symbol::names(mxl_names which) const {
  std::vector<std::string> result;
  if (which == MXL_OUTPUTS) {
    for (const Edge& output : outputs) result.push_back(output_name(output));
    return result;
  }
  const std::vector<Node*> order = nodes();
  std::unordered_set<const Node*> states;
  for (const Node* node : order) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->op->roles[i] == Role::state) states.insert(node->inputs[i].node.get());
    }
  }
  for (const Node* node : order) {
    if (!node->op && (which == MXL_INPUTS || (which == MXL_AUXILIARY) == states.count(node))) {
      result.push_back(node->name);
    }
  }
  return result;
}

std::string Symbol::to_json() const {
  const std::vector<Node*> order = nodes();
  std::unordered_map<const Node*, size_t> positions;
  for (const Node* node : order) positions.emplace(node, positions.size());
  const auto edge = [&](const Edge& e) {
    return join("[", positions[e.node.get()], ",", e.output, ",0]");
  };
  const auto attr = [](const auto& a) { return json::member(a.first, json::quote(a.second)); };
  const auto node = [&](const Node* n) {
    return json::object({{"op", json::quote(n->op ? n->op->name : "null")},
                         {"name", json::quote(n->name)},
                         {"attrs", json::sequence(n->attrs, attr, "{}")},
                         {"inputs", json::sequence(n->inputs, edge)},
                         {"num_outputs", to_text(n->op ? n->op->num_outputs : 1)}});
  };
  return json::object(
      {{"nodes", json::sequence(order, node)}, {"heads", json::sequence(outputs, edge)}});
}

}  // namespace mxl
