#include "kernels/activation.h"

#include "kernels/decay.h"
#include "kernels/element_loop.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

template <class F>
struct Map {
  template <class V>
  static V of(V x, V a) {
    return F::map(x, a);
  }
};

struct LeakySlope {
  template <class V>
  static V of(V x, V a) {
    return formula::Leaky::slope(x, a);
  }
};

struct LeakyParameterGradient {
  template <class V>
  static V of(V x, V head) {
    return select(x > 0, 0, x * head);
  }
};

template <class F, class T>
__attribute__((flatten)) void gradient_loop(T a, const T* x, const T* head, T* gradient,
                                            int64_t size) {
  for_each_vector<T>(size, [&](int64_t i, auto count) {
    store(gradient + i, load(head + i, count) * F::slope(load(x + i, count), a), count);
  });
}

}  // namespace

template <Isa, class T>
ElementLoop curve_loop(Curve curve) {
  return visit_curve(curve, [](auto f) { return element_loop<T, Map<decltype(f)>>; });
}
MXL_BUILD_FLOAT_KERNELS(curve_loop);

template <Isa, class T>
void curve_gradient(Curve curve, T a, const T* x, const T* head, T* gradient, int64_t size) {
  const auto loop = visit_curve(curve, [](auto f) { return gradient_loop<decltype(f), T>; });
  parallel_for(size, curve == Curve::leaky ? 2 : 5, [&](int64_t begin, int64_t end) {
    loop(a, x + begin, head + begin, gradient + begin, end - begin);
  });
}
MXL_BUILD_FLOAT_KERNELS(curve_gradient);

template <Isa, class T>
LeakyLoops leaky_loops() {
  return {element_loop<T, LeakySlope>, element_loop<T, LeakyParameterGradient>};
}
MXL_BUILD_FLOAT_KERNELS(leaky_loops);

}  // namespace mxl
