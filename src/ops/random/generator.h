// Where operators get random numbers. A random operator sets traits.impure and takes one stream for
// each call, outside its parallel loops. Parallel work gives each item its own Generator.
#pragma once

#include <cmath>

#include "core/array.h"
#include "kernels/random.h"

namespace mxl {

// Restarts the sequence of streams. Until this is called, every process has a sequence of its own.
void seed_streams(uint64_t seed);
RandomStream next_stream();

// These take float32 or float64 arrays, and are not recorded.

// out = offset + scale * variate
void fill_random(const Array& out, Variate variate, double offset = 0, double scale = 1);
// Dropout; one stream always drops the same positions. `out` may be `x`.
void drop_elements(const Array& x, double p, RandomStream stream, const Array& out);

// The shape of a result with samples of the shape `axes` for each element of `batch`.
Shape with_sample_axes(Shape batch, Span<int64_t> axes);

// Draws numbers one at a time.
class Generator {
 public:
  explicit Generator(RandomStream stream = next_stream(), uint64_t item = 0) : stream_(stream) {
    stream_.branch = item;
  }

  uint64_t bits() {
    if (used_ == kRandomBlock) refill();
    used_ += 2;
    return uint64_t{words_[used_ - 2]} << 32 | words_[used_ - 1];
  }
  // From 0 up to `count`, which must be positive, without bias.
  uint64_t below(uint64_t count) {
    for (;;) {
      const __uint128_t product = __uint128_t{bits()} * count;
      const uint64_t fraction = product;
      if (fraction >= count || fraction >= -count % count) return product >> 64;
    }
  }
  // Strictly between 0 and 1.
  double uniform() { return (static_cast<int64_t>(bits() >> 12) + 0.5) * 0x1p-52; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  double normal();
  // With scale 1; `shape` must be positive and finite.
  double gamma(double shape);
  // `mean` must not be negative.
  double poisson(double mean);

 private:
  void refill();

  RandomStream stream_;
  uint64_t blocks_ = 0;
  int used_ = kRandomBlock;
  uint32_t words_[kRandomBlock];
  double spare_normal_ = NAN;
};

}  // namespace mxl
