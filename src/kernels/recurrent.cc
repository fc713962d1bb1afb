#include "kernels/recurrent_steps.h"
#include "kernels/transpose.h"

namespace mxl {
namespace {

// One thread's share of the packed weights. The columns of its products hold a vector of units for
// each gate in turn, so the arithmetic of a cell reads them in order.
template <class T>
struct Part {
  Range units, outputs;
  int64_t first_column, columns;
  RecurrentWeights<T*> weights;

  static int64_t all_columns(const RecurrenceSizes& r) {
    return gate_count(r.cell) * round_up(r.units, kLanes<T>);
  }
  static int64_t packed_elements(const RecurrenceSizes& r) {
    return all_columns(r) * (r.inputs + r.outputs() + 2) +
           round_up(r.projected, kLanes<T>) * r.units;
  }

  Part(const RecurrenceSizes& r, int64_t parts, int64_t part, const Block& packed)
      : units(part_range<T>(r.units, parts, part)),
        outputs(part_range<T>(r.outputs(), parts, part)),
        first_column(gate_count(r.cell) * units.begin),
        columns(gate_count(r.cell) * round_up(units.size(), kLanes<T>)) {
    T* next = static_cast<T*>(packed.data());
    const auto take = [&](int64_t depth) {
      return std::exchange(next, next + all_columns(r) * depth) + first_column * depth;
    };
    weights.input = take(r.inputs);
    weights.hidden = take(r.outputs());
    weights.input_bias = take(1);
    weights.hidden_bias = take(1);
    weights.projection = r.projected ? next + outputs.begin * r.units : nullptr;
  }
};

// Packs a range of the rows of each gate's matrix, as columns in the order that Part describes.
template <class T>
void pack_gates(const T* source, int gates, int64_t gate_rows, int64_t depth, Range rows,
                T* packed) {
  const int64_t columns = gates * round_up(rows.size(), kLanes<T>);
  for (int64_t column = 0; column < columns; column += kLanes<T>) {
    const int64_t vector = column / kLanes<T>, row = rows.begin + vector / gates * kLanes<T>;
    const int64_t count = std::min<int64_t>(kLanes<T>, rows.end - row);
    const int64_t within = column % kPanelWidth<T>, panel = column - within;
    const int64_t width = panel_width<T>(columns - panel);
    T* target = packed + panel * depth + within;
    for (int64_t k = 0; count < kLanes<T> && k < depth; ++k) store(target + k * width, Lanes<T>(0));
    transpose<kIsa>(source + (vector % gates * gate_rows + row) * depth, depth, target, width,
                    count, depth);
  }
}

// One sample's step, for a range of units. Pointers are to the first of these.
template <class T>
struct CellStep {
  const T *from_input, *from_hidden, *hidden, *cell;
  T *output, *next_cell, *gates;
  int64_t units;
};

template <Cell cell, class T>
__attribute__((flatten)) void advance(const Recurrence<T>& r, const CellStep<T> s) {
  using V = Lanes<T>;
  const int64_t gate_stride = r.units;
  const V low = r.low, high = r.high;
  const bool clips_nan = r.clips_nan;
  for_each_vector<T>(s.units, [&](int64_t j, auto count) {
    const auto term = [&](const T* from, int gate) {
      return load(from + j * gate_count(cell) + gate * kLanes<T>);
    };
    const auto sum = [&](int gate) { return term(s.from_input, gate) + term(s.from_hidden, gate); };
    const auto keep = [&](V a, V b, V c, V d) {
      if (!s.gates) return;
      const V values[] = {a, b, c, d};
      MXL_UNROLL for (int i = 0; i < 4; ++i) store(s.gates + i * gate_stride + j, values[i], count);
    };
    if constexpr (cell == Cell::lstm) {
      const V input = sigmoid(sum(0)), forget = sigmoid(sum(1)), candidate = tanh(sum(2)),
              output = sigmoid(sum(3));
      V state = at_most(at_least(forget * load(s.cell + j, count) + input * candidate, low), high);
      if (clips_nan) state = select(state != state, low, state);
      store(s.next_cell + j, state, count);
      store(s.output + j, output * tanh(state), count);
      keep(input, forget, candidate, output);
    } else if constexpr (cell == Cell::gru) {
      const V reset = sigmoid(sum(0)), update = sigmoid(sum(1)), recalled = term(s.from_hidden, 2);
      const V candidate = tanh(term(s.from_input, 2) + reset * recalled);
      store(s.output + j, candidate + update * (load(s.hidden + j, count) - candidate), count);
      keep(reset, update, candidate, recalled);
    } else {
      store(s.output + j, cell == Cell::rnn_tanh ? tanh(sum(0)) : at_least(sum(0), 0), count);
    }
  });
}

template <class T>
class Forward {
 public:
  Forward(const Recurrence<T>& r, int64_t parts, const Block& packed, T* y, T* trace)
      : r_(r),
        parts_(parts),
        packed_(packed),
        y_(y),
        from_input_(r.steps * r.batch * Part<T>::all_columns(r)),
        from_hidden_(r.batch * Part<T>::all_columns(r)),
        rolling_(trace ? 0 : Trace<T, T*>::stored(r, true).trace_size()),
        trace_(r, trace ? trace : rolling_.data(), !trace) {}

