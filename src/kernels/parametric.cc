#include "kernels/parametric.h"

#include "kernels/element_loop.h"

namespace mxl {
inline namespace MXL_ISA {

template <class T>
MXL_INLINE Lanes<T> zeroed(typename Lanes<T>::Mask condition, Lanes<T> x) {
  return select(condition, 0, x);
}

template <class F, class T>
__attribute__((flatten)) void parametric_loop(const T* parameters, const T* x, const T* head,
                                              T* out, int64_t count) {
  const T p[] = {parameters[0], parameters[1], parameters[2]};  // stores cannot change a copy
  for_each_vector<T>(count, [&](int64_t i, auto size) {
    const Lanes<T> value = load(x + i, size);
    store(out + i, head ? F::gradient(load(head + i, size), value, p) : F::map(value, p), size);
  });
}

template <class T, class... Formulas>
auto find_parametric_loop(int position, formula::List<Formulas...>) {
  static constexpr decltype(&parametric_loop<formula::Clip, T>) loops[] = {
      parametric_loop<Formulas, T>...};
  return loops[position];
}

}  // namespace MXL_ISA

template <Isa, class T>
void map_parametric(int formula, const T* parameters, const T* x, const T* head, T* out,
                    int64_t count) {
  find_parametric_loop<T>(formula, formula::ParametricFormulas{})(parameters, x, head, out, count);
}
MXL_BUILD_FLOAT_KERNELS(map_parametric);
MXL_BUILD_KERNEL(map_parametric, int64_t);

}  // namespace mxl
