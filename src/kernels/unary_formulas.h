// The unary operators. To add one, write its struct and put it in the list at the end.
// gradient(g, v) is the head gradient g times the slope; v is what the formula says it reads.
#pragma once

#include <cmath>

#include "kernels/formula.h"

// clang-format off
namespace mxl::formula {

// ---- The most used ----

struct Negative : Formula<Reads::nothing, kIntegers> {
  static constexpr auto names = "negative", doc = "The negation, -x.";
  template <class V> static V map(V x) { return -x; }
  template <class V> static V gradient(V g, V) { return -g; }
};

struct Sign : Formula<Reads::no_gradient, kIntegers> {
  static constexpr auto names = "sign", doc = "-1, 0 or 1, by the sign of x.";
  template <class V> static V map(V x) { return select(x > 0, 1, select(x < 0, -1, x)); }
};

struct Abs : Formula<Reads::input, kIntegers> {
  static constexpr auto names = "abs", doc = "The absolute value.";
  template <class V> static V map(V x) { return abs(x); }
  template <class V> static V gradient(V g, V x) { return g * apply<Sign>(x); }
};

struct Floor : Formula<Reads::no_gradient, kIntegers> {
  static constexpr auto names = "floor", doc = "The largest whole number not above x.";
  template <class V> static V map(V x) { return floor(x); }
};

struct Square : Formula<Reads::input, kIntegers> {
  static constexpr auto names = "square", doc = "The square, x * x.";
  template <class V> static V map(V x) { return x * x; }
  template <class V> static V gradient(V g, V x) { return g * (x * 2); }
};

struct Sqrt : Formula<Reads::output> {
  static constexpr auto names = "sqrt", doc = "The square root.";
  template <class V> static V map(V x) { return sqrt(x); }
  template <class V> static V gradient(V g, V y) { return g / (y * 2); }
};

struct Exp : Formula<Reads::output> {
  static constexpr auto names = "exp", doc = "The exponential, e to the power x.";
  template <class V> static V map(V x) { return exp(x); }
  template <class V> static V gradient(V g, V y) { return g * y; }
};

struct Log : Formula<Reads::input> {
  static constexpr auto names = "log", doc = "The natural logarithm.";
  template <class V> static V map(V x) { return log(x); }
  template <class V> static V gradient(V g, V x) { return g / x; }
};

struct Relu : Formula<Reads::output, kIntegers> {
  static constexpr auto names = "relu", doc = "The rectifier, max(x, 0).";
  template <class V> static V map(V x) { return at_least(x, 0); }
  template <class V> static V gradient(V g, V y) { return g * (y > 0); }
};

struct Sigmoid : Formula<Reads::output> {
  static constexpr auto names = "sigmoid", doc = "The logistic function, 1 / (1 + exp(-x)).";
  template <class V> static V map(V x) { return sigmoid(x); }
  template <class V> static V gradient(V g, V y) { return g * (y * (1 - y)); }
};

struct Tanh : Formula<Reads::output> {
  static constexpr auto names = "tanh", doc = "The hyperbolic tangent.";
  template <class V> static V map(V x) { return tanh(x); }
  template <class V> static V gradient(V g, V y) { return g * (1 - y * y); }
};

// ---- Rounding and tests ----

struct Ceil : Formula<Reads::no_gradient, kIntegers> {
  static constexpr auto names = "ceil", doc = "The smallest whole number not below x.";
  template <class V> static V map(V x) { return -floor(-x); }
};

struct Trunc : Formula<Reads::no_gradient, kIntegers> {
  static constexpr auto names = "trunc", doc = "The whole part of x, rounded towards 0.";
  template <class V> static V map(V x) { return trunc(x); }
};

struct Fix : Trunc {
  static constexpr auto names = "fix";
};

struct Round : Formula<Reads::no_gradient, kIntegers> {
  static constexpr auto names = "round", doc = "The nearest whole number; halves go away from 0.";
  template <class V> static V map(V x) {
    const V whole = trunc(x);
    return select(abs(x - whole) * 2 >= 1, whole + Sign::map(x), whole);
  }
};

struct Rint : Formula<Reads::no_gradient, kIntegers> {
  static constexpr auto names = "rint", doc = "The nearest whole number; halves go down.";
  template <class V> static V map(V x) {
    const V whole = trunc(x), twice_rest = (x - whole) * 2;
    return select(twice_rest > 1, whole + 1, select(twice_rest <= -1, whole - 1, whole));
  }
};

struct RoundStraight : Formula<Reads::nothing, kIntegers> {
  static constexpr auto names = "_contrib_round_ste";
  static constexpr auto doc = "As round, but the gradient passes straight through.";
  template <class V> static V map(V x) { return Round::map(x); }
  template <class V> static V gradient(V g, V) { return g; }
};

struct SignStraight : Formula<Reads::nothing, kIntegers> {
  static constexpr auto names = "_contrib_sign_ste";
  static constexpr auto doc = "As sign, but the gradient passes straight through.";
  template <class V> static V map(V x) { return Sign::map(x); }
  template <class V> static V gradient(V g, V) { return g; }
};

struct LogicalNot : Formula<Reads::no_gradient, kIntegers> {
  static constexpr auto names = "logical_not", doc = "1 where x is 0, else 0.";
  template <class V> static V map(V x) { return x == 0; }
};

struct IsNan : Formula<Reads::no_gradient> {
  static constexpr auto names = "_contrib_isnan", doc = "1 where x is NaN, else 0.";
  template <class V> static V map(V x) { return x != x; }
};

struct IsInf : Formula<Reads::no_gradient> {
  static constexpr auto names = "_contrib_isinf", doc = "1 where x is infinite, else 0.";
  template <class V> static V map(V x) { return abs(x) == INFINITY; }
};

struct IsFinite : Formula<Reads::no_gradient> {
  static constexpr auto names = "_contrib_isfinite", doc = "0 where x is infinite or NaN, else 1.";
  template <class V> static V map(V x) { return abs(x) < INFINITY; }
};

// ---- Powers and logarithms ----

struct Reciprocal : Formula<Reads::output> {
  static constexpr auto names = "reciprocal", doc = "The reciprocal, 1 / x.";
  template <class V> static V map(V x) { return 1 / x; }
  template <class V> static V gradient(V g, V y) { return -g * y * y; }
};

struct Rsqrt : Formula<Reads::output> {
  static constexpr auto names = "rsqrt", doc = "The reciprocal of the square root.";
  template <class V> static V map(V x) { return 1 / sqrt(x); }
  template <class V> static V gradient(V g, V y) { return g * y * y * y * -0.5; }
};

struct Cbrt : Formula<Reads::output> {
  static constexpr auto names = "cbrt", doc = "The cube root.";
  template <class V> static V map(V x) { return cbrt(x); }
  template <class V> static V gradient(V g, V y) { return g / (y * y * 3); }
};

struct Rcbrt : Formula<Reads::output> {
  static constexpr auto names = "rcbrt", doc = "The reciprocal of the cube root.";
  template <class V> static V map(V x) { return 1 / cbrt(x); }
  template <class V> static V gradient(V g, V y) { return g * (y * y) * (y * y) / -3; }
};

struct Softsign : Formula<Reads::input> {
  static constexpr auto names = "softsign", doc = "A soft sign, x / (1 + |x|).";
  template <class V> static V map(V x) { return x / (1 + abs(x)); }
  template <class V> static V gradient(V g, V x) { return g / apply<Square>(1 + apply<Abs>(x)); }
};

struct Expm1 : Formula<Reads::input> {
  static constexpr auto names = "expm1", doc = "exp(x) - 1, accurate near 0.";
  template <class V> static V map(V x) { return expm1(x); }
  template <class V> static V gradient(V g, V x) { return g * apply<Exp>(x); }
};

struct Log1p : Formula<Reads::input> {
  static constexpr auto names = "log1p", doc = "log(1 + x), accurate near 0.";
  template <class V> static V map(V x) { return log1p(x); }
  template <class V> static V gradient(V g, V x) { return g / (1 + x); }
};

struct Log2 : Formula<Reads::input> {
  static constexpr auto names = "log2", doc = "The logarithm to base 2.";
  template <class V> static V map(V x) { return log2(x); }
  template <class V> static V gradient(V g, V x) { return g / (x * M_LN2); }
};

struct Log10 : Formula<Reads::input> {
  static constexpr auto names = "log10", doc = "The logarithm to base 10.";
  template <class V> static V map(V x) { return log10(x); }
  template <class V> static V gradient(V g, V x) { return g / (x * M_LN10); }
};

// ---- Circular and hyperbolic functions ----

struct Degrees : Formula<Reads::nothing> {
  static constexpr auto names = "degrees", doc = "Converts radians to degrees.";
  template <class V> static V map(V x) { return x * (180 / M_PI); }
  template <class V> static V gradient(V g, V) { return g * (180 / M_PI); }
};

struct Radians : Formula<Reads::nothing> {
  static constexpr auto names = "radians", doc = "Converts degrees to radians.";
  template <class V> static V map(V x) { return x * (M_PI / 180); }
  template <class V> static V gradient(V g, V) { return g * (M_PI / 180); }
};

struct Cos;
struct Cosh;

struct Sin : Formula<Reads::input> {
  static constexpr auto names = "sin", doc = "The sine of an angle in radians.";
  template <class V> static V map(V x) { return sin_cos(x).sine; }
  template <class V> static V gradient(V g, V x) { return g * apply<Cos>(x); }
};

struct Cos : Formula<Reads::input> {
  static constexpr auto names = "cos", doc = "The cosine of an angle in radians.";
  template <class V> static V map(V x) { return sin_cos(x).cosine; }
  template <class V> static V gradient(V g, V x) { return -g * apply<Sin>(x); }
};

struct Tan : Formula<Reads::output> {
  static constexpr auto names = "tan", doc = "The tangent of an angle in radians.";
  template <class V> static V map(V x) {
    const auto [sine, cosine] = sin_cos(x);
    return sine / cosine;
  }
  template <class V> static V gradient(V g, V y) { return g * (1 + y * y); }
};

struct Arcsin : Formula<Reads::input> {
  static constexpr auto names = "arcsin", doc = "The inverse sine, from -pi/2 to pi/2.";
  template <class V> static V map(V x) { return atan(x / sqrt((1 - x) * (1 + x))); }
  template <class V> static V gradient(V g, V x) { return g / apply<Sqrt>((1 - x) * (1 + x)); }
};

struct Arccos : Formula<Reads::input> {
  static constexpr auto names = "arccos", doc = "The inverse cosine, from 0 to pi.";
  template <class V> static V map(V x) { return atan(sqrt((1 - x) / (1 + x))) * 2; }
  template <class V> static V gradient(V g, V x) { return -Arcsin::gradient(g, x); }
};

struct Arctan : Formula<Reads::input> {
  static constexpr auto names = "arctan", doc = "The inverse tangent, from -pi/2 to pi/2.";
  template <class V> static V map(V x) { return atan(x); }
  template <class V> static V gradient(V g, V x) { return g / (1 + x * x); }
};

struct Sinh : Formula<Reads::input> {
  static constexpr auto names = "sinh", doc = "The hyperbolic sine.";
  template <class V> static V map(V x) {
    // Where exp(x) could overflow before the result does, it is the square of exp(x / 2).
    const auto is_large = abs(x) > 40;
    const V e = expm1(select(is_large, abs(x) * 0.5, abs(x)));
    return copy_sign(select(is_large, (e + 1) * 0.5 * (e + 1), (e + e / (e + 1)) * 0.5), x);
  }
  template <class V> static V gradient(V g, V x) { return g * apply<Cosh>(x); }
};

struct Cosh : Formula<Reads::input> {
  static constexpr auto names = "cosh", doc = "The hyperbolic cosine.";
  template <class V> static V map(V x) {
    const auto is_large = abs(x) > 40;
    const V e = exp(select(is_large, abs(x) * 0.5, x));
    return select(is_large, e * 0.5 * e, (e + 1 / e) * 0.5);
  }
  template <class V> static V gradient(V g, V x) { return g * apply<Sinh>(x); }
};

struct Arcsinh : Formula<Reads::input> {
  static constexpr auto names = "arcsinh", doc = "The inverse hyperbolic sine.";
  template <class V> static V map(V x) {
    const V size = abs(x), excess = x * x / (1 + sqrt(1 + x * x));
    const auto is_large = size > 1e17;  // the square could overflow
    return copy_sign(log1p(select(is_large, size, size + excess)) + V(is_large) * M_LN2, x);
  }
  template <class V> static V gradient(V g, V x) { return g / apply<Sqrt>(x * x + 1); }
};

struct Arccosh : Formula<Reads::input> {
  static constexpr auto names = "arccosh", doc = "The inverse hyperbolic cosine.";
  template <class V> static V map(V x) {
    const auto is_large = x > 1e17;  // the square could overflow
    const V argument = select(is_large, x, x - 1 + sqrt((x - 1) * (x + 1)));
    return select(x < 1, NAN, log1p(argument) + V(is_large) * M_LN2);
  }
  template <class V> static V gradient(V g, V x) { return g / apply<Sqrt>((x - 1) * (x + 1)); }
};

struct Arctanh : Formula<Reads::input> {
  static constexpr auto names = "arctanh", doc = "The inverse hyperbolic tangent.";
  template <class V> static V map(V x) {
    return copy_sign(log1p(abs(x) / (1 - abs(x)) * 2) * 0.5, x);
  }
  template <class V> static V gradient(V g, V x) { return g / ((1 - x) * (1 + x)); }
};

// ---- Special functions ----

struct Erf : Formula<Reads::input> {
  static constexpr auto names = "erf", doc = "The error function.";
  template <class V> static V map(V x) { return erf(x); }
  template <class V> static V gradient(V g, V x) { return g * M_2_SQRTPI * apply<Exp>(-x * x); }
};

struct Erfinv : Formula<Reads::output> {
  static constexpr auto names = "erfinv", doc = "The inverse of the error function.";
  template <class V> static V map(V x) { return erfinv(x); }
  template <class V> static V gradient(V g, V y) { return g / M_2_SQRTPI * apply<Exp>(y * y); }
};

// The derivative of gammaln. It is all arithmetic, so on arrays it can be differentiated in turn.
template <class V> V digamma(const V& x) {
  const V is_negative = x < 0;
  V z = apply<Abs>(x) + is_negative, steps = 1 / z;
  for (int i = 1; i < 8; ++i) steps = steps + 1 / (z + i);
  z = z + 8;
  const V r = 1 / (z * z);
  const V series = r * (1.0 / 12 - r * (1.0 / 120 - r * (1.0 / 252 - r * (1.0 / 240 - r / 132))));
  const V fraction = is_negative * (x - apply<Round>(x)) + (1 - is_negative) * 0.25;
  const V reflection = is_negative * M_PI / apply<Tan>(fraction * M_PI);
  return apply<Log>(z) - 0.5 / z - series - steps - reflection;
}

struct Gamma : Formula<Reads::input> {
  static constexpr auto names = "gamma", doc = "The gamma function, which extends (x - 1)!.";
  template <class V> static V map(V x) { return tgamma(x); }
  template <class V> static V gradient(V g, V x) { return g * apply<Gamma>(x) * digamma(x); }
};

struct Gammaln : Formula<Reads::input> {
  static constexpr auto names = "gammaln", doc = "The logarithm of |gamma(x)|.";
  template <class V> static V map(V x) { return lgamma(x); }
  template <class V> static V gradient(V g, V x) { return g * digamma(x); }
};

using UnaryFormulas = List<
    Negative, Sign, Abs, Floor, Square, Sqrt, Exp, Log, Relu, Sigmoid, Tanh, Ceil, Trunc, Fix,
    Round, Rint, RoundStraight, SignStraight, LogicalNot, IsNan, IsInf, IsFinite, Reciprocal, Rsqrt,
    Cbrt, Rcbrt, Softsign, Expm1, Log1p, Log2, Log10, Degrees, Radians, Sin, Cos, Tan, Arcsin,
    Arccos, Arctan, Sinh, Cosh, Arcsinh, Arccosh, Arctanh, Erf, Erfinv, Gamma, Gammaln>;

}  // namespace mxl::formula
