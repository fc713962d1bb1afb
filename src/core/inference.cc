#include "core/inference.h"

#include "core/setup.h"

namespace mxl {

std::string Signature::input_name(int i) const { return describe(op).used_inputs()[i]; }

void Shapes::merge_input(int i, const Shape& expected) {
  Shape merged = in(i);
  if (!merge(merged, expected)) {
    fail(MXL_VALUE_ERROR, input_name(i), " must have the shape ", expected, ", not ", in(i));
  }
  if (in_graph) inputs[i]->shape = merged;
}

void Shapes::merge_output(int i, const Shape& expected) {
  require(merge(outputs[i]->shape, expected), "the inputs give an output of shape ", expected,
          ", but it is used as ", out(i));
}

void Shapes::same(int i, int j) {
  output(j, in(i));
  if (in_graph) input(i, out(j));
}

void Shapes::all_same() {
  for (int i = 1; i < num_inputs(); ++i) {
    input(i, in(0));
    if (in_graph) input(0, in(i));
  }
  for (int j = 0; j < num_outputs(); ++j) same(0, j);
  for (int i = 1; in_graph && i < num_inputs(); ++i) input(i, in(0));
}

void Shapes::refuse_rank(int i, int lowest, int highest) const {
  const std::string range = lowest == highest     ? to_text(lowest)
                            : highest == kMaxRank ? join("at least ", lowest)
                                                  : join(lowest, " to ", highest);
  fail(MXL_VALUE_ERROR, input_name(i), " must have ", range, " axes, but has the shape ", in(i));
}

void DTypes::merge_input(int i, DType expected) {
  if (expected == DType::unknown) return;
  if (in(i) != DType::unknown) {
    fail(MXL_TYPE_ERROR, input_name(i), " must be ", expected, ", not ", in(i),
         "; convert it with astype");
  }
  inputs[i]->dtype = expected;
}

void DTypes::check_output(int i, DType expected) const {
  if (expected == DType::unknown || out(i) == expected) return;
  fail(MXL_TYPE_ERROR, "the inputs give a ", expected, " output, but it is used as ", out(i));
}

void DTypes::same(int i, int j) {
  output(j, in(i));
  input(i, out(j));
}

void DTypes::all_same() {
  DType common = DType::unknown;
  for (int i = 0; i < num_inputs() && common == DType::unknown; ++i) {
    if (op.roles[i] != Role::index) common = in(i);
  }
  for (int j = 0; j < num_outputs() && common == DType::unknown; ++j) common = out(j);
  for (int i = 0; i < num_inputs(); ++i) {
    if (op.roles[i] != Role::index) input(i, common);
  }
  for (int j = 0; j < num_outputs(); ++j) output(j, common);
}

void infer(const Signature& signature) {
  const Operator& op = signature.op;
  DTypes dtypes{signature};
  op.infer_dtypes(dtypes);
  bool shapes_known = true;
  for (int i = 0; i < signature.num_inputs(); ++i) {
    const Type& type = *signature.inputs[i];
    if (signature.in_graph) shapes_known &= type.shape.is_known();
    if (type.dtype > DType::float16 && op.traits.computes == Computes::floats_only &&
        op.roles[i] != Role::index) {
      fail(MXL_TYPE_ERROR, signature.input_name(i), " must be floating-point, not ", type.dtype);
    }
  }
  Shapes shapes{signature};
  if (shapes_known || op.traits.partial_shapes) op.infer_shapes(shapes);
}

}  // namespace mxl
