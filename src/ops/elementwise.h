// Runs the loops of kernels/elementwise.h over arrays, and makes the formulas work on arrays.
#pragma once

#include "kernels/binary_formulas.h"
#include "kernels/elementwise.h"
#include "ops/ops.h"

namespace mxl {

// An array, or a number that is repeated.
struct Operand {
  Operand(const Array& array) : data(array.data()), shape(&array.shape()), dtype(array.dtype()) {}
  Operand(const void* number, DType type)
      : data(static_cast<const std::byte*>(number)), dtype(type) {}

  const std::byte* data;
  const Shape* shape = nullptr;
  DType dtype;
};

// The dtype in which a formula is computed for data of `dtype`.
inline DType formula_dtype(bool exact_on_integers, DType dtype) {
  return working_dtype(exact_on_integers ? Computes::numbers : Computes::floats, dtype);
}

// out = loop(a, b), broadcasting. The loop works in `working`, and anything of another dtype is
// converted in small pieces. With a `head`, all must have that dtype.
void map_elements(ElementLoop loop, DType working, const Operand& a, const Operand& b,
                  const Array& out, const Array* head = nullptr);

// By position in UnaryFormulas and BinaryFormulas.
const Operator& unary_operator(int formula);
const Operator& binary_operator(int formula);

template <>
struct formula::Evaluator<Array> {
  template <class F>
  static Array apply(const Array& x) {
    return invoke(unary_operator(position<F>(UnaryFormulas{})), {x});
  }
  template <class F>
  static Array apply(const Array& a, const Array& b) {
    return invoke(binary_operator(position<F>(BinaryFormulas{})), {a, b});
  }
};

}  // namespace mxl
