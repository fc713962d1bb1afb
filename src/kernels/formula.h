// What the elementwise formulas in unary_formulas.h and binary_formulas.h have in common.
//
// A formula is a struct with the operator's names, its description, `map` and its gradient. Its
// functions are templates over V. `map` is only built for SIMD lanes. Gradients are also built for
// arrays, where each step is a recorded operator: that is what gives higher derivatives. They may
// use arithmetic, comparisons (as 1 or 0) and apply<Formula>(...).
#pragma once

#include <type_traits>

namespace mxl::formula {

template <class... Formulas>
struct List {};

template <class F, class... Formulas>
constexpr int position(List<Formulas...>) {
  int index = 0;
  (void)((std::is_same_v<F, Formulas> ? false : ++index) && ...);
  return index;
}

// What a gradient needs from the forward pass. With `no_gradient` the formula defines none.
enum class Reads { no_gradient, nothing, input, output };

// Specialised for lanes by the kernels, and for arrays by the operators.
template <class V>
struct Evaluator;

template <class F, class V, class... More>
inline __attribute__((always_inline)) V apply(const V& first, const More&... more) {
  return Evaluator<V>::template apply<F>(first, more...);
}

// `exact_on_integers` formulas are also built for int64; the others take integers via float64.
template <Reads what, bool integers = false>
struct Formula {
  static constexpr Reads reads = what;
  static constexpr bool exact_on_integers = integers;
};
constexpr bool kIntegers = true;

}  // namespace mxl::formula
