// What a symbol tells about itself: names, types and JSON.
#include <unordered_map>
#include <unordered_set>

#include "core/json.h"
#include "graph/graph.h"

namespace mxl {
namespace {

std::string output_name(const Node& node, const std::string& output) {
  return node.name.empty() ? output : node.name + "_" + output;
}

std::vector<std::string> output_names(const std::vector<Edge>& outputs) {
  std::vector<std::string> names;
  std::unordered_map<const Node*, std::vector<std::string>> described;
  for (const Edge& edge : outputs) {
    const Node& node = *edge.node;
    if (node.op && !described.count(&node)) described[&node] = describe(*node.op).outputs;
    names.push_back(node.op ? output_name(node, described[&node][edge.output]) : node.name);
  }
  return names;
}

// An index input can have any dtype, so none follows for it. As in MXNet, labels and lengths
// default to that of the data. Returns whether any input got a dtype.
bool give_default_index_dtypes(Graph& graph) {
  const std::unordered_set<ValueId> inputs(graph.inputs.begin(), graph.inputs.end());
  bool has_given = false;
  for (const Step& step : graph.steps) {
    const DType result = graph.types[step.outputs[0]].dtype;
    for (int i = 0; i < step.inputs.size() && result != DType::unknown; ++i) {
      DType& dtype = graph.types[step.inputs[i]].dtype;
      if (step.op->roles[i] != Role::index || dtype != DType::unknown) continue;
      if (!inputs.count(step.inputs[i])) continue;
      const std::string name = describe(*step.op).used_inputs()[i];
      dtype = name == "label" || name == "sequence_length" ? result : DType::float32;
      has_given = true;
    }
  }
  return has_given;
}

std::string node_json(const Node& node, const std::string& inputs, const std::string& subgraphs) {
  const auto attr = [](const auto& a) { return json::member(a.first, json::quote(a.second)); };
  return json::object({{"op", json::quote(node.op ? node.op->name : "null")},
                       {"name", json::quote(node.name)},
                       {"attrs", json::sequence(node.attrs, attr, "{}")},
                       {"inputs", inputs},
                       {"subgraphs", subgraphs},
                       {"num_outputs", to_text(node.op ? node.op->num_outputs : 1)}});
}

}  // namespace

std::string Edge::name() const { return output_names({*this})[0]; }

std::vector<std::string> Symbol::names(mxl_names which) const {
  if (which == MXL_OUTPUTS) return output_names(outputs);
  const std::vector<Node*> order = nodes();
  std::unordered_set<const Node*> states;
  for (const Node* node : order) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->op->roles[i] == Role::state) states.insert(node->inputs[i].node.get());
    }
  }
  std::vector<std::string> result;
  for (const Node* node : order) {
    if (!node->op && (which == MXL_INPUTS || (which == MXL_AUXILIARY) == states.count(node))) {
      result.push_back(node->name);
    }
  }
  return result;
}

void Symbol::infer(std::vector<Type>& input_types, std::vector<Type>& output_types) const {
  Graph graph(*this);
  require(input_types.size() == graph.inputs.size() && output_types.size() == outputs.size(),
          "the symbol has ", graph.inputs.size(), " inputs and ", outputs.size(), " outputs");
  graph.set_input_types(input_types);
  graph.infer_types();
  if (give_default_index_dtypes(graph)) graph.infer_types();
  for (size_t i = 0; i < input_types.size(); ++i) input_types[i] = graph.types[graph.inputs[i]];
  for (size_t i = 0; i < outputs.size(); ++i) output_types[i] = graph.types[graph.outputs[i]];
}

std::string Node::to_json() const { return node_json(*this, "null", "null"); }

std::string Symbol::to_json() const {
  const std::vector<Node*> order = nodes();
  std::unordered_map<const Node*, size_t> positions;
  for (const Node* node : order) positions.emplace(node, positions.size());
  const auto edge = [&](const Edge& e) {
    return join("[", positions[e.node.get()], ",", e.output, ",0]");
  };
  const auto subgraph = [](const Symbol& body) { return body.to_json(); };
  const auto node = [&](const Node* n) {
    return node_json(*n, json::sequence(n->inputs, edge), json::sequence(n->subgraphs, subgraph));
  };
  return json::object(
      {{"nodes", json::sequence(order, node)}, {"heads", json::sequence(outputs, edge)}});
}

}  // namespace mxl
