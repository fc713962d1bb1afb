// Graphs as users build them: nodes that share their inputs. Only their attributes ever change.
#pragma once

#include <map>

#include "core/registry.h"

namespace mxl {

struct Node;

struct Edge {
  Ref<Node> node;
  int output = 0;

  std::string name() const;
};

struct Symbol {
  std::vector<Edge> outputs;

  static Symbol variable(std::string name, Span<mxl_attr> attrs);
  // See mxl_symbol_compose.
  static Symbol compose(const Record& record, std::string name, Span<mxl_attr> attrs,
                        Span<const Symbol*> inputs, const char* const* keys);
  // The same for an operator that has been made from these attributes already.
  static Symbol apply(Op op, std::string name, Span<mxl_attr> attrs, Span<const Symbol*> inputs,
                      const char* const* keys);

  // The node that makes all the outputs, or null if several do.
  Node* head() const;
  void set_attrs(Span<mxl_attr> attrs) const;

  // Each node after its inputs, in MXNet's order, which is that of its argument lists.
  std::vector<Node*> nodes() const;
  Symbol internals() const;
  Symbol children() const;
  // See mxl_symbol_substitute.
  Symbol substituted(Span<const Symbol*> inputs) const;
  // See mxl_symbol_cut.
  std::pair<Symbol, Symbol> cut(const Node& mark) const;

  // Completes the types of MXL_INPUTS and of the outputs.
  void infer(std::vector<Type>& input_types, std::vector<Type>& output_types) const;
  std::vector<std::string> names(mxl_names which) const;
  std::string to_json() const;
};

// An application of an operator or, with none, a variable.
struct Node final : RefCounted {
  Node();
  ~Node() override { release_inputs(*this); }
  // Without the inputs.
  std::string to_json() const;

  const uint64_t serial;  // greater than that of every older node
  std::string name;
  Op op;
  std::map<std::string, std::string> attrs;  // as they were given
  std::vector<Edge> inputs;
  std::vector<Symbol> subgraphs;  // the bodies of a control-flow operator
  Type declared;                  // a variable's __shape__ and __dtype__
  Ref<Node> next_to_free;
};

}  // namespace mxl
