#include "api/boundary.h"
#include "core/invoke.h"
#include "core/json.h"
#include "graph/graph_operator.h"

using namespace mxl;

mxl_status mxl_record_list(char** text) {
  return guarded([&] { give(text, json::sequence(operator_names(), json::quote)); });
}

mxl_status mxl_record_find(const char* name, const mxl_record** result) {
  return guarded(
      [&] { given(result) = reinterpret_cast<const mxl_record*>(&find_record(&given(name))); });
}

mxl_status mxl_record_describe(const mxl_record* handle, char** text) {
  return guarded([&] {
    const Record& record = given(handle);
    const Description description = record.describe();
    const auto input = [](const Description::Input& i) { return json::quote(i.name); };
    const auto attribute = [](const Description::Attribute& a) {
      return json::object({{"name", json::quote(a.name)},
                           {"type", json::quote(a.type)},
                           {"default", a.is_required ? "null" : json::quote(a.value)},
                           {"doc", json::quote(a.doc)}});
    };
    give(text, json::object({{"name", json::quote(record.name)},
                             {"doc", json::quote(record.doc)},
                             {"variadic", json::boolean(description.is_variadic)},
                             {"inputs", json::sequence(description.inputs, input)},
                             {"attributes", json::sequence(description.attributes, attribute)}}));
  });
}

mxl_status mxl_op_create(const mxl_record* record, int num_inputs, const mxl_attr* attrs,
                         int num_attrs, mxl_op** result) {
  return guarded([&] {
    constexpr int kMostInputs = 1 << 24;
    require(num_inputs >= 0 && num_inputs <= kMostInputs, "an operator cannot have ", num_inputs,
            " inputs");
    Op op = given(record).create(num_inputs, given_attrs(attrs, num_attrs));
    check_input_count(*op, num_inputs);
    mxl_op*& slot = given(result);
    slot = to_handle(std::move(op));
  });
}

mxl_status mxl_op_from_symbol(const mxl_symbol* symbol, mxl_op** result) {
  return guarded([&] {
    mxl_op*& slot = given(result);
    slot = to_handle(graph_operator(given(symbol)));
  });
}

void mxl_op_free(mxl_op* op) {
  if (op) reinterpret_cast<const Operator*>(op)->release();
}

int mxl_op_num_outputs(const mxl_op* op) { return op ? given(op).num_visible : 0; }

mxl_status mxl_op_invoke(const mxl_op* handle, const mxl_array* const* inputs, int num_inputs,
                         mxl_array** outputs, int num_outputs) {
  return guarded([&] {
    const Operator& op = given(handle);
    require(given(outputs, num_outputs).size() == op.num_visible, op.name, ": it has ",
            op.num_visible, " outputs, not ", num_outputs);
    const Inputs in = given_arrays(inputs, num_inputs);
    if (is_flat(op, in)) {
      auto result = std::make_unique<mxl_array>();
      invoke_flat(op, in, *result);
      outputs[0] = result.release();
      return;
    }
    Arrays results = invoke_fresh(op, in);
    for (int i = 0; i < num_outputs; ++i) give(outputs + i, std::move(results[i]));
  });
}

mxl_status mxl_op_invoke_into(const mxl_op* op, const mxl_array* const* inputs, int num_inputs,
                              mxl_array* const* outputs, int num_outputs) {
  return guarded([&] {
    SmallVector<Array*, 4> targets;
    for (mxl_array* output : given(outputs, num_outputs)) targets.push_back(&given(output));
    invoke_into(given(op), given_arrays(inputs, num_inputs), targets);
  });
}
