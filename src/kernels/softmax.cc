#include "kernels/softmax.h"

#include "kernels/decay.h"
#include "kernels/lines.h"

namespace mxl {
namespace {

constexpr double kCost = 5;

// Shortens a row to the part that counts, and clears the rest of its result.
template <class T>
void apply_length(Row<T>& row, const int64_t* lengths, T* result) {
  if (!lengths) return;
  const int64_t length = std::clamp<int64_t>(lengths[row.index], 0, row.length);
  std::fill(result + row.first + length, result + row.first + row.length, 0);
  row.length = length;
}
template <class T>
void apply_length(Columns<T>&, const int64_t*, T*) {}

}  // namespace

template <Isa, class T>
void softmax(const Softmax<T>& p, const T* x, T* y) {
  using V = Lanes<T>;
  const T sign = p.scale < 0 ? -1 : 1, rate = std::abs(p.scale);
  const Decay<T> decay{rate};
  Lines<T>{p.extents}.for_each(kCost, [=](auto line) {
    apply_length(line, p.lengths, y);
    const auto top = line.max([&](auto at) { return at.load(x) * sign; });
    const auto shifted = [&](auto at) { return at.load(x) * sign - at(top); };
    const auto weight = [&](auto at) {
      at.fetch_next(x);
      at.fetch_next(y);
      return decay(shifted(at));
    };
    if (p.is_log) {
      const auto total = line.sum(weight);
      const auto offset = line.map([](V v) { return log(v); }, total);
      return line.for_each([&](auto at) { at.store(y, shifted(at) * rate - at(offset)); });
    }
    const auto total = line.sum([&](auto at) {
      const V power = weight(at);
      at.store(y, power);
      return power;
    });
    const auto factor = line.map([](V v) { return 1 / v; }, total);
    line.for_each([&](auto at) { at.store(y, at.load(y) * at(factor)); });
  });
}
MXL_BUILD_FLOAT_KERNELS(softmax);

template <Isa, class T>
void softmax_gradient(const Softmax<T>& p, const T* y, const T* head, T* gradient) {
  Lines<T>{p.extents}.for_each(kCost, [=](auto line) {
    apply_length(line, p.lengths, gradient);
    const Lanes<T> scale = p.scale;
    if (p.is_log) {
      const auto total = line.sum([&](auto at) { return at.load(head); });
      return line.for_each([&](auto at) {
        at.store(gradient, (at.load(head) - exp_of_negative(at.load(y)) * at(total)) * scale);
      });
    }
    const auto total = line.sum([&](auto at) { return at.load(head) * at.load(y); });
    line.for_each(
        [&](auto at) { at.store(gradient, (at.load(head) - at(total)) * at.load(y) * scale); });
  });
}
MXL_BUILD_FLOAT_KERNELS(softmax_gradient);

}  // namespace mxl
