#include "kernels/batch_norm.h"

#include <algorithm>

#include "kernels/simd.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

constexpr int64_t kTermsPerCarry = 64;  // how many terms one lane adds before float64 takes over

template <class T, class Count>
MXL_INLINE Lanes<T> load_head(GatedHead<T> gated, int64_t at, Count count) {
  const Lanes<T> head = load(gated.head + at, count);
  return gated.output ? select(load(gated.output + at, count) > 0, head, 0) : head;
}

template <class T>
struct Moments {
  Lanes<T> sum = 0, product = 0;

  template <class Count>
  MXL_INLINE void add(const T* x, Lanes<T> center, GatedHead<T> head, int64_t at, Count count) {
    const Lanes<T> centered = padded(load(x + at, count) - center, count, Lanes<T>(0));
    const Lanes<T> g = head.head ? load_head(head, at, count) : centered;
    sum += g;
    product += g * centered;
  }
};

template <class T>
void sum_rows(int64_t rows, int64_t channels, const T* x, const T* center, GatedHead<T> head,
              int64_t first, double* sums, double* products) {
  const Scratch<T> recent(2 * channels);
  constexpr int64_t kRowsAtOnce = 4;
  for (int64_t row = 0; row < rows;) {
    std::fill_n(recent.data(), 2 * channels, 0);
    for (const int64_t end = std::min(rows, row + kTermsPerCarry * kRowsAtOnce); row < end;) {
      const int64_t taken = std::min(kRowsAtOnce, end - row);
      for_each_vector<T>(channels, [&](int64_t c, auto count) {
        const Lanes<T> middle = load(center + c, count);
        Moments<T> moments;
        for (int64_t r = row; r < row + taken; ++r)
          moments.add(x, middle, head, (first + r) * channels + c, count);
        store(&recent[c], load(&recent[c], count) + moments.sum, count);
        store(&recent[channels + c], load(&recent[channels + c], count) + moments.product, count);
      });
      row += taken;
    }
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c)
      sums[c] += recent[c], products[c] += recent[channels + c];
  }
}

template <class T>
void sum_planes(AroundAxis extents, int64_t channel, const T* x, T center, GatedHead<T> head,
                double& sum, double& product) {
  constexpr int64_t kRun = kTermsPerCarry * kLanes<T>;
  for (int64_t outer = 0; outer < extents.outer; ++outer) {
    const int64_t plane = (outer * extents.length + channel) * extents.inner;
    for (int64_t first = 0; first < extents.inner; first += kRun) {
      Moments<T> even, odd;
      for_each_vector<T>(std::min(kRun, extents.inner - first), [&](int64_t i, auto count) {
        even.add(x, center, head, plane + first + i, count);
        std::swap(even, odd);
      });
      sum += sum_lanes(even.sum + odd.sum);
      product += sum_lanes(even.product + odd.product);
    }
  }
}

// parameter(vector, i, count) gives the lanes of a per-channel vector that go with element i.
template <class T, class Parameter>
MXL_INLINE void map_run(const ChannelMap<T>& m, int64_t first, int64_t length, T* out,
                        Parameter parameter) {
  for_each_vector<T>(length, [&](int64_t i, auto count) {
    const int64_t at = first + i;
    Lanes<T> y =
        (load(m.x + at, count) - parameter(m.center, i, count)) * parameter(m.scale, i, count) +
        parameter(m.shift, i, count);
    if (m.head.head) y += load_head(m.head, at, count) * parameter(m.head_scale, i, count);
    if (m.addend) y += load(m.addend + at, count);
    store(out + at, at_most(at_least(y, m.low), m.high), count);
  });
}

}  // namespace

template <Isa, class T>
void channel_sums(AroundAxis extents, const T* x, const T* center, GatedHead<T> head, double* sums,
                  double* products) {
  const int64_t channels = extents.length, rows = extents.outer;
  std::fill_n(sums, channels, 0);
  std::fill_n(products, channels, 0);
  if (extents.inner != 1) {
    return parallel_for(channels, 2.0 * rows * (extents.inner + 16),
                        [&](int64_t begin, int64_t end) {
                          for (int64_t c = begin; c < end; ++c)
                            sum_planes(extents, c, x, center[c], head, sums[c], products[c]);
                        });
  }
  // The split follows from the sizes alone, so the result does not depend on the threads.
  const int64_t parts = rows >= 64 ? 8 : 1;
  const Scratch<double> partial(parts * 2 * channels);
  parallel_for(parts, 2.0 * rows * channels / parts, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      double* own = &partial[part * 2 * channels];
      const int64_t first = rows * part / parts;
      std::fill_n(own, 2 * channels, 0);
      sum_rows(rows * (part + 1) / parts - first, channels, x, center, head, first, own,
               own + channels);
    }
  });
  for (int64_t part = 0; part < parts; ++part) {
    const double* own = &partial[part * 2 * channels];
    for (int64_t c = 0; c < channels; ++c) sums[c] += own[c], products[c] += own[channels + c];
  }
}
MXL_BUILD_FLOAT_KERNELS(channel_sums);

template <Isa, class T>
void map_channels(AroundAxis extents, const ChannelMap<T>& given, T* out) {
  const int64_t channels = extents.length, inner = extents.inner;
  if (inner == 1) {
    return parallel_for(extents.outer, 2.0 * channels, [&](int64_t begin, int64_t end) {
      const ChannelMap<T> map = given;
      for (int64_t row = begin; row < end; ++row) {
        map_run(map, row * channels, channels, out,
                [](const T* vector, int64_t i, auto count) { return load(vector + i, count); });
      }
    });
  }
  parallel_for(extents.outer * channels, 2.0 * inner + 8, [&](int64_t begin, int64_t end) {
    const ChannelMap<T> map = given;
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t channel = plane % channels;
      map_run(map, plane * inner, inner, out,
              [=](const T* vector, int64_t, auto) { return Lanes<T>(vector[channel]); });
    }
  });
}
MXL_BUILD_FLOAT_KERNELS(map_channels);

}  // namespace mxl
