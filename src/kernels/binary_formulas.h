// The binary operators. Each gives up to four: on equal shapes, broadcasting, with a scalar on the
// right, and with one on the left. left(g, a, b) and right(g, a, b) are the two gradients.
#pragma once

#include <cstdint>

#include "kernels/unary_formulas.h"

// clang-format off
namespace mxl::formula {

struct BinaryNames {
  const char *same_shape, *broadcast, *scalar, *reversed_scalar = nullptr;
};

struct Add : Formula<Reads::nothing, kIntegers> {
  static constexpr BinaryNames names{"elemwise_add _add _plus _Plus _grad_add",
                                     "broadcast_add broadcast_plus", "_plus_scalar _PlusScalar"};
  static constexpr auto doc = "The sum, a + b.";
  template <class V> static V map(V a, V b) { return a + b; }
  template <class V> static V left(const V& g, const V&, const V&) { return g; }
  template <class V> static V right(const V& g, const V&, const V&) { return g; }
};

struct Subtract : Formula<Reads::nothing, kIntegers> {
  static constexpr BinaryNames names{"elemwise_sub _sub _minus _Minus",
                                     "broadcast_sub broadcast_minus", "_minus_scalar _MinusScalar",
                                     "_rminus_scalar _RMinusScalar"};
  static constexpr auto doc = "The difference, a - b.";
  template <class V> static V map(V a, V b) { return a - b; }
  template <class V> static V left(const V& g, const V&, const V&) { return g; }
  template <class V> static V right(const V& g, const V&, const V&) { return -g; }
};

struct Multiply : Formula<Reads::input, kIntegers> {
  static constexpr BinaryNames names{"elemwise_mul _mul _Mul", "broadcast_mul",
                                     "_mul_scalar _MulScalar"};
  static constexpr auto doc = "The product, a * b.";
  template <class V> static V map(V a, V b) { return a * b; }
  template <class V> static V left(const V& g, const V&, const V& b) { return g * b; }
  template <class V> static V right(const V& g, const V& a, const V&) { return g * a; }
};

struct Divide : Formula<Reads::input, kIntegers> {
  static constexpr BinaryNames names{"elemwise_div _div _Div", "broadcast_div",
                                     "_div_scalar _DivScalar", "_rdiv_scalar _RDivScalar"};
  static constexpr auto doc = "The quotient, a / b. On integers it is truncated, and 0 if b is 0.";
  template <class V> static V map(V a, V b) {
    if constexpr (std::is_floating_point_v<typename V::Element>) return a / b;
    // The CPU traps on a zero divisor, and on the lowest integer over -1.
    return each_lane([](auto x, auto y) { return y == 0 ? 0 : y == -1 ? -x : x / y; }, a, b);
  }
  template <class V> static V left(const V& g, const V&, const V& b) { return g / b; }
  template <class V> static V right(const V& g, const V& a, const V& b) { return -g * (a / b) / b; }
};

struct Modulo : Formula<Reads::input, kIntegers> {
  static constexpr BinaryNames names{"_mod _Mod", "broadcast_mod", "_mod_scalar _ModScalar",
                                     "_rmod_scalar _RModScalar"};
  static constexpr auto doc = "The remainder of a / b, with the sign of b; 0 if b is 0.";
  template <class V> static V map(V a, V b) {
    V rest;
    if constexpr (std::is_floating_point_v<typename V::Element>) {
      rest = select(b == 0, 0, fmod(a, b));
    } else {
      rest = each_lane([](auto x, auto y) { return y == 0 || y == -1 ? 0 : x % y; }, a, b);
    }
    return select((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest);
  }
  template <class V> static V left(const V& g, const V&, const V&) { return g; }
  template <class V> static V right(const V& g, const V& a, const V& b) {
    return -g * apply<Floor>(a / b);
  }
};

struct Power : Formula<Reads::input, kIntegers> {
  static constexpr BinaryNames names{"_power _Power", "broadcast_power",
                                     "_power_scalar _PowerScalar", "_rpower_scalar _RPowerScalar"};
  static constexpr auto doc = "a to the power b.";
  static int64_t of_integers(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    int64_t result = 1;
    for (; exponent != 0; exponent /= 2, base *= base) result *= exponent % 2 ? base : 1;
    return result;
  }
  template <class V> static V map(V a, V b) {
    if constexpr (std::is_floating_point_v<typename V::Element>) {
      const V common = select(b == 1, a, a * a);
      const auto is_other = (b != 1) & (b != 2);
      return any_lane(is_other) ? select(is_other, pow(a, b), common) : common;
    } else {
      return each_lane(of_integers, a, b);
    }
  }
  // The comparisons keep 0 * infinity out of the slopes of a^0 and 0^b, which are 0.
  template <class V> static V left(const V& g, const V& a, const V& b) {
    return g * b * apply<Power>(a, b - 1 + V(a == 0) * V(b == 0));
  }
  template <class V> static V right(const V& g, const V& a, const V& b) {
    return g * apply<Power>(a, b) * apply<Log>(a + (a == 0));
  }
};

struct Maximum : Formula<Reads::input, kIntegers> {
  static constexpr BinaryNames names{"_maximum _Maximum", "broadcast_maximum",
                                     "_maximum_scalar _MaximumScalar"};
  static constexpr auto doc = "The larger of a and b. In a tie, a gets the gradient.";
  template <class V> static V map(V a, V b) { return maximum(a, b); }
  template <class V> static V left(const V& g, const V& a, const V& b) { return g * (a >= b); }
  template <class V> static V right(const V& g, const V& a, const V& b) { return g * (a < b); }
};

struct Minimum : Formula<Reads::input, kIntegers> {
  static constexpr BinaryNames names{"_minimum _Minimum", "broadcast_minimum",
                                     "_minimum_scalar _MinimumScalar"};
  static constexpr auto doc = "The smaller of a and b. In a tie, a gets the gradient.";
  template <class V> static V map(V a, V b) { return minimum(a, b); }
  template <class V> static V left(const V& g, const V& a, const V& b) { return g * (a <= b); }
  template <class V> static V right(const V& g, const V& a, const V& b) { return g * (a > b); }
};

struct Hypot : Formula<Reads::input> {
  static constexpr BinaryNames names{"_hypot _Hypot", "broadcast_hypot",
                                     "_hypot_scalar _HypotScalar"};
  static constexpr auto doc = "The length of the vector (a, b).";
  template <class V> static V map(V a, V b) { return hypot(a, b); }
  template <class V> static V left(const V& g, const V& a, const V& b) {
    return g * a / apply<Hypot>(a, b);
  }
  template <class V> static V right(const V& g, const V& a, const V& b) { return left(g, b, a); }
};

using Predicate = Formula<Reads::no_gradient, kIntegers>;

struct Equal : Predicate {
  static constexpr BinaryNames names{"_equal _Equal", "broadcast_equal",
                                     "_equal_scalar _EqualScalar"};
  static constexpr auto doc = "1 where a == b, else 0.";
  template <class V> static V map(V a, V b) { return a == b; }
};

struct NotEqual : Predicate {
  static constexpr BinaryNames names{"_not_equal _Not_Equal", "broadcast_not_equal",
                                     "_not_equal_scalar _NotEqualScalar"};
  static constexpr auto doc = "1 where a != b, else 0.";
  template <class V> static V map(V a, V b) { return a != b; }
};

struct Greater : Predicate {
  static constexpr BinaryNames names{"_greater _Greater", "broadcast_greater",
                                     "_greater_scalar _GreaterScalar"};
  static constexpr auto doc = "1 where a > b, else 0.";
  template <class V> static V map(V a, V b) { return a > b; }
};

struct GreaterEqual : Predicate {
  static constexpr BinaryNames names{"_greater_equal _Greater_Equal", "broadcast_greater_equal",
                                     "_greater_equal_scalar _GreaterEqualScalar"};
  static constexpr auto doc = "1 where a >= b, else 0.";
  template <class V> static V map(V a, V b) { return a >= b; }
};

struct Lesser : Predicate {
  static constexpr BinaryNames names{"_lesser _Lesser", "broadcast_lesser",
                                     "_lesser_scalar _LesserScalar"};
  static constexpr auto doc = "1 where a < b, else 0.";
  template <class V> static V map(V a, V b) { return a < b; }
};

struct LesserEqual : Predicate {
  static constexpr BinaryNames names{"_lesser_equal _Lesser_Equal", "broadcast_lesser_equal",
                                     "_lesser_equal_scalar _LesserEqualScalar"};
  static constexpr auto doc = "1 where a <= b, else 0.";
  template <class V> static V map(V a, V b) { return a <= b; }
};

struct LogicalAnd : Predicate {
  static constexpr BinaryNames names{"_logical_and _Logical_And", "broadcast_logical_and",
                                     "_logical_and_scalar _LogicalAndScalar"};
  static constexpr auto doc = "1 where neither a nor b is 0, else 0.";
  template <class V> static V map(V a, V b) { return (a != 0) & (b != 0); }
};

struct LogicalOr : Predicate {
  static constexpr BinaryNames names{"_logical_or _Logical_Or", "broadcast_logical_or",
                                     "_logical_or_scalar _LogicalOrScalar"};
  static constexpr auto doc = "0 where both a and b are 0, else 1.";
  template <class V> static V map(V a, V b) { return (a != 0) | (b != 0); }
};

struct LogicalXor : Predicate {
  static constexpr BinaryNames names{"_logical_xor _Logical_Xor", "broadcast_logical_xor",
                                     "_logical_xor_scalar _LogicalXorScalar"};
  static constexpr auto doc = "1 where exactly one of a and b is 0, else 0.";
  template <class V> static V map(V a, V b) { return (a != 0) ^ (b != 0); }
};

using BinaryFormulas =
    List<Add, Subtract, Multiply, Divide, Modulo, Power, Maximum, Minimum, Hypot, Equal, NotEqual,
         Greater, GreaterEqual, Lesser, LesserEqual, LogicalAnd, LogicalOr, LogicalXor>;

}  // namespace mxl::formula
