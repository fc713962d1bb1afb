// Turns a function of two vectors into an ElementLoop.
#pragma once

#include "kernels/elementwise.h"
#include "kernels/formula.h"
#include "kernels/simd_math.h"

namespace mxl {

template <class T>
struct formula::Evaluator<Lanes<T>> {
  template <class F, class... Operands>
  MXL_INLINE static Lanes<T> apply(Operands... operands) {
    return F::map(operands...);
  }
};

inline namespace MXL_ISA {

// Walks one row of an operand. A repeated value is read from a vector of copies that never moves,
// so that one loop serves every kind of broadcast.
template <class T>
class Cursor {
 public:
  MXL_INLINE Cursor(const Rows::Operand& operand, int64_t row, T* copies)
      : at_(static_cast<const T*>(operand.data) + row * operand.stride) {
    if (!operand.repeats) return;
    store(copies, Lanes<T>(*at_));
    at_ = copies;
    step_ = 0;
  }
  template <class Count>
  MXL_INLINE Lanes<T> next(Count count) {
    const Lanes<T> x = load(at_, count);
    at_ += step_;
    return x;
  }

 private:
  const T* at_;
  int64_t step_ = kLanes<T>;
};

struct TakesHead {};
template <class Function>
constexpr bool takes_head = std::is_base_of_v<TakesHead, Function>;

template <class T, class Function>
__attribute__((flatten)) void element_loop(const Rows& rows) {
  T copies[2][kLanes<T>];
  const int64_t columns = rows.columns;
  for (int64_t row = 0; row < rows.rows; ++row) {
    Cursor<T> a(rows.a, row, copies[0]), b(rows.b, row, copies[1]);
    T* out = static_cast<T*>(rows.out) + row * columns;
    for_each_vector<T>(columns, [&](int64_t i, auto count) {
      if constexpr (takes_head<Function>) {
        const Lanes<T> head = load(static_cast<const T*>(rows.head) + row * columns + i, count);
        store(out + i, Function::of(head, a.next(count), b.next(count)), count);
      } else {
        store(out + i, Function::of(a.next(count), b.next(count)), count);
      }
    });
  }
}

// The loop of Use<F> for the formula F at this position of the list.
template <class T, template <class> class Use, class... Formulas>
ElementLoop find_loop(int position, formula::List<Formulas...>) {
  constexpr auto build = [](auto use, auto formula) -> ElementLoop {
    using F = decltype(formula);
    if constexpr (use.exists && (std::is_floating_point_v<T> || F::exact_on_integers)) {
      return element_loop<T, decltype(use)>;
    }
    return nullptr;
  };
  static constexpr ElementLoop loops[] = {build(Use<Formulas>{}, Formulas{})...};
  return loops[position];
}

}  // namespace MXL_ISA
}  // namespace mxl
