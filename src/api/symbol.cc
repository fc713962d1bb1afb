#include "api/boundary.h"
#include "core/json.h"
#include "graph/graph.h"

using namespace mxl;

mxl_status mxl_symbol_variable(const char* name, const mxl_attr* attrs, int num_attrs,
                               mxl_symbol** result) {
  return guarded(
      [&] { give(result, Symbol::variable(&given(name), given_attrs(attrs, num_attrs))); });
}

mxl_status mxl_symbol_compose(const mxl_record* record, const char* name, const mxl_attr* attrs,
                              int num_attrs, const mxl_symbol* const* inputs,
                              const char* const* keys, int num_inputs, mxl_symbol** result) {
  return guarded([&] {
    std::vector<const Symbol*> symbols;
    for (const mxl_symbol* input : given(inputs, num_inputs)) symbols.push_back(&given(input));
    give(result, Symbol::compose(given(record), &given(name), given_attrs(attrs, num_attrs),
                                 symbols, keys));
  });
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

mxl_status mxl_symbol_output(const mxl_symbol* symbol, int index, mxl_symbol** result) {
  return guarded([&] {
    const int count = given(symbol).outputs.size();
    if (index < 0 || index >= count) {
      fail(MXL_INDEX_ERROR, "a symbol with ", count, " outputs has no output ", index);
    }
    give(result, Symbol{{symbol->outputs[index]}});
  });
}

mxl_status mxl_symbol_internals(const mxl_symbol* symbol, mxl_symbol** result) {
  return guarded([&] { give(result, given(symbol).internals()); });
}

mxl_status mxl_symbol_list(const mxl_symbol* symbol, mxl_names which, char** text) {
  return guarded([&] { give(text, json::sequence(given(symbol).names(which), json::quote)); });
}

mxl_status mxl_symbol_describe(const mxl_symbol* symbol, char** text) {
  return guarded([&] { give(text, given(symbol).to_json()); });
}

mxl_status mxl_symbol_infer(const mxl_symbol* symbol, mxl_type* inputs, int num_inputs,
                            mxl_type* outputs, int num_outputs) {
  return guarded([&] {
    Graph graph(given(symbol));
    require(given(inputs, num_inputs).size() == static_cast<int>(graph.inputs.size()) &&
                given(outputs, num_outputs).size() == static_cast<int>(graph.outputs.size()),
            "the symbol has ", graph.inputs.size(), " inputs and ", graph.outputs.size(),
            " outputs");
    std::vector<Type> known;
    for (int i = 0; i < num_inputs; ++i) known.push_back(given_type(inputs[i]));
    graph.set_input_types(known);
    graph.infer_types();
    for (int i = 0; i < num_inputs; ++i) inputs[i] = to_c(graph.types[graph.inputs[i]]);
    for (int i = 0; i < num_outputs; ++i) outputs[i] = to_c(graph.types[graph.outputs[i]]);
  });
}
