// Walking the graph of a symbol, and copying it with changes.
#include <unordered_map>
#include <unordered_set>

#include "graph/symbol.h"

namespace mxl {
namespace {

// The nodes for which `is_inside` holds and that are reached through such nodes alone.
std::vector<Node*> in_order(const std::vector<Edge>& outputs,
                            FunctionRef<bool(const Node&)> is_inside) {
  std::vector<Node*> order;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<Node*, size_t>> path;  // each with the next input to look at
  const auto enter = [&](const Edge& edge) {
    Node* node = edge.node.get();
    if (is_inside(*node) && seen.insert(node).second) path.emplace_back(node, 0);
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

Ref<Node> copy_without_inputs(const Node& node) {
  auto copy = make_ref<Node>();
  copy->name = node.name;
  copy->op = node.op;
  copy->attrs = node.attrs;
  copy->subgraphs = node.subgraphs;
  copy->declared = node.declared;
  return copy;
}

// Copies the nodes for which `is_inside` holds. `outside` gives what stands in for another's
// output.
Symbol copy_part(const Symbol& symbol, FunctionRef<bool(const Node&)> is_inside,
                 FunctionRef<Edge(const Edge&)> outside) {
  std::unordered_map<const Node*, Ref<Node>> copies;
  const auto copied = [&](const Edge& edge) {
    return is_inside(*edge.node) ? Edge{copies[edge.node.get()], edge.output} : outside(edge);
  };
  for (const Node* node : in_order(symbol.outputs, is_inside)) {
    Ref<Node> copy = copy_without_inputs(*node);
    for (const Edge& input : node->inputs) copy->inputs.push_back(copied(input));
    copies[node] = std::move(copy);
  }
  Symbol result;
  for (const Edge& output : symbol.outputs) result.outputs.push_back(copied(output));
  return result;
}

}  // namespace

std::vector<Node*> Symbol::nodes() const {
  return in_order(outputs, [](const Node&) { return true; });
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

Symbol Symbol::children() const {
  Symbol result;
  std::unordered_set<const Node*> seen;
  for (const Edge& output : outputs) {
    if (!seen.insert(output.node.get()).second) continue;
    for (const Edge& input : output.node->inputs) result.outputs.push_back(input);
  }
  return result;
}

Symbol Symbol::substituted(Span<const Symbol*> inputs) const {
  std::unordered_map<const Node*, Edge> replacements;
  int count = 0;
  for (const Node* node : nodes()) {
    if (node->op || count++ >= inputs.size() || !inputs[count - 1]) continue;
    const std::vector<Edge>& given = inputs[count - 1]->outputs;
    require(given.size() == 1, "the symbol for ", node->name, " has ", given.size(),
            " outputs; pick one of them");
    replacements[node] = given[0];
  }
  require(inputs.size() == 0 || inputs.size() == count, "the graph takes ", count, " inputs, not ",
          inputs.size());
  return copy_part(
      *this, [&](const Node& node) { return !replacements.count(&node); },
      [&](const Edge& edge) { return replacements[edge.node.get()]; });
}

std::pair<Symbol, Symbol> Symbol::cut(const Node& mark) const {
  std::map<std::pair<const Node*, int>, Ref<Node>> stand_ins;
  std::unordered_map<const Node*, Edge> originals;
  const auto stand_in = [&](const Edge& edge) {
    Ref<Node>& variable = stand_ins[{edge.node.get(), edge.output}];
    if (!variable) {
      variable = make_ref<Node>();
      variable->name = edge.name();
      originals[variable.get()] = edge;
    }
    return Edge{variable, 0};
  };
  const Symbol inside = copy_part(
      *this, [&](const Node& node) { return node.op && node.serial > mark.serial; }, stand_in);
  Symbol captured;
  for (const Node* node : inside.nodes()) {
    if (!node->op) captured.outputs.push_back(originals[node]);
  }
  return {inside, captured};
}

}  // namespace mxl
