#include "kernels/element_loop.h"
#include "kernels/unary_formulas.h"

namespace mxl {
namespace {

template <class F>
struct Map {
  static constexpr bool exists = true;
  template <class V>
  static V of(V x, V) {
    return F::map(x);
  }
};

template <class F>
struct Gradient {
  static constexpr bool exists = F::reads != formula::Reads::no_gradient;
  template <class V>
  static V of(V head, V saved) {
    return F::gradient(head, saved);
  }
};

}  // namespace

template <Isa, class T>
ElementLoop unary_loop(int position) {
  return find_loop<T, Map>(position, formula::UnaryFormulas{});
}
MXL_BUILD_FLOAT_KERNELS(unary_loop);
MXL_BUILD_KERNEL(unary_loop, int64_t);

template <Isa, class T>
ElementLoop unary_gradient_loop(int position) {
  return find_loop<T, Gradient>(position, formula::UnaryFormulas{});
}
MXL_BUILD_FLOAT_KERNELS(unary_gradient_loop);
MXL_BUILD_KERNEL(unary_gradient_loop, int64_t);

}  // namespace mxl
