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

}  // namespace

template <Isa, class T>
ElementLoop binary_loop(int position) {
  return find_loop<T, Map>(position, formula::BinaryFormulas{});
}
MXL_BUILD_FLOAT_KERNELS(binary_loop);
MXL_BUILD_KERNEL(binary_loop, int64_t);

}  // namespace mxl
