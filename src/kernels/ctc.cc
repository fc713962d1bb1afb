#include "kernels/ctc.h"

#include "kernels/lines.h"
#include "platform/memory.h"

namespace mxl {
namespace {

template <class T>
MXL_INLINE Lanes<T> log_of_sum(Lanes<T> a, Lanes<T> b, Lanes<T> c) {
  const Lanes<T> top = maximum(maximum(a, b), c);
  // Smaller shares would be lost in the sum anyway, and subnormal ones are slow.
  const auto share = [&](Lanes<T> x) { return exp(at_least(x - top, -60)); };
  return select(top == -INFINITY, top, log(share(a) + share(b) + share(c)) + top);
}

}  // namespace

template <Isa, class T>
double sum_paths(const T* emissions, const T* skips, int64_t steps, int64_t states, T* arrivals) {
  using V = Lanes<T>;
  // The states after the latest step, behind two that are never reached. A path that is about to
  // start is like one that is in the first state.
  const Scratch<T> padded_latest(states + 2);
  std::fill_n(padded_latest.data(), states + 2, -INFINITY);
  T* latest = padded_latest.data() + 2;
  latest[0] = 0;
  double removed = 0;
  for (int64_t t = 0; t < steps; ++t) {
    const Row<T> row{t, t * states, states};
    const V best = row.max([&](auto at) {
      const V arrival = log_of_sum(at.along(latest), at.along(latest - 1),
                                   at.along(latest - 2) + at.along(skips));
      at.store(arrivals, arrival);
      return arrival + at.load(emissions);
    });
    const V top = select(best == -INFINITY, 0, best);
    removed += top.v[0];
    row.for_each([&](auto at) {
      store(latest + at.position, at.load(arrivals) + at.load(emissions) - top, at.count);
    });
  }
  return removed + log_of_sum<T>(latest[states - 1], latest[states - 2], -INFINITY).v[0];
}
MXL_BUILD_FLOAT_KERNELS(sum_paths);

}  // namespace mxl
