// The normalisations that divide by a sum of squares. The others are in standardize.cc.
#include "kernels/normalize.h"

#include <limits>

#include "kernels/lines.h"
#include "platform/memory.h"

namespace mxl {
namespace {

template <class Line, class T>
auto inverse_length(const Line& line, T eps, const T* x) {
  const auto squares = line.sum([&](auto at) { return at.load(x) * at.load(x); });
  return line.map([&](Lanes<T> v) { return 1 / sqrt(v + eps); }, squares);
}

// Writes the sums of term(offset, count) over the neighbouring channels into `sums`, and calls
// finish(offset, length) for each run of them while it is in cache.
template <class T, class Term, class Finish>
void sum_windows(const LocalResponse<T>& p, Term term, T* sums, Finish finish) {
  constexpr int64_t kRun = 1024;
  const AroundAxis e = p.extents;
  const auto planes = [&](int64_t begin, int64_t end) __attribute__((flatten)) {
    const Term own_term = term;
    T* const out = sums;
    const int64_t inner = e.inner;
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t channel = plane % e.length, before = std::min(p.reach, channel) * inner,
                    after = std::min(p.reach, e.length - 1 - channel) * inner;
      for (int64_t at = plane * inner; at < (plane + 1) * inner; at += kRun) {
        const int64_t length = std::min(kRun, (plane + 1) * inner - at);
        constexpr int kAtOnce = 4;
        const int64_t whole = length / (kAtOnce * kLanes<T>)*(kAtOnce * kLanes<T>);
        for (int64_t i = at; i < at + whole; i += kAtOnce * kLanes<T>) {
          Lanes<T> totals[kAtOnce] = {};
          for (int64_t j = i - before; j <= i + after; j += inner) {
            MXL_UNROLL for (int v = 0; v < kAtOnce; ++v) totals[v] +=
                own_term(j + v * kLanes<T>, std::true_type{});
          }
          MXL_UNROLL for (int v = 0; v < kAtOnce; ++v) store(out + i + v * kLanes<T>, totals[v]);
        }
        for_each_vector<T>(length - whole, [&](int64_t i, auto count) {
          i += at + whole;
          Lanes<T> total = 0;
          for (int64_t j = i - before; j <= i + after; j += inner) total += own_term(j, count);
          store(out + i, total, count);
        });
        finish(at, length);
      }
    }
  };
  parallel_for(e.outer * e.length, 8.0 * e.inner, planes);
}

// x^(-3/4) for a positive normal x, within 3e-7, in half the time that two roots and a division
// take.
Lanes<float> power_three_quarters(Lanes<float> x) {
  using V = Lanes<float>;
  x = at_most(x, std::numeric_limits<float>::max());
  const V guess = V::from_bits(0x4f58cae5 - (x.bits() >> 2));  // of x^(-1/4), from its exponent
  const V square = guess * guess, error = x * square * square - 1, second = error * error;
  // The binomial series of (1 + error)^(-3/4); the error is below 0.14.
  const auto pair = [&](double a, double b) { return error * b + a; };
  const V low = pair(1, -3. / 4) + second * pair(21. / 32, -77. / 128);
  const V high =
      pair(1155. / 2048, -4389. / 8192) + second * pair(33649. / 65536, -129789. / 262144);
  return square * guess * (low + second * second * high);
}

// Calls body(offset, count, energy, damping) for each vector. `sums` is working space.
template <class T, class Body>
void for_each_damping(const LocalResponse<T>& p, const T* x, T* sums, Body body) {
  const auto square = [x](int64_t i, auto count) {
    return load(x + i, count) * load(x + i, count);
  };
  sum_windows(p, square, sums, [&](int64_t first, int64_t length) {
    const auto run = [=, weight = p.weight, offset = p.offset](auto damping) {
      for_each_vector<T>(length, [&](int64_t i, auto count) {
        const Lanes<T> energy = load(sums + first + i, count) * weight + offset;
        body(first + i, count, energy, damping(energy));
      });
    };
    if constexpr (std::is_same_v<T, float>) {
      // Nearly every network uses this power.
      if (p.power == 0.75f && p.offset >= std::numeric_limits<T>::min() && p.weight >= 0) {
        return run([](Lanes<T> energy) { return power_three_quarters(energy); });
      }
    }
    run([power = p.power](Lanes<T> energy) { return exp(log(energy) * -power); });
  });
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
  for_each_damping(p, x, y, [=](int64_t i, auto count, Lanes<T>, Lanes<T> damping) {
    store(y + i, load(x + i, count) * damping, count);
  });
}
MXL_BUILD_FLOAT_KERNELS(local_response);

template <Isa, class T>
void local_response_gradient(const LocalResponse<T>& p, const T* x, const T* head, T* dx) {
  const int64_t size = p.extents.outer * p.extents.length * p.extents.inner;
  const Scratch<T> scratch(2 * size);
  T *direct = scratch.data(), *through_energy = direct + size;
  for_each_damping(p, x, direct, [=](int64_t i, auto count, Lanes<T> energy, Lanes<T> damping) {
    const Lanes<T> damped = load(head + i, count) * damping;
    store(direct + i, damped, count);
    store(through_energy + i, damped * load(x + i, count) / energy, count);
  });
  const T factor = -2 * p.power * p.weight;
  const auto term = [=](int64_t i, auto count) { return load(through_energy + i, count); };
  sum_windows(p, term, dx, [=](int64_t first, int64_t length) {
    for_each_vector<T>(length, [=](int64_t j, auto count) {
      const int64_t i = first + j;
      store(dx + i, load(direct + i, count) + load(x + i, count) * load(dx + i, count) * factor,
            count);
    });
  });
}
MXL_BUILD_FLOAT_KERNELS(local_response_gradient);

}  // namespace mxl
