// What every file of operator records includes: the core, and the operators that gradients and
// compositions use most, as functions. All of these are recorded. Others are reached with call().
#pragma once

#include <algorithm>

#include "core/backward.h"
#include "core/inference.h"
#include "core/invoke.h"
#include "core/mode.h"
#include "core/registry.h"
#include "platform/parallel.h"

namespace mxl {

// Arithmetic broadcasts. Comparisons give 1 or 0 in the operands' dtype.
#define MXL_DECLARE_OPERATOR(symbol)                     \
  Array operator symbol(const Array& a, const Array& b); \
  Array operator symbol(const Array& a, Scalar b);
MXL_DECLARE_OPERATOR(+)
MXL_DECLARE_OPERATOR(-)
MXL_DECLARE_OPERATOR(*)
MXL_DECLARE_OPERATOR(/)
MXL_DECLARE_OPERATOR(==)
MXL_DECLARE_OPERATOR(!=)
MXL_DECLARE_OPERATOR(<)
MXL_DECLARE_OPERATOR(<=)
MXL_DECLARE_OPERATOR(>)
MXL_DECLARE_OPERATOR(>=)
#undef MXL_DECLARE_OPERATOR
Array operator+(Scalar a, const Array& b);
Array operator-(Scalar a, const Array& b);
Array operator*(Scalar a, const Array& b);
Array operator/(Scalar a, const Array& b);
Array operator-(const Array& x);

// These give x itself, or a view of it, where they can.
Array cast(const Array& x, DType dtype);
Array reshape(const Array& x, const Shape& shape);
Array transpose(const Array& x, Span<int64_t> axes);
Array broadcast_to(const Array& x, const Shape& shape);
// The inverse of a broadcast: sums the axes that `shape` lacks or has as 1.
Array sum_to(const Array& x, const Shape& shape);

// (..., m, k) times (..., k, n), for equal leading axes; a flag swaps an operand's last two axes.
Array matmul(const Array& a, const Array& b, bool transpose_a = false, bool transpose_b = false);

}  // namespace mxl
