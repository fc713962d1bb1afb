// Weighted sums of a feature map's pixels, the same for every channel. Region pooling, grid
// sampling and deformable convolution differ only in which sums they ask for.
#pragma once

#include <cmath>
#include <vector>

#include "ops/ops.h"

namespace mxl {

// The pixels, at most two, that linear interpolation along one axis reads.
template <class T>
struct Neighbours {
  int first = 0, count = 0;
  T weights[2] = {}, slopes[2] = {};  // a slope is a weight's derivative by the position

  // Everything beyond the edges is zero.
  static Neighbours padded(T position, int64_t size) {
    if (!(position >= -1 && position < size)) return beyond(position);
    const int before = position < 0 ? -1 : static_cast<int>(position);
    const T fraction = position - before;
    if (before < 0) return {0, 1, {fraction}, {1}};
    return {before, before + 1 < size ? 2 : 1, {1 - fraction, fraction}, {-1, 1}};
  }

  // From `low` to `high`, positions beyond the edges read the edges. Further out they are zero.
  static Neighbours clamped(T position, int64_t size, T low, T high) {
    if (!(position >= low && position <= high)) return beyond(position);
    if (position < 0) return {0, 1, {1}};
    if (position >= size - 1) return {static_cast<int>(size - 1), 1, {1}};
    return padded(position, size);
  }

 private:
  static Neighbours beyond(T position) {
    return std::isnan(position) ? Neighbours{0, 1, {position}, {position}} : Neighbours{};
  }
};

// `count` runs of elements that start `stride` apart.
template <class T>
struct Channels {
  T* data;
  int64_t stride, count;

  Channels part(int64_t begin, int64_t end) const {
    return {data + begin * stride, stride, end - begin};
  }
  Channels shifted(int64_t elements) const { return {data + elements, stride, count}; }
  operator Channels<const T>() const { return {data, stride, count}; }
};

template <class T>
class Samples {
 public:
  // The derivatives of a weighted sum of one sample's channels: by its position, and by the factor
  // that its weights were given.
  struct Slope {
    T y, x, factor;
  };

  // `width` is that of the feature map. slopes() needs `tracks_slopes`.
  explicit Samples(int64_t width, bool tracks_slopes = false)
      : width_(width), tracks_slopes_(tracks_slopes) {}

  // The adds go to the open sample, and close() begins the next. `origin` is added to the pixels'
  // offsets.
  void add(int64_t row, int64_t column, T weight, int64_t origin = 0) {
    if (used_ == capacity_) grow();
    taps_[used_++] = {static_cast<int32_t>(origin + row * width_ + column), weight};
  }
  // Inlined whole, so that the neighbours stay in registers.
  __attribute__((always_inline, flatten)) void add_point(const Neighbours<T>& y,
                                                         const Neighbours<T>& x, T factor = 1,
                                                         int64_t origin = 0) {
    const auto corner = [&](int i, int j) {
      const T weight = y.weights[i] * x.weights[j];
      add(y.first + i, x.first + j, weight * factor, origin);
      if (!tracks_slopes_) return;
      slopes_[used_ - 1] = {y.slopes[i] * x.weights[j] * factor,
                            y.weights[i] * x.slopes[j] * factor, weight};
    };
    if (y.count == 0 || x.count == 0) return;
    corner(0, 0);
    if (x.count == 2) corner(0, 1);
    if (y.count == 2) corner(1, 0);
    if (y.count == 2 && x.count == 2) corner(1, 1);
  }
  void close() { ends_.push_back(used_); }
  void clear() { used_ = 0, ends_.clear(); }
  int64_t size() const { return ends_.size(); }

  // These run on the calling thread. A channel of `samples` or `heads` has size() elements.
  void gather(Channels<const T> pixels, Channels<T> samples) const;
  // Adds the gradient of gather() to `pixels`.
  void scatter(Channels<const T> heads, Channels<T> pixels) const;
  // For each sample, summed over the channels with the heads as weights.
  std::vector<Slope> slopes(Channels<const T> pixels, Channels<const T> heads) const;

 private:
  struct Tap {
    int32_t at;
    T weight;
  };

  __attribute__((cold, noinline)) void grow();

  int64_t width_;
  bool tracks_slopes_;
  std::vector<Tap> taps_;
  std::vector<Slope> slopes_;  // of each tap's weight
  int64_t used_ = 0, capacity_ = 0;
  std::vector<int64_t> ends_;
};

// Raises unless input i is an (N, C, H, W) array that Samples can read.
void check_feature_map(const Shapes& s, int i = 0);

}  // namespace mxl
