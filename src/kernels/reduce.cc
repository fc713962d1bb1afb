#include "kernels/reduce.h"

#include <algorithm>
#include <limits>

#include "kernels/simd_math.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

template <class T>
using Wide = std::conditional_t<std::is_floating_point_v<T>, double, T>;

template <Reduction reduction, class T>
constexpr T identity() {
  using Limits = std::numeric_limits<T>;
  if (reduction == Reduction::max)
    return Limits::has_infinity ? -Limits::infinity() : Limits::min();
  if (reduction == Reduction::min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return of_parts(reduction) == Reduction::product;
}

// Reads elements, and turns them into what is combined.
template <Reduction reduction, class T, class Count = std::true_type>
MXL_INLINE Lanes<T> terms(const T* in, Count count = {}) {
  const Lanes<T> x = load(in, count);
  if (reduction == of_parts(reduction)) return x;
  if (reduction == Reduction::square_sum) return x * x;
  if (reduction == Reduction::abs_sum) return abs(x);
  return select(x == x, x, identity<reduction, T>());
}

template <Reduction reduction, class V>
MXL_INLINE V combine(V a, V b) {
  if constexpr (of_parts(reduction) == Reduction::sum) {
    return a + b;
  } else if constexpr (of_parts(reduction) == Reduction::product) {
    return a * b;
  } else if constexpr (std::is_arithmetic_v<V>) {
    return b != b || (reduction == Reduction::max ? a < b : b < a) ? b : a;
  } else {
    return reduction == Reduction::max ? maximum(a, b) : minimum(a, b);
  }
}

constexpr int64_t kTermsPerCarry = 32;  // how many terms one lane adds before float64 takes over
constexpr int kChains = 4;              // independent accumulators, to hide the latency

template <Reduction reduction, class T>
Wide<T> reduce_run(const T* in, int64_t length) {
  constexpr int64_t stride = kChains * kLanes<T>;
  const Lanes<T> start = identity<reduction, T>();
  Wide<T> total = identity<reduction, T>();
  for (int64_t i = 0; i < length;) {
    const int64_t end = std::min(length, i + kTermsPerCarry * stride);
    Lanes<T> chains[kChains] = {start, start, start, start};
    for (; i + stride <= end; i += stride) {
      MXL_UNROLL for (int c = 0; c < kChains; ++c) {
        chains[c] = combine<reduction>(chains[c], terms<reduction>(in + i + c * kLanes<T>));
      }
    }
    Lanes<T> all = combine<reduction>(combine<reduction>(chains[0], chains[1]),
                                      combine<reduction>(chains[2], chains[3]));
    for_each_vector<T>(end - i, [&](int64_t j, auto count) {
      all = combine<reduction>(all, padded(terms<reduction>(in + i + j, count), count, start));
    });
    total = combine<reduction, Wide<T>>(total, fold_lanes(all, combine<reduction, Lanes<T>>));
    i = end;
  }
  return total;
}

constexpr int64_t kColumnsAtOnce = 1024;

template <Reduction reduction, class T>
void reduce_columns(const T* in, int64_t length, int64_t stride, int64_t columns, Wide<T>* totals) {
  constexpr int kRowsAtOnce = 4;
  T recent[kColumnsAtOnce];
  std::fill_n(totals, columns, identity<reduction, T>());
  for (int64_t row = 0; row < length;) {
    std::fill_n(recent, round_up(columns, kLanes<T>), identity<reduction, T>());
    const int64_t end = std::min(length, row + kTermsPerCarry * kRowsAtOnce);
    const auto add_rows = [&](auto rows_at_once) {
      constexpr int rows = decltype(rows_at_once)::value;
      for (; row + rows <= end; row += rows) {
        for_each_vector<T>(columns, [&](int64_t i, auto count) {
          const T* at = in + row * stride + i;
          Lanes<T> x = terms<reduction>(at, count);
          MXL_UNROLL for (int r = 1; r < rows; ++r) {
            x = combine<reduction>(x, terms<reduction>(at + r * stride, count));
          }
          store(recent + i, combine<reduction>(load(recent + i), x));
        });
      }
    };
    add_rows(std::integral_constant<int, kRowsAtOnce>{});
    add_rows(std::integral_constant<int, 1>{});
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) {
      totals[i] = combine<reduction, Wide<T>>(totals[i], recent[i]);
    }
  }
}

// Reduces each of `parts` stretches of the axis on its own, to (outer, parts, inner).
template <Reduction reduction, class T, class Out>
void reduce_parts(const T* in, AroundAxis extents, int64_t parts, Out* out) {
  const int64_t length = extents.length, inner = extents.inner;
  const int64_t bands = ceil_div(inner, kColumnsAtOnce), stretch = ceil_div(length, parts);
  const double cost = 8 + static_cast<double>(stretch) * inner / bands;
  parallel_for(extents.outer * parts * bands, cost, [&](int64_t begin, int64_t end) {
    if (inner == 1 && parts == 1) {
      for (int64_t i = begin; i < end; ++i) out[i] = reduce_run<reduction>(in + i * length, length);
      return;
    }
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / bands, column = task % bands * kColumnsAtOnce;
      const int64_t first = row % parts * stretch, count = std::min(stretch, length - first);
      const T* source = in + (row / parts * length + first) * inner + column;
      if (inner == 1) {
        out[row] = reduce_run<reduction>(source, count);
        continue;
      }
      Wide<T> totals[kColumnsAtOnce];
      const int64_t columns = std::min(kColumnsAtOnce, inner - column);
      reduce_columns<reduction>(source, count, inner, columns, totals);
      std::copy_n(totals, columns, out + row * inner + column);
    }
  });
}