  void run(RecurrentState<T> state) const {
    const int64_t first = time_of(r_, 0), last = time_of(r_, r_.steps - 1);
    const int64_t hidden = r_.batch * r_.outputs(), cells = r_.batch * r_.units;
    std::copy_n(state.hidden, hidden, trace_.hidden_before(first, 0));
    if (state.cell) std::copy_n(state.cell, cells, trace_.cell_before(first, 0));

    parallel_for(parts_, kWholeThread, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) multiply_inputs(part(i));
    });
    const int per_step = r_.projected ? 2 : 1;
    run_phases(r_, parts_, r_.steps * per_step, [&](int64_t phase, int64_t i, Range samples) {
      const int64_t t = time_of(r_, phase / per_step);
      const Part<T> own = part(i);
      phase % per_step == 0 ? update_cells(t, own, samples) : project(t, own, samples);
      if (phase % per_step == per_step - 1) emit(t, own.outputs, samples);
    });

    std::copy_n(trace_.hidden_after(last, 0), hidden, state.hidden);
    if (state.cell) std::copy_n(trace_.cell_after(last, 0), cells, state.cell);
  }

 private:
  Part<T> part(int64_t i) const { return {r_, parts_, i, packed_}; }
  T* from_input(const Part<T>& p, int64_t t, int64_t n) const {
    return &from_input_[r_.steps * r_.batch * p.first_column + (t * r_.batch + n) * p.columns];
  }
  T* from_hidden(const Part<T>& p, int64_t n) const {
    return &from_hidden_[r_.batch * p.first_column + n * p.columns];
  }

  // For all steps at once.
  void multiply_inputs(const Part<T>& p) const {
    Gemm<T> product = packed_product<T>(r_.steps * r_.batch, p.columns, r_.inputs, r_.x,
                                        p.weights.input, from_input(p, 0, 0), p.columns);
    product.epilogue.bias = p.weights.input_bias;
    gemm<kIsa>(product);
  }

  void update_cells(int64_t t, const Part<T>& p, Range samples) const {
    Gemm<T> product = packed_product<T>(samples.size(), p.columns, r_.outputs(),
                                        trace_.hidden_before(t, samples.begin), p.weights.hidden,
                                        from_hidden(p, samples.begin), p.columns);
    product.epilogue.bias = p.weights.hidden_bias;
    multiply_in_turn(product, t);

    constexpr decltype(&advance<Cell::lstm, T>) by_cell[] = {
        advance<Cell::rnn_relu, T>, advance<Cell::rnn_tanh, T>, advance<Cell::lstm, T>,
        advance<Cell::gru, T>};
    const int64_t unit = p.units.begin;
    for (int64_t n = samples.begin; n < samples.end; ++n) {
      T* gates = trace_.gates(t, n);
      const CellStep<T> step{from_input(p, t, n),
                             from_hidden(p, n),
                             trace_.hidden_before(t, n) + unit,
                             trace_.cell_before(t, n) + unit,
                             trace_.cell_output(t, n) + unit,
                             trace_.cell_after(t, n) + unit,
                             gates ? gates + unit : nullptr,
                             p.units.size()};
      if (r_.is_active(t, n)) {
        by_cell[static_cast<int>(r_.cell)](r_, step);
      } else if (r_.cell == Cell::lstm) {
        std::copy_n(step.cell, step.units, step.next_cell);
        std::fill_n(step.output, step.units, 0);
      }
    }
  }

