#include <algorithm>

#include "api/boundary.h"
#include "core/json.h"
#include "graph/control_flow.h"
#include "graph/tape_symbol.h"

using namespace mxl;

namespace {

std::vector<const Symbol*> given_symbols(const mxl_symbol* const* symbols, int count) {
  std::vector<const Symbol*> result;
  for (const mxl_symbol* symbol : given(symbols, count)) result.push_back(&given(symbol));
  return result;
}

void give_unless_empty(mxl_symbol** result, Symbol&& symbol) {
  given(result) = nullptr;
  if (!symbol.outputs.empty()) give(result, std::move(symbol));
}

}  // namespace

mxl_status mxl_symbol_variable(const char* name, const mxl_attr* attrs, int num_attrs,
                               mxl_symbol** result) {
  return guarded(
      [&] { give(result, Symbol::variable(&given(name), given_attrs(attrs, num_attrs))); });
}

mxl_status mxl_symbol_compose(const mxl_record* record, const char* name, const mxl_attr* attrs,
                              int num_attrs, const mxl_symbol* const* inputs,
                              const char* const* keys, int num_inputs, mxl_symbol** result) {
  return guarded([&] {
    give(result, Symbol::compose(given(record), &given(name), given_attrs(attrs, num_attrs),
                                 given_symbols(inputs, num_inputs), keys));
  });
}

mxl_status mxl_symbol_control_flow(const char* kind, const char* name, const mxl_attr* attrs,
                                   int num_attrs, const mxl_symbol* const* subgraphs,
                                   int num_subgraphs, const mxl_symbol* const* inputs,
                                   int num_inputs, mxl_symbol** result) {
  return guarded([&] {
    give(result,
         control_flow(&given(kind), &given(name), given_attrs(attrs, num_attrs),
                      given_symbols(subgraphs, num_subgraphs), given_symbols(inputs, num_inputs)));
  });
}

mxl_status mxl_symbol_from_tape(const mxl_array* array, mxl_symbol** result) {
  return guarded([&] { give(result, tape_symbol(given(array))); });
}

mxl_status mxl_symbol_group(const mxl_symbol* const* symbols, int count, mxl_symbol** result) {
  return guarded([&] {
    require(count > 0, "a group needs at least one symbol");
    Symbol group;
    for (const mxl_symbol* symbol : given(symbols, count)) {
      for (const Edge& output : given(symbol).outputs) group.outputs.push_back(output);
    }
    give(result, std::move(group));
  });
}

void mxl_symbol_free(mxl_symbol* symbol) { delete symbol; }

int mxl_symbol_num_outputs(const mxl_symbol* symbol) { return symbol ? symbol->outputs.size() : 0; }

const char* mxl_symbol_name(const mxl_symbol* symbol) {
  const Node* head = symbol ? symbol->head() : nullptr;
  return head ? head->name.c_str() : nullptr;
}

mxl_status mxl_symbol_output(const mxl_symbol* symbol, int index, mxl_symbol** result) {
  return guarded([&] {
    const int count = given(symbol).outputs.size();
    if (index < 0 || index >= count) {
      fail(MXL_INDEX_ERROR, "a symbol with ", count, " outputs has no output ", index);
    }
    give(result, Symbol{{symbol->outputs[index]}});
  });
}

mxl_status mxl_symbol_node_output(const mxl_symbol* symbol, int index, mxl_symbol** result) {
  return guarded([&] {
    const Ref<Node>& node = given(symbol).outputs[0].node;
    if (index < 0 || index >= (node->op ? node->op->num_outputs : 1)) {
      fail(MXL_INDEX_ERROR, "the node '", node->name, "' has no output ", index);
    }
    give(result, Symbol{{{node, index}}});
  });
}

mxl_status mxl_symbol_children(const mxl_symbol* symbol, mxl_symbol** result) {
  return guarded([&] { give_unless_empty(result, given(symbol).children()); });
}

mxl_status mxl_symbol_substitute(mxl_symbol* symbol, const mxl_symbol* const* inputs,
                                 int num_inputs) {
  return guarded([&] {
    const auto handles = given(inputs, num_inputs);
    const std::vector<const Symbol*> symbols(handles.begin(), handles.end());
    given(symbol).outputs = given(symbol).substituted(symbols).outputs;
  });
}

mxl_status mxl_symbol_cut(const mxl_symbol* symbol, const mxl_symbol* mark, mxl_symbol** subgraph,
                          mxl_symbol** captured) {
  return guarded([&] {
    given(subgraph);
    auto [inside, outside] = given(symbol).cut(*given(mark).outputs[0].node);
    give_unless_empty(captured, std::move(outside));
    give(subgraph, std::move(inside));
  });
}

mxl_status mxl_symbol_set_attrs(const mxl_symbol* symbol, const mxl_attr* attrs, int num_attrs) {
  return guarded([&] { given(symbol).set_attrs(given_attrs(attrs, num_attrs)); });
}

mxl_status mxl_symbol_head(const mxl_symbol* symbol, char** text) {
  return guarded([&] {
    const Node* head = given(symbol).head();
    give(text, head ? head->to_json() : "null");
  });
}

mxl_status mxl_symbol_internals(const mxl_symbol* symbol, mxl_symbol** result) {
  return guarded([&] { give(result, given(symbol).internals()); });
}

mxl_status mxl_symbol_list(const mxl_symbol* symbol, mxl_names which, char** text) {
  const unsigned number = which;  // C can pass any
  return guarded([&] {
    require(number <= MXL_OUTPUTS, "there is no list of names numbered ", number);
    give(text, json::sequence(given(symbol).names(mxl_names(number)), json::quote));
  });
}

mxl_status mxl_symbol_describe(const mxl_symbol* symbol, char** text) {
  return guarded([&] { give(text, given(symbol).to_json()); });
}

mxl_status mxl_symbol_infer(const mxl_symbol* symbol, mxl_type* inputs, int num_inputs,
                            mxl_type* outputs, int num_outputs) {
  return guarded([&] {
    std::vector<Type> input_types, output_types(given(outputs, num_outputs).size());
    for (const mxl_type& type : given(inputs, num_inputs)) input_types.push_back(given_type(type));
    given(symbol).infer(input_types, output_types);
    std::transform(input_types.begin(), input_types.end(), inputs, to_c);
    std::transform(output_types.begin(), output_types.end(), outputs, to_c);
  });
}
