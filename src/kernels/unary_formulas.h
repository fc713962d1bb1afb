// The unary operators. To add one, write its struct and put it in the list at the end.
// gradient(g, v) is the head gradient g times the slope; v is what the formula says it reads.
#pragma once

#include <cmath>

#include "kernels/formula.h"

// clang-format off
namespace mxl::formula {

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

using UnaryFormulas = List<Negative, Sign, Abs, Floor, Square, Sqrt, Exp, Log, Relu, Sigmoid, Tanh>;

}  // namespace mxl::formula