  void project(int64_t t, const Part<T>& p, Range samples) const {
    T* result = trace_.hidden_after(t, samples.begin) + p.outputs.begin;
    multiply_in_turn(packed_product<T>(samples.size(), p.outputs.size(), r_.units,
                                       trace_.cell_output(t, samples.begin), p.weights.projection,
                                       result, r_.projected),
                     t);
  }

  void emit(int64_t t, Range outputs, Range samples) const {
    for (int64_t n = samples.begin; n < samples.end; ++n) {
      T* hidden = trace_.hidden_after(t, n) + outputs.begin;
      T* y = y_ + (t * r_.batch + n) * r_.y_stride + outputs.begin;
      if (r_.is_active(t, n)) {
        std::copy_n(hidden, outputs.size(), y);
      } else {
        std::copy_n(trace_.hidden_before(t, n) + outputs.begin, outputs.size(), hidden);
        std::fill_n(y, outputs.size(), 0);
      }
    }
  }

  const Recurrence<T>& r_;
  int64_t parts_;
  const Block& packed_;
  T* y_;
  Scratch<T> from_input_, from_hidden_, rolling_;
  Trace<T, T*> trace_;
};

}  // namespace

template <Isa, class T>
int64_t recurrence_parts(const RecurrenceSizes& r) {
  // Below this many bytes of weights, a part's step would be no longer than the meeting after it.
  constexpr int64_t kLeastPart = 48 << 10;
  constexpr int64_t kFitsInCache = 256 << 10;
  const int64_t bytes = r.gate_units() * r.outputs() * sizeof(T);
  const int64_t threads = threads_for(r.steps * (r.batch + 4.0) * r.gate_units() * r.outputs() / 6);
  if (bytes <= kFitsInCache && r.batch >= kTileRows * threads) return 1;
  return std::max<int64_t>(1, std::min({threads, bytes / kLeastPart, r.units / kLanes<T>}));
}
MXL_BUILD_FLOAT_KERNELS(recurrence_parts);

template <Isa, class T>
Block pack_recurrence(const Recurrence<T>& r, int64_t parts) {
  Block packed(Part<T>::packed_elements(r) * sizeof(T));
  parallel_for(parts, kWholeThread, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Part<T> p(r, parts, i, packed);
      const auto pack = [&](const T* source, int64_t depth, T* target) {
        pack_gates(source, gate_count(r.cell), r.units, depth, p.units, target);
      };
      pack(r.weights.input, r.inputs, p.weights.input);
      pack(r.weights.hidden, r.outputs(), p.weights.hidden);
      pack(r.weights.input_bias, 1, p.weights.input_bias);
      pack(r.weights.hidden_bias, 1, p.weights.hidden_bias);
      if (!r.projected) continue;
      pack_gates(r.weights.projection, 1, r.projected, r.units, p.outputs, p.weights.projection);
    }
  });
  return packed;
}
MXL_BUILD_FLOAT_KERNELS(pack_recurrence);

template <Isa, class T>
void recur(const Recurrence<T>& r, int64_t parts, const Block& packed, RecurrentState<T> state,
           T* y, T* trace) {
  Forward<T>(r, parts, packed, y, trace).run(state);
}
MXL_BUILD_FLOAT_KERNELS(recur);

}  // namespace mxl
