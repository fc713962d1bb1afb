#include "kernels/correlation.h"

#include <algorithm>

#include "kernels/simd.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

// Whole rows are compared at once, and the patches are summed out of them.
struct Geometry : CorrelationShape {
  const int64_t side = 2 * radius + 1, moves = side * side, plane = height * width;
  const int64_t span = (out_width - 1) * stride + patch, terms = patch * patch * channels;

  int64_t corner(int64_t image, int64_t row) const {
    return image * channels * plane + (margin + row * stride) * width + margin;
  }
  int64_t shift(int64_t move) const {
    return ((move / side - radius) * width + move % side - radius) * step;
  }
  int64_t result(int64_t image, int64_t move, int64_t row) const {
    return ((image * moves + move) * out_height + row) * out_width;
  }
};

template <class T>
MXL_INLINE Lanes<T> sign_of_difference(Lanes<T> a, Lanes<T> b) {
  return select(a >= b, 1, -1);
}

}  // namespace

template <Isa, class T>
void correlate(const CorrelationShape& shape, const T* a, const T* b, T* out) {
  const Geometry g{shape};
  const double cost = 1.0 * g.moves * g.patch * g.channels * g.span;
  parallel_for(g.images * g.out_height, cost, [&](int64_t begin, int64_t end) {
    const Scratch<T> sums(g.span);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / g.out_height, row = task % g.out_height;
      for (int64_t move = 0; move < g.moves; ++move) {
        const int64_t corner = g.corner(image, row), shift = g.shift(move);
        for_each_vector<T>(g.span, [&](int64_t x, auto lanes) {
          Lanes<T> sum = 0;
          for (int64_t y = 0; y < g.patch; ++y) {
            for (int64_t c = 0, at = corner + y * g.width + x; c < g.channels; ++c, at += g.plane) {
              const Lanes<T> p = load(a + at, lanes), q = load(b + at + shift, lanes);
              sum += g.multiplies ? p * q : at_least(p - q, q - p);
            }
          }
          store(&sums[x], sum / g.terms, lanes);
        });
        T* results = out + g.result(image, move, row);
        for (int64_t j = 0; j < g.out_width; ++j) {
          T total = 0;
          for (int64_t x = 0; x < g.patch; ++x) total += sums[j * g.stride + x];
          results[j] = total;
        }
      }
    }
  });
}
MXL_BUILD_FLOAT_KERNELS(correlate);

template <Isa, class T>
void correlation_gradient(const CorrelationShape& shape, const T* a, const T* b, const T* head,
                          T* by_a, T* by_b) {
  const Geometry g{shape};
  const double cost = 4.0 * g.images * g.out_height * g.moves * g.patch * g.span;
  parallel_for(g.channels, cost, [&](int64_t begin, int64_t end) {
    const Scratch<T> weights(g.span);
    for (int64_t task = 0; task < g.images * g.out_height * g.moves; ++task) {
      const int64_t move = task % g.moves, row = task / g.moves % g.out_height;
      const int64_t image = task / g.moves / g.out_height;
      const int64_t corner = g.corner(image, row), shift = g.shift(move);
      const T* heads = head + g.result(image, move, row);
      std::fill_n(weights.data(), g.span, 0);
      for (int64_t j = 0; j < g.out_width; ++j) {
        for (int64_t x = 0; x < g.patch; ++x) weights[j * g.stride + x] += heads[j] / g.terms;
      }
      for (int64_t c = begin; c < end; ++c) {
        for (int64_t y = 0; y < g.patch; ++y) {
          for_each_vector<T>(g.span, [&](int64_t x, auto lanes) {
            const int64_t at = corner + c * g.plane + y * g.width + x, moved = at + shift;
            const Lanes<T> p = load(a + at, lanes), q = load(b + moved, lanes);
            const Lanes<T> weight = load(&weights[x], lanes), sign = sign_of_difference(p, q);
            store(by_a + at, load(by_a + at, lanes) + weight * (g.multiplies ? q : sign), lanes);
            store(by_b + moved, load(by_b + moved, lanes) + weight * (g.multiplies ? p : -sign),
                  lanes);
          });
        }
      }
    }
  });
}
MXL_BUILD_FLOAT_KERNELS(correlation_gradient);

}  // namespace mxl
