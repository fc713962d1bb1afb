#include "kernels/binary_formulas.h"
#include "kernels/element_loop.h"

namespace mxl {
namespace {

template <class F>
struct Map {
  static constexpr bool exists = true;
  template <class V>
  static V of(V a, V b) {
    return F::map(a, b);
  }
};

template <class F>
struct Left : TakesHead {
  static constexpr bool exists = F::reads == formula::Reads::input;
  template <class V>
  static V of(V head, V a, V b) {
    return F::left(head, a, b);
  }
};

template <class F>
struct Right : Left<F> {
  template <class V>
  static V of(V head, V a, V b) {
    return F::right(head, a, b);
  }
};

}  // namespace

template <Isa, class T>
ElementLoop binary_loop(int position) {
  return find_loop<T, Map>(position, formula::BinaryFormulas{});
}
MXL_BUILD_FLOAT_KERNELS(binary_loop);
MXL_BUILD_KERNEL(binary_loop, int64_t);

template <Isa, class T>
ElementLoop binary_gradient_loop(int position, bool of_right) {
  constexpr formula::BinaryFormulas all;
  return of_right ? find_loop<T, Right>(position, all) : find_loop<T, Left>(position, all);
}
MXL_BUILD_KERNEL(binary_gradient_loop, float);

}  // namespace mxl
