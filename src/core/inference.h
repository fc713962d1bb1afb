// What an operator's inference works on. In a call every input is known. In a graph anything may
// be unknown, and what is found out about inputs flows back to the nodes that made them.
#pragma once

#include "core/operator.h"

namespace mxl {

// The types of one application of an operator.
struct Signature {
  const Operator& op;
  Span<Type*> inputs;  // only written where they are unknown
  Span<Type*> outputs;
  bool in_graph;

  int num_inputs() const { return inputs.size(); }
  int num_outputs() const { return outputs.size(); }
  std::string input_name(int i) const;
};

struct Shapes : Signature {
  const Shape& in(int i = 0) const { return inputs[i]->shape; }
  const Shape& out(int i = 0) const { return outputs[i]->shape; }

  // State what a shape must be, with kUnknown for extents that do not follow. They raise if it is
  // known to be something else.
  void input(int i, const Shape& expected) {
    if (in(i) != expected) merge_input(i, expected);
  }
  void output(int i, const Shape& expected) {
    out(i).has_rank() ? merge_output(i, expected) : void(outputs[i]->shape = expected);
  }
  void output(const Shape& expected) { output(0, expected); }
  // Input i and output j have one shape.
  void same(int i, int j);
  void all_same();
  // Raises unless input i has from `lowest` to `highest` axes. False if its rank is unknown.
  bool has_rank(int i, int lowest = 0, int highest = kMaxRank) const {
    if (in(i).rank() >= lowest && in(i).rank() <= highest) return true;
    if (in(i).has_rank()) refuse_rank(i, lowest, highest);
    return false;
  }

 private:
  void merge_input(int i, const Shape& expected);
  void merge_output(int i, const Shape& expected);
  [[noreturn]] void refuse_rank(int i, int lowest, int highest) const;
};

struct DTypes : Signature {
  DType in(int i = 0) const { return inputs[i]->dtype; }
  DType out(int i = 0) const { return outputs[i]->dtype; }

  // As for Shapes; DType::unknown states nothing.
  void input(int i, DType expected) {
    if (in(i) != expected) merge_input(i, expected);
  }
  void output(int i, DType expected) {
    out(i) == DType::unknown ? void(outputs[i]->dtype = expected) : check_output(i, expected);
  }
  void output(DType expected) { output(0, expected); }
  void same(int i, int j);
  // Everything but the index inputs.
  void all_same();

 private:
  void merge_input(int i, DType expected);
  void check_output(int i, DType expected) const;
};

// Runs both kinds of inference, as far as the operator can with what is known.
void infer(const Signature& signature);

}  // namespace mxl
