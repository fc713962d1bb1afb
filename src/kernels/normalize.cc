// The normalisations that divide by a sum of squares. The others are in standardize.cc.
#include "kernels/normalize.h"

#include "kernels/lines.h"
#include "platform/memory.h"

namespace mxl {
namespace {

template <class Line, class T>
auto inverse_length(const Line& line, T eps, const T* x) {
  const auto squares = line.sum([&](auto at) { return at.load(x) * at.load(x); });
  return line.map([&](Lanes<T> v) { return 1 / sqrt(v + eps); }, squares);
}

// Calls body(offset, count, window_sum) for each vector; window_sum(term) adds up term(offset) for
// the neighbouring channels.
template <class T, class Body>
void for_each_window(const LocalResponse<T>& p, Body body) {
  const AroundAxis e = p.extents;
  const auto planes = [=](int64_t begin, int64_t end) __attribute__((flatten)) {
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t channel = plane % e.length, before = std::min(p.reach, channel),
                    after = std::min(p.reach, e.length - 1 - channel);
      const int64_t both = std::min(before, after), longer = std::max(before, after);
      const int64_t onward = after > before ? e.inner : -e.inner;
      for_each_vector<T>(e.inner, [&](int64_t i, auto count) {
        const int64_t offset = plane * e.inner + i;
        body(offset, count, [&](auto term) {
          Lanes<T> total = term(offset);
          // Two terms at a time halve the chain of sums that the slow roots must wait for.
          for (int64_t step = 1; step <= both; ++step)
            total += term(offset - step * e.inner) + term(offset + step * e.inner);
          for (int64_t step = both + 1; step <= longer; ++step)
            total += term(offset + step * onward);
          return total;
        });
      });
    }
  };
  parallel_for(e.outer * e.length, 8.0 * e.inner, planes);
}

template <class T, class Count, class WindowSum>
Lanes<T> local_energy(const LocalResponse<T>& p, const T* x, Count count, WindowSum window_sum) {
  const auto square = [&](int64_t i) { return load(x + i, count) * load(x + i, count); };
  return window_sum(square) * p.weight + p.offset;
}

template <class T>
Lanes<T> damping(Lanes<T> energy, T power) {
  if (power != T(0.75)) return exp(log(energy) * -power);
  const Lanes<T> root = sqrt(energy);  // the power that nearly every network uses
  return 1 / (root * sqrt(root));
}

}  // namespace

template <Isa, class T>
void unit_length(AroundAxis extents, T eps, const T* x, T* y) {
  Lines<T>{extents}.for_each(2, [=](auto line) {
    const auto factor = inverse_length(line, eps, x);
    line.for_each([&](auto at) { at.store(y, at.load(x) * at(factor)); });
  });
}
MXL_BUILD_FLOAT_KERNELS(unit_length);

template <Isa, class T>
void unit_length_gradient(AroundAxis extents, T eps, const T* x, const T* head, T* dx) {
  Lines<T>{extents}.for_each(4, [=](auto line) {
    const auto factor = inverse_length(line, eps, x);
    const auto unit = [&](auto at) { return at.load(x) * at(factor); };
    const auto along = line.sum([&](auto at) { return at.load(head) * unit(at); });
    line.for_each(
        [&](auto at) { at.store(dx, (at.load(head) - unit(at) * at(along)) * at(factor)); });
  });
}
MXL_BUILD_FLOAT_KERNELS(unit_length_gradient);

template <Isa, class T>
void local_response(const LocalResponse<T>& p, const T* x, T* y) {
  for_each_window(p, [=](int64_t i, auto count, auto window_sum) {
    const Lanes<T> factor = damping(local_energy(p, x, count, window_sum), p.power);
    store(y + i, load(x + i, count) * factor, count);
  });
}
MXL_BUILD_FLOAT_KERNELS(local_response);

template <Isa, class T>
void local_response_gradient(const LocalResponse<T>& p, const T* x, const T* head, T* dx) {
  const Scratch<T> scratch(p.extents.outer * p.extents.length * p.extents.inner);
  T* through_energy = scratch.data();
  for_each_window(p, [=](int64_t i, auto count, auto window_sum) {
    const Lanes<T> energy = local_energy(p, x, count, window_sum);
    const Lanes<T> direct = load(head + i, count) * damping(energy, p.power);
    store(dx + i, direct, count);
    store(through_energy + i, direct * load(x + i, count) / energy, count);
  });
  const T factor = -2 * p.power * p.weight;
  for_each_window(p, [=](int64_t i, auto count, auto window_sum) {
    const Lanes<T> total = window_sum([&](int64_t j) { return load(through_energy + j, count); });
    store(dx + i, load(dx + i, count) + load(x + i, count) * total * factor, count);
  });
}
MXL_BUILD_FLOAT_KERNELS(local_response_gradient);

}  // namespace mxl
