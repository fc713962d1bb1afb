#include "kernels/pooling.h"

#include <limits>

#include "kernels/simd.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

// The input pixels under one position of the window.
template <class T>
struct Footprint {
  int64_t first, output;  // in elements
  const int64_t* offsets;
  int64_t count;
  T weight;  // of each pixel in a sum
};

struct Cover {
  Cover(const WindowAxis& axis, int64_t output, bool counts_padding) {
    const int64_t start = axis.input(output, 0), end = start + axis.kernel;
    first = std::max<int64_t>(start, 0);
    count = Range{first, std::min(end, axis.in)}.size();
    divisor = counts_padding ? Range{start, std::min(end, axis.in + axis.pad)}.size() : count;
  }
  int64_t first, count, divisor;
};

// Calls visit(footprint) for each output pixel of these lines.
template <class T, class Visit>
void for_each_footprint(const PoolingShape& shape, Range lines, Visit visit) {
  const Window& w = shape.window;
  const bool padded = shape.kind == PoolingShape::average;
  const int64_t channels = shape.channels;
  const Scratch<int64_t> offsets(std::min(w.taps(), w.in_pixels()));
  Footprint<T> footprint{0, lines.begin * w.width.out * channels, offsets.data(), 0, 1};
  for (int64_t line = lines.begin; line < lines.end; ++line) {
    const int64_t plane = line / w.height.out, image = plane / w.depth.out;
    const Cover z(w.depth, plane % w.depth.out, padded), y(w.height, line % w.height.out, padded);
    const int64_t first_line = (image * w.depth.in + z.first) * w.height.in + y.first;
    int64_t listed_count = -1, listed_divisor = -1;
    for (int64_t column = 0; column < w.width.out; ++column, footprint.output += channels) {
      const Cover x(w.width, column, padded);
      if (x.count != listed_count || x.divisor != listed_divisor) {  // only near the edges
        listed_count = x.count, listed_divisor = x.divisor;
        footprint.count = 0;
        for (int64_t i = 0; i < z.count; ++i) {
          for (int64_t j = 0; j < y.count; ++j) {
            for (int64_t k = 0; k < x.count; ++k) {
              offsets[footprint.count++] = ((i * w.height.in + j) * w.width.in + k) * channels;
            }
          }
        }
        const int64_t divisor = std::max<int64_t>(1, z.divisor * y.divisor * x.divisor);
        if (shape.kind != PoolingShape::sum) footprint.weight = T{1} / divisor;
      }
      footprint.first = (first_line * w.width.in + x.first) * channels;
      visit(footprint);
    }
  }
}

// For results that may be written twice: the last vector overlaps the one before it, which is
// quicker than storing a part.
template <class T, class Body>
MXL_INLINE void cover_with_vectors(int64_t channels, Body body) {
  if (channels < kLanes<T>) return body(0, static_cast<int>(channels));
  for (int64_t c = 0; c < channels; c += kLanes<T>) {
    body(std::min(c, channels - kLanes<T>), std::true_type{});
  }
}

template <class T>
void pool_max(const Footprint<T>& f, int64_t channels, const T* input, T* output) {
  cover_with_vectors<T>(channels, [&](int64_t c, auto count) {
    const T* x = input + f.first + c;
    Lanes<T> best = f.count > 0 ? load(x, count) : Lanes<T>(std::numeric_limits<T>::lowest());
    auto has_nan = best != best;
    for (int64_t i = 1; i < f.count; ++i) {
      const Lanes<T> value = load(x + f.offsets[i], count);
      best = at_least(best, value);
      has_nan = has_nan | (value != value);
    }
    store(output + f.output + c, Lanes<T>::from_bits(best.bits() | has_nan.bits), count);
  });
}

template <class T>
void pool_sum(const Footprint<T>& f, int64_t channels, const T* input, T* output) {
  constexpr int64_t kTermsAtOnce = 256;  // two levels of sums keep a large window accurate
  cover_with_vectors<T>(channels, [&](int64_t c, auto count) {
    Lanes<T> total = 0;
    for (int64_t i = 0; i < f.count;) {
      Lanes<T> part = 0;
      for (const int64_t end = std::min(f.count, i + kTermsAtOnce); i < end; ++i) {
        part += load(input + f.first + f.offsets[i] + c, count);
      }
      total += part;
    }
    store(output + f.output + c, total * f.weight, count);
  });
}

double cost_per_line(const PoolingShape& shape) {
  return (shape.window.taps() + 2.0) * shape.window.width.out * (shape.channels + 8);
}

}  // namespace

template <Isa, class T>
void pool(const PoolingShape& shape, const T* input, T* output) {
  const int64_t lines = shape.batch * shape.window.depth.out * shape.window.height.out;
  const int64_t channels = shape.channels;
  parallel_for(lines, cost_per_line(shape), [&](int64_t begin, int64_t end) {
    if (shape.kind == PoolingShape::max) {
      for_each_footprint<T>(shape, {begin, end},
                            [=](const auto& f) { pool_max(f, channels, input, output); });
    } else {
      for_each_footprint<T>(shape, {begin, end},
                            [=](const auto& f) { pool_sum(f, channels, input, output); });
    }
  });
}
MXL_BUILD_FLOAT_KERNELS(pool);

template <Isa, class T>
void pooling_gradient(const PoolingShape& shape, const T* input, const T* output, const T* head,
                      T* gradient) {
  const int64_t lines = shape.window.depth.out * shape.window.height.out, channels = shape.channels;
  const int64_t image_size = shape.window.in_pixels() * channels;
  const bool is_max = shape.kind == PoolingShape::max;
  const auto partitions = [](const WindowAxis& a) {
    return a.pad == 0 && (a.stride == a.kernel || a.out == 1) && a.out * a.kernel == a.in;
  };
  const Window& w = shape.window;
  const bool adds = !(partitions(w.depth) && partitions(w.height) && partitions(w.width));
  const auto spread = [=](const Footprint<T> f) {
    const auto spread_vector = [&](int64_t c, auto count) __attribute__((always_inline)) {
      Lanes<T> rest = load(head + f.output + c, count);
      const Lanes<T> best = is_max ? load(output + f.output + c, count) : rest;
      for (int64_t i = 0; i < f.count; ++i) {
        const int64_t at = f.first + f.offsets[i] + c;
        Lanes<T> share = rest * f.weight;
        if (is_max) {
          const Lanes<T> value = load(input + at, count);
          const auto wins = (value == best) | (value != value);
          share = select(wins, rest, 0);
          rest = select(wins, 0, rest);
        }
        store(gradient + at, adds ? load(gradient + at, count) + share : share, count);
      }
    };
    adds ? for_each_vector<T>(channels, spread_vector)
         : cover_with_vectors<T>(channels, spread_vector);
  };
  parallel_for(shape.batch, 2 * lines * cost_per_line(shape), [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      if (adds) std::fill_n(gradient + image * image_size, image_size, 0);
      for_each_footprint<T>(shape, {image * lines, (image + 1) * lines}, spread);
    }
  });
}
MXL_BUILD_FLOAT_KERNELS(pooling_gradient);

}  // namespace mxl
