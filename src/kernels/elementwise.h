// The loops of the elementwise formulas.
#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

// Rows of elements. Strides count elements; an operand that `repeats` has one value for each row.
struct Rows {
  struct Operand {
    const void* data;
    int64_t stride;
    bool repeats;
  };
  Operand a, b;
  void* out;  // may be exactly `a` or `b`
  int64_t rows, columns;
  const void* head = nullptr;  // for a binary gradient; laid out like `out`
};

using ElementLoop = void (*)(const Rows&);

// `formula` is a position in UnaryFormulas or BinaryFormulas. The result is null where the formula
// has no such loop. A unary map ignores `b`; its gradient takes the head and the saved value.
template <Isa, class T>
ElementLoop unary_loop(int formula);
template <Isa, class T>
ElementLoop unary_gradient_loop(int formula);
template <Isa, class T>
ElementLoop binary_loop(int formula);
template <Isa, class T>
ElementLoop binary_gradient_loop(int formula, bool of_right);

}  // namespace mxl
