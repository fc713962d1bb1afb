#include "kernels/tile.h"

#include <algorithm>

namespace mxl {
inline namespace MXL_ISA {
namespace {

template <class T, int rows, int vectors>
struct Sums {
  Lanes<T> at[rows][vectors];

  template <class Update>
  MXL_INLINE void update(Update function) {
    MXL_UNROLL for (int r = 0; r < rows; ++r) {
      MXL_UNROLL for (int v = 0; v < vectors; ++v) at[r][v] = function(at[r][v], r, v * kLanes<T>);
    }
  }
};

template <class T>
MXL_INLINE void add_product(Lanes<T>& sum, Lanes<T> a, Lanes<T> b) {
#ifdef __FMA__
  // In an unrolled loop GCC would move the sums from register to register, and spill some.
  if constexpr (std::is_same_v<T, float>) {
    auto total = sum.v, x = a.v, y = b.v;
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(total) : "v"(x), "v"(y));
    sum = total;
    return;
  }
#endif
  sum += a * b;
}

// More than kTileVectors vectors span several whole panels.
template <class T, int rows, int vectors>
MXL_INLINE void accumulate(Sums<T, rows, vectors>& sums, const Strip<T>& strip, int64_t column) {
  constexpr int64_t width = std::min(vectors, kTileVectors) * kLanes<T>;
  const int64_t panel_size = strip.b_depth * kPanelWidth<T>, step = strip.a_step;
  const T* panel = strip.b + column * strip.b_depth + strip.b_first_row * width;
  const T* a[rows];
  MXL_UNROLL for (int r = 0; r < rows; ++r) a[r] = strip.a[r];
  uintptr_t prefetch = strip.prefetch;
  const int64_t prefetch_step = strip.prefetch_step;
  const auto add_row = [&](const T* b, int64_t k) __attribute__((always_inline)) {
    Lanes<T> row[vectors];
    MXL_UNROLL for (int v = 0; v < vectors; ++v) {
      row[v] = load(b + v / kTileVectors * panel_size + v % kTileVectors * kLanes<T>);
    }
    MXL_UNROLL for (int r = 0; r < rows; ++r) {
      const Lanes<T> factor = a[r][k];
      MXL_UNROLL for (int v = 0; v < vectors; ++v) add_product(sums.at[r][v], factor, row[v]);
    }
  };
  if (strip.depth == 1) {
    for (const Segment *s = strip.segments, *end = s + strip.num_segments; s != end; ++s) {
      add_row(panel + s->b_row * width, s->a_offset);
    }
    return;
  }
  // The loop's own instructions compete with the arithmetic, so the hottest tiles are unrolled.
  constexpr bool unrolls = std::is_same_v<T, float> && rows > 3 && vectors == kTileVectors;
  constexpr int kRowsPerPrefetch = kVectorBytes == 64 ? 1 : 2;
  const int64_t unrolled = unrolls && step == 1 ? strip.depth / 4 * 4 : 0;
  for (int64_t s = 0; s < strip.num_segments; ++s) {
    int64_t k = strip.segments[s].a_offset;
    const T* b = panel + strip.segments[s].b_row * width;
    const T* const end = b + strip.depth * width;
    for (const T* last = b + unrolled * width; b != last; b += 4 * width, k += 4) {
      asm("" : "+r"(k));  // one index serves all rows; the compiler would step a pointer for each
      MXL_UNROLL for (int i = 0; i < 4; ++i) {
        add_row(b + i * width, k + i);
        if (i % kRowsPerPrefetch != 0) continue;
        __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
        prefetch += prefetch_step * kRowsPerPrefetch;
      }
    }
    for (; b != end; b += width, k += step) {
      asm("" : "+r"(k));
      add_row(b, k);
    }
  }
  strip.prefetch = prefetch;
}

// The steps of a Finisher, each tested once for the whole tile.
template <class T, int rows, int vectors>
MXL_INLINE void write(Sums<T, rows, vectors>& sums, const Strip<T>& strip, int64_t column) {
  using V = Lanes<T>;
  T* c = strip.c + column;
  const int64_t* offsets = strip.c_offsets;
  const auto add = [&](const T* more) __attribute__((always_inline)) {
    sums.update([&](V x, int r, int j) { return x + load(more + offsets[r] + j); });
  };
  if (strip.accumulate) add(c);
  if (const Epilogue<T>* e = strip.epilogue) {
    if (e->scale) sums.update([&](V x, int, int j) { return x * load(e->scale + column + j); });
    if (e->bias) sums.update([&](V x, int, int j) { return x + load(e->bias + column + j); });
    if (e->addend) add(e->addend + column);
    if (e->slope) {
      sums.update(
          [&](V x, int, int j) { return select(x < 0, x * load(e->slope + column + j), x); });
    }
    if (e->low != -e->kUnbounded) sums.update([&](V x, int, int) { return at_least(x, e->low); });
    if (e->high != e->kUnbounded) sums.update([&](V x, int, int) { return at_most(x, e->high); });
  }
  sums.update([&](V x, int r, int j) { return store(c + offsets[r] + j, x), x; });
}

template <class T>
__attribute__((noinline)) void write_ragged(const T* sums, const Strip<T>& strip, int64_t column) {
  const int64_t columns = strip.columns - column, width = panel_width<T>(columns);
  static constexpr Epilogue<T> kNothing;
  T* const c = strip.c;
  for_each_vector<T>(columns, [&](int64_t j, auto count) {
    const Finisher<T> finish(strip.epilogue ? *strip.epilogue : kNothing, column + j, count);
    for (int r = 0; r < strip.rows; ++r) {
      const int64_t offset = strip.c_offsets[r] + column + j;
      Lanes<T> x = load(sums + r * width + j);
      if (strip.accumulate) x += load(c + offset, count);
      store(c + offset, finish(x, offset, count), count);
    }
  });
}

template <class T, int vectors>
__attribute__((noinline, flatten)) void depthwise_tile(const Strip<T>& strip, int64_t column) {
  Sums<T, kTileRows, vectors> sums{};
  const T* a[kTileRows];
  MXL_UNROLL for (int r = 0; r < kTileRows; ++r) a[r] = strip.a[r];
  for (int64_t s = 0; s < strip.num_segments; ++s) {
    const int64_t k = strip.segments[s].a_offset + column;
    const T* b = strip.b + strip.segments[s].b_row * strip.columns + column;
    MXL_UNROLL for (int v = 0; v < vectors; ++v) {
      const Lanes<T> weight = load(b + v * kLanes<T>);
      MXL_UNROLL for (int r = 0; r < kTileRows; ++r) {
        sums.at[r][v] += load(a[r] + k + v * kLanes<T>) * weight;
      }
    }
  }
  write(sums, strip, column);
}

template <class T, int rows, int vectors>
__attribute__((noinline, flatten)) void tile(const Strip<T>& strip, int64_t column) {
  constexpr int width = vectors * kLanes<T>;
  Sums<T, rows, vectors> sums{};
  accumulate(sums, strip, column);
  if (strip.row_bias) sums.update([&](Lanes<T> x, int r, int) { return x + strip.row_bias[r]; });
  if (column + width <= strip.columns) return write(sums, strip, column);
  T spilled[rows * width];
  sums.update([&](Lanes<T> x, int r, int j) { return store(spilled + r * width + j, x), x; });
  write_ragged(spilled, strip, column);
}

template <class T, int rows, int vectors = kTileVectors>
void last_panel(const Strip<T>& strip, int64_t column) {
  if (strip.columns - column > (vectors - 1) * kLanes<T>) {
    tile<T, rows, vectors>(strip, column);
  } else if constexpr (vectors > 1) {
    last_panel<T, rows, vectors - 1>(strip, column);
  }
}

template <class T, int rows>
void multiply_panels(const Strip<T>& strip) {
  int64_t column = 0;
  // With one or two rows, it takes several panels to keep eight sums in flight.
  constexpr int wide = 8 / rows;
  if constexpr (wide > kTileVectors) {
    for (; column + wide * kLanes<T> <= strip.columns; column += wide * kLanes<T>) {
      tile<T, rows, wide>(strip, column);
    }
  }
  if constexpr (wide / 2 > kTileVectors) {
    if (column + wide / 2 * kLanes<T> <= strip.columns) {
      tile<T, rows, wide / 2>(strip, column);
      column += wide / 2 * kLanes<T>;
    }
  }
  for (; column + kPanelWidth<T> <= strip.columns; column += kPanelWidth<T>) {
    tile<T, rows, kTileVectors>(strip, column);
  }
  last_panel<T, rows>(strip, column);
}

}  // namespace

template <class T>
void multiply_strip(const Strip<T>& strip) {
  static constexpr void (*by_rows[kTileRows])(const Strip<T>&) = {
      multiply_panels<T, 1>, multiply_panels<T, 2>, multiply_panels<T, 3>,
      multiply_panels<T, 4>, multiply_panels<T, 5>, multiply_panels<T, 6>};
  by_rows[strip.rows - 1](strip);
}
template void multiply_strip(const Strip<float>&);
template void multiply_strip(const Strip<double>&);

template <class T>
void multiply_depthwise(Strip<T>& strip) {
  // A short strip does its last row several times over.
  std::fill(strip.a + strip.rows, strip.a + kTileRows, strip.a[strip.rows - 1]);
  std::fill(strip.c_offsets + strip.rows, strip.c_offsets + kTileRows,
            strip.c_offsets[strip.rows - 1]);
  int64_t column = 0;
  for (; column + kPanelWidth<T> <= strip.columns; column += kPanelWidth<T>) {
    depthwise_tile<T, kTileVectors>(strip, column);
  }
  for (; column + kLanes<T> <= strip.columns; column += kLanes<T>) {
    depthwise_tile<T, 1>(strip, column);
  }
  const int count = strip.columns - column;
  if (count == 0) return;
  T sums[kTileRows * kLanes<T>];
  for (int r = 0; r < strip.rows; ++r) {
    Lanes<T> sum = 0;
    for (const Segment* s = strip.segments; s < strip.segments + strip.num_segments; ++s) {
      sum += load(strip.a[r] + s->a_offset + column, count) *
             load(strip.b + s->b_row * strip.columns + column, count);
    }
    store(sums + r * kLanes<T>, sum);
  }
  write_ragged(sums, strip, column);
}
template void multiply_depthwise(Strip<float>&);
template void multiply_depthwise(Strip<double>&);

}  // namespace MXL_ISA
}  // namespace mxl