template <Reduction reduction, class T>
void reduce_with(const T* in, AroundAxis extents, T* out) {
  // With few outputs, threads can only share the axis. The split follows from the sizes alone.
  const auto [outer, length, inner] = extents;
  const bool few_outputs = outer * ceil_div(inner, kColumnsAtOnce) < 16;
  const int64_t parts = std::min({int64_t{16}, length / 64, length * inner / 16384});
  if (!few_outputs || parts < 2) return reduce_parts<reduction>(in, extents, 1, out);
  Scratch<Wide<T>> partial(outer * parts * inner);
  reduce_parts<reduction>(in, extents, parts, partial.data());
  reduce_parts<of_parts(reduction)>(partial.data(), {outer, parts, inner}, 1, out);
}

// Positions within a stretch are counted in lanes of T, which holds them exactly.
constexpr int kStretch = 256;

template <class T>
int64_t locate_in_run(const T* in, int64_t length, T value) {
  Lanes<T> lanes{};
  MXL_UNROLL for (int i = 0; i < kLanes<T>; ++i) lanes.v[i] = i;
  for (int64_t first = 0; first < length; first += kStretch) {
    Lanes<T> found = kStretch;
    // Padding can only match after the element that is sought.
    const int64_t size = std::min<int64_t>(kStretch, length - first);
    for_each_vector<T>(size, [&](int i, auto count) {
      const Lanes<T> x = load(in + first + i, count);
      found = at_most(found, select((x == value) | (x != x), lanes + i, kStretch));
    });
    const int64_t position = fold_lanes(found, [](auto a, auto b) { return at_most(a, b); });
    if (position < kStretch) return first + position;
  }
  return 0;
}

template <class T>
void locate_in_columns(const T* in, int64_t length, int64_t stride, int64_t columns,
                       const T* values, int64_t* positions) {
  T found[kColumnsAtOnce];
  // Going backwards leaves the first match.
  for (int64_t first = (length - 1) / kStretch * kStretch; first >= 0; first -= kStretch) {
    std::fill_n(found, round_up(columns, kLanes<T>), kStretch);
    for (int row = std::min<int64_t>(kStretch, length - first) - 1; row >= 0; --row) {
      for_each_vector<T>(columns, [&](int64_t i, auto count) {
        const Lanes<T> x = load(in + (first + row) * stride + i, count);
        store(found + i, select((x == load(values + i, count)) | (x != x), row, load(found + i)));
      });
    }
    for (int64_t i = 0; i < columns; ++i) {
      if (found[i] < kStretch) positions[i] = first + static_cast<int64_t>(found[i]);
    }
  }
}

}  // namespace

template <Isa, class T>
void reduce(Reduction reduction, const T* in, AroundAxis extents, T* out) {
  switch (reduction) {
    case Reduction::sum: return reduce_with<Reduction::sum>(in, extents, out);
    case Reduction::product: return reduce_with<Reduction::product>(in, extents, out);
    case Reduction::max: return reduce_with<Reduction::max>(in, extents, out);
    case Reduction::min: return reduce_with<Reduction::min>(in, extents, out);
    case Reduction::square_sum: return reduce_with<Reduction::square_sum>(in, extents, out);
    case Reduction::abs_sum: return reduce_with<Reduction::abs_sum>(in, extents, out);
    case Reduction::nan_sum: return reduce_with<Reduction::nan_sum>(in, extents, out);
    case Reduction::nan_product: return reduce_with<Reduction::nan_product>(in, extents, out);
  }
}
MXL_BUILD_FLOAT_KERNELS(reduce);
MXL_BUILD_KERNEL(reduce, int64_t);

template <Isa, class T>
void locate(const T* in, AroundAxis extents, const T* values, int64_t* positions) {
  const int64_t length = extents.length, inner = extents.inner;
  const int64_t bands = ceil_div(inner, kColumnsAtOnce);
  const double cost = 8 + static_cast<double>(length) * inner / bands;
  parallel_for(extents.outer * bands, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      if (inner == 1) {
        positions[task] = locate_in_run(in + task * length, length, values[task]);
        continue;
      }
      const int64_t row = task / bands, column = task % bands * kColumnsAtOnce;
      locate_in_columns(in + row * length * inner + column, length, inner,
                        std::min(kColumnsAtOnce, inner - column), values + row * inner + column,
                        positions + row * inner + column);
    }
  });
}
MXL_BUILD_FLOAT_KERNELS(locate);
MXL_BUILD_KERNEL(locate, int64_t);

}  // namespace mxl
