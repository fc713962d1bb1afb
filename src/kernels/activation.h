// The activations that are not unary operators of their own. Each is a function of x and of a
// number `a`. As with the unary formulas, `slope` is built both for lanes and for recorded arrays;
// the file that builds it supplies exp_of_negative.
#pragma once

#include "kernels/elementwise.h"
#include "kernels/unary_formulas.h"

// clang-format off
namespace mxl::formula {

template <class V, class = float> constexpr bool kIsFloatLanes = false;
template <class V> constexpr bool kIsFloatLanes<V, typename V::Element> = true;

struct Leaky {
  template <class V> static V map(V x, V a) { return select(x > 0, x, x * a); }
  template <class V, class A> static V slope(V x, A a) { return (x > 0) + (x <= 0) * a; }
};

struct Elu {
  template <class V> static V map(V x, V a) { return select(x > 0, x, expm1(x) * a); }
  template <class V, class A> static V slope(V x, A a) {
    return (x > 0) + (x <= 0) * exp_of_negative(-apply<Abs>(x)) * a;
  }
};

struct Selu {
  // These keep a mean of 0 and a variance of 1 (Klambauer and others, 2017).
  static constexpr double kAlpha = 1.6732632423543772, kScale = 1.0507009873554805;
  template <class V> static V map(V x, V) { return Elu::map(x, V(kAlpha)) * kScale; }
  template <class V, class A> static V slope(V x, A) { return Elu::slope(x, kAlpha) * kScale; }
};

struct Gelu {
  // The standard normal distribution function.
  template <class V> static V share_below(V x) {
    if constexpr (kIsFloatLanes<V>) {
      // A minimax fit of log(2 * tail), which puts the result within 2e-7.
      const V s = at_most(abs(x), 14), s2 = s * s;
      const V upper = (s * 1.65394718e-05 - 0.000477813801) * s2 + (s * 0.00542283584 - 0.0367559708);
      const V tail = exp_of_negative((upper * s2 - (s * 0.318183337 + 0.797896861)) * s) * 0.5;
      return select(x > 0, 1 - tail, tail);
    }
    return apply<Erf>(x * M_SQRT1_2) * 0.5 + 0.5;
  }
  template <class V> static V map(V x, V) { return x * share_below(x); }
  template <class V, class A> static V slope(V x, A) {
    return share_below(x) + x * exp_of_negative(x * x * -0.5) * (M_2_SQRTPI * M_SQRT1_2 / 2);
  }
};

struct SoftRelu {
  // log(1 + u) for u from 0 to 1, where the series of 2 artanh(s) needs no range reduction.
  template <class V> static V small_log1p(V u) {
    if constexpr (!kIsFloatLanes<V>) return apply<Log1p>(u);
    const V s = u / (u + 2), s2 = s * s, s4 = s2 * s2;
    const V upper = (s2 * (2.0 / 13) + 2.0 / 11) * s4 + (s2 * (2.0 / 9) + 2.0 / 7);
    return (upper * s4 + (s2 * (2.0 / 5) + 2.0 / 3)) * (s2 * s) + 2 * s;
  }
  template <class V> static V map(V x, V) { return at_least(x, 0) + small_log1p(exp(-abs(x))); }
  template <class V, class A> static V slope(V x, A) { return apply<Sigmoid>(x); }
};

}  // namespace mxl::formula
// clang-format on

namespace mxl {

enum class Curve { leaky, elu, selu, gelu, softrelu };

template <class Visitor>
auto visit_curve(Curve curve, Visitor visitor) {
  switch (curve) {
    case Curve::leaky: return visitor(formula::Leaky{});
    case Curve::elu: return visitor(formula::Elu{});
    case Curve::selu: return visitor(formula::Selu{});
    case Curve::gelu: return visitor(formula::Gelu{});
    default: return visitor(formula::SoftRelu{});
  }
}

// The loop of (x, a).
template <Isa, class T>
ElementLoop curve_loop(Curve curve);
template <Isa, class T>
void curve_gradient(Curve curve, T a, const T* x, const T* head, T* gradient, int64_t size);

// For a leaky rectifier whose `a` is an array.
struct LeakyLoops {
  ElementLoop slope;       // of (x, a)
  ElementLoop a_gradient;  // of (x, head)
};
template <Isa, class T>
LeakyLoops leaky_loops();

}  // namespace mxl
