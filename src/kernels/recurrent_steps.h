// What a recurrence and its gradient share: the layout of the trace, and how threads share a step.
//
// A step reads all of the hidden weights for little arithmetic, so its speed is that of the cache
// which holds them. Large weights are therefore divided by units: each thread keeps its own part in
// its own cache, and the threads meet after every step. With small weights they divide the samples
// instead, and never have to meet.
#pragma once

#include <algorithm>

#include "kernels/recurrent.h"
#include "kernels/simd_math.h"
#include "kernels/tile.h"
#include "kernels/window.h"
#include "platform/parallel.h"
#include "platform/phases.h"

namespace mxl {
inline namespace MXL_ISA {

// One of `parts` ranges that cover `count` elements. Each starts on a whole vector.
template <class T>
Range part_range(int64_t count, int64_t parts, int64_t part) {
  const int64_t vectors = ceil_div(count, kLanes<T>);
  const auto edge = [&](int64_t i) { return std::min(count, vectors * i / parts * kLanes<T>); };
  return {edge(part), edge(part + 1)};
}

// The time of the step that is taken in this turn.
template <class T>
int64_t time_of(const Recurrence<T>& r, int64_t turn) {
  return r.reversed ? r.steps - 1 - turn : turn;
}

// Finds one sample's values in a trace. States are stored in the order of time, so those that enter
// the steps form one matrix. A `rolling` trace holds only the latest step.
template <class T, class Pointer>
class Trace {
 public:
  static RecurrenceSizes stored(RecurrenceSizes sizes, bool rolling) {
    if (rolling) sizes.steps = 1;
    return sizes;
  }

  Trace(const Recurrence<T>& r, Pointer memory, bool rolling)
      : sizes_(stored(r, rolling)),
        reversed_(r.reversed),
        rolling_(rolling),
        hidden_(memory),
        cells_(hidden_ + sizes_.traced_hidden()),
        gates_(cells_ + sizes_.traced_cells()),
        unprojected_(gates_ + sizes_.traced_gates()) {}

  Pointer hidden_before(int64_t t, int64_t n) const { return hidden(t + reversed_, n); }
  Pointer hidden_after(int64_t t, int64_t n) const { return hidden(t + !reversed_, n); }
  Pointer cell_before(int64_t t, int64_t n) const { return cell(t + reversed_, n); }
  Pointer cell_after(int64_t t, int64_t n) const { return cell(t + !reversed_, n); }
  Pointer gates(int64_t t, int64_t n) const {
    return rolling_ ? nullptr : gates_ + (t * sizes_.batch + n) * 4 * sizes_.units;
  }
  // What the cell itself gives, before any projection.
  Pointer cell_output(int64_t t, int64_t n) const {
    if (!sizes_.projected) return hidden_after(t, n);
    return unprojected_ + ((rolling_ ? 0 : t) * sizes_.batch + n) * sizes_.units;
  }

 private:
  int64_t row(int64_t slot, int64_t n) const {
    return (rolling_ ? slot % 2 : slot) * sizes_.batch + n;
  }
  Pointer hidden(int64_t slot, int64_t n) const {
    return hidden_ + row(slot, n) * sizes_.outputs();
  }
  Pointer cell(int64_t slot, int64_t n) const { return cells_ + row(slot, n) * sizes_.units; }

  RecurrenceSizes sizes_;
  bool reversed_, rolling_;
  Pointer hidden_, cells_, gates_, unprojected_;
};

// Enough work to give each item of a parallel loop a thread.
constexpr double kWholeThread = 1e9;

// Calls work(phase, part, samples), which must not throw, so that every part and sample is covered.
// A sample's phase begins only when all parts have finished its previous one.
inline void run_phases(const RecurrenceSizes& r, int64_t parts, int64_t phases,
                       FunctionRef<void(int64_t, int64_t, Range)> work) {
  if (parts == 1) {
    const double cost = r.batch < 8 ? 0 : r.steps * r.gate_units() * (r.outputs() / 6.0 + 8);
    return parallel_for(r.batch, cost, [&](int64_t begin, int64_t end) {
      for (int64_t phase = 0; phase < phases; ++phase) work(phase, 0, {begin, end});
    });
  }
  parallel_phases(phases, parts, [&](int64_t phase, int part) { work(phase, part, {0, r.batch}); });
}

// Runs a product with packed weights. They are read from alternate ends in alternate turns, so that
// weights which overflow the cache are still partly found in it.
template <class T>
void multiply_in_turn(const Gemm<T>& whole, int64_t turn) {
  constexpr int64_t kPieceBytes = 96 << 10;
  const int64_t width = round_up(ceil_div(kPieceBytes, whole.k * sizeof(T)), 8 * kLanes<T>);
  const int64_t pieces = ceil_div(whole.n, width);
  for (int64_t i = 0; i < pieces; ++i) {
    const int64_t column = (turn % 2 ? pieces - 1 - i : i) * width;
    Gemm<T> piece = whole;
    piece.n = std::min(width, whole.n - column);
    piece.c += column;
    piece.packed_b += column * whole.k;
    piece.epilogue = whole.epilogue.from(column, column);
    gemm<kIsa>(piece);
  }
}

// c = a b, for a row-major `a` and a packed `b`.
template <class T>
Gemm<T> packed_product(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* c,
                       int64_t c_stride) {
  Gemm<T> product{m, n, k, {a, k, 1}, {b, 0, 1}, c, c_stride};
  product.packed_b = b;
  return product;
}

}  // namespace MXL_ISA
}  // namespace mxl
