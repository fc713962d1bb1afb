// Dispatch: the one way in which operators are run, and where the rules for all of them are kept.
#pragma once

#include "core/attribute.h"
#include "core/operator.h"

namespace mxl {

// Infers, computes and records. The results may be views of the inputs.
Arrays invoke_all(const Operator& op, const Inputs& in);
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

void check_input_count(const Operator& op, int count);
// Whether a call with these inputs goes on the tape.
bool is_recorded(const Inputs& in);
// Raises if autograd could not follow a write of these inputs, or of results from them.
void check_write(const Array& target, const Inputs& in);

}  // namespace mxl
