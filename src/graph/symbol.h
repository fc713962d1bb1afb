// Graphs as users build them: immutable nodes that share their inputs.
#pragma once

#include <map>

#include "core/registry.h"

namespace mxl {

struct Node;

struct Edge {
  Ref<Node> node;
  int output = 0;
};

// An application of an operator or, with none, a variable.
struct Node final : RefCounted {
  ~Node() override { release_inputs(*this); }

  std::string name;
  Op op;
  std::map<std::string, std::string> attrs;  // as they were given
  std::vector<Edge> inputs;
  Type declared;  // a variable's __shape__ and __dtype__
  Ref<Node> next_to_free;
};

struct Symbol {
  std::vector<Edge> outputs;

  static Symbol variable(std::string name, Span<mxl_attr> attrs);
  // See mxl_symbol_compose.
  static Symbol compose(const Record& record, std::string name, Span<mxl_attr> attrs,
                        Span<const Symbol*> inputs, const char* const* keys);

  // Each node after its inputs, in MXNet's order, which is that of its argument lists.
  std::vector<Node*> nodes() const;
  Symbol internals() const;
  std::vector<std::string> names(mxl_names which) const;
  std::string to_json() const;
};

}  // namespace mxl
