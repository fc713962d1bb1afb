// Dispatch: the one way in which operators are run, and where the rules for all of them are kept.
#pragma once

#include "core/attribute.h"
#include "core/operator.h"

namespace mxl {

// Infers, computes and records. The results may be views of the inputs.
Arrays invoke_all(const Operator& op, const Inputs& in);
// Whether the call can take the operator's short cut, and then the call itself, into a blank array.
inline bool is_flat(const Operator& op, const Inputs& in) {
  constexpr int64_t kMostElements = 8192;  // too few for threads
  return op.traits.flat && in.size() == op.num_inputs() && in[0].dtype() == DType::float32 &&
         in[0].size() <= kMostElements && (in.size() == 1 || in[1].type() == in[0].type());
}
void invoke_flat(const Operator& op, const Inputs& in, Array& out);
// The first result.
Array invoke(const Operator& op, const Inputs& in);
inline Array invoke(const Op& op, const Inputs& in) { return invoke(*op, in); }
// By name: call("sum", {x}, {{"axis", 0}}).
Array call(std::string_view name, const Inputs& in, std::initializer_list<Attr> attrs = {});

// For plans, which infer ahead of time: `out` holds an array of the right type for every output,
// blank or, for an operator that works in place, with storage.
void execute(const Operator& op, const Inputs& in, Arrays& out);

// As users call: only the visible results, none of which shares storage with another array.
Arrays invoke_fresh(const Operator& op, const Inputs& in);
// Writes the visible results over `targets`, as if the inputs were read first.
void invoke_into(const Operator& op, const Inputs& in, Span<Array*> targets);

[[noreturn]] void refuse_input_count(const Operator& op, int count);
inline void check_input_count(const Operator& op, int count) {
  if (count != op.num_inputs()) refuse_input_count(op, count);
}
// Whether a call with these inputs goes on the tape.
bool is_recorded(const Inputs& in);
// Raises if autograd could not follow a write of these inputs, or of results from them.
void check_write(const Array& target, const Inputs& in);

}  // namespace mxl
