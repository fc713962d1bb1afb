#include "ops/vision/samples.h"

#define MXL_EACH_OF_BLOCK(k) _Pragma("GCC unroll 4") for (int k = 0; k < kBlock; ++k)

namespace mxl {
namespace {

// Calls body(first channel, block), where the block is a constant of up to 4 channels. A tap is
// then read once for all of them, and their sums do not wait for each other.
template <class Body>
void for_each_block(int64_t channels, Body body) {
  int64_t c = 0;
  for (; c + 4 <= channels; c += 4) body(c, std::integral_constant<int, 4>{});
  if (channels - c == 3) body(c, std::integral_constant<int, 3>{});
  if (channels - c == 2) body(c, std::integral_constant<int, 2>{});
  if (channels - c == 1) body(c, std::integral_constant<int, 1>{});
}

}  // namespace

template <class T>
void Samples<T>::grow() {
  capacity_ = std::max<int64_t>(2 * capacity_, 128);
  taps_.resize(capacity_);
  if (tracks_slopes_) slopes_.resize(capacity_);
}

template <class T>
void Samples<T>::gather(Channels<const T> pixels, Channels<T> samples) const {
  for_each_block(samples.count, [&](int64_t c, auto block) {
    constexpr int kBlock = block;
    const T* source = pixels.data + c * pixels.stride;
    T* target = samples.data + c * samples.stride;
    const Tap* tap = taps_.data();
    for (const int64_t end : ends_) {
      T sums[kBlock] = {};
      for (; tap < taps_.data() + end; ++tap) {
        MXL_EACH_OF_BLOCK(k) sums[k] += tap->weight * source[k * pixels.stride + tap->at];
      }
      MXL_EACH_OF_BLOCK(k) target[k * samples.stride] = sums[k];
      ++target;
    }
  });
}

template <class T>
void Samples<T>::scatter(Channels<const T> heads, Channels<T> pixels) const {
  for_each_block(heads.count, [&](int64_t c, auto block) {
    constexpr int kBlock = block;
    const T* source = heads.data + c * heads.stride;
    T* target = pixels.data + c * pixels.stride;
    const Tap* next = taps_.data();
    for (const int64_t end : ends_) {
      T values[kBlock];
      MXL_EACH_OF_BLOCK(k) values[k] = source[k * heads.stride];
      for (; next < taps_.data() + end; ++next) {
        const Tap tap = *next;
        MXL_EACH_OF_BLOCK(k) target[k * pixels.stride + tap.at] += tap.weight * values[k];
      }
      ++source;
    }
  });
}

template <class T>
auto Samples<T>::slopes(Channels<const T> pixels, Channels<const T> heads) const
    -> std::vector<Slope> {
  std::vector<T> by_weight(used_);
  for_each_block(heads.count, [&](int64_t c, auto block) {
    constexpr int kBlock = block;
    const T *source = pixels.data + c * pixels.stride, *head = heads.data + c * heads.stride;
    int64_t t = 0;
    for (const int64_t end : ends_) {
      T values[kBlock];
      MXL_EACH_OF_BLOCK(k) values[k] = head[k * heads.stride];
      for (; t < end; ++t) {
        T sum = by_weight[t];
        MXL_EACH_OF_BLOCK(k) sum += values[k] * source[k * pixels.stride + taps_[t].at];
        by_weight[t] = sum;
      }
      ++head;
    }
  });
  std::vector<Slope> result(size());
  for (int64_t i = 0, t = 0; i < size(); ++i) {
    Slope sum{};
    for (; t < ends_[i]; ++t) {
      sum.y += by_weight[t] * slopes_[t].y;
      sum.x += by_weight[t] * slopes_[t].x;
      sum.factor += by_weight[t] * slopes_[t].factor;
    }
    result[i] = sum;
  }
  return result;
}

template class Samples<float>;
template class Samples<double>;

void check_feature_map(const Shapes& s, int i) {
  s.has_rank(i, 4, 4);
  const int64_t size = s.in(i).elements(1, 4);
  require(size != 0 && size <= INT32_MAX, "each image of ", s.in(i),
          " must have from 1 to 2^31 - 1 elements");
}

}  // namespace mxl
