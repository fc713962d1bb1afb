// Going back through the steps finds only the gradients of the gates. Those of the weights and the
// inputs then come from a few large products.
#include "kernels/recurrent_steps.h"
#include "kernels/reduce.h"

namespace mxl {
namespace {

// One sample's step, for a range of units. Pointers are to the first of these.
template <class T>
struct CellGradient {
  const T *head, *gates, *hidden, *output, *cell, *next_cell;
  T *d_hidden, *d_cell;  // of the states; carried from step to step
  // Of what the gates get from the input and from the hidden state, which differ only in a GRU.
  T *d_from_input, *d_from_hidden;
  int64_t units;
};

template <Cell cell, class T>
__attribute__((flatten)) void retreat(const Recurrence<T>& r, const CellGradient<T> s) {
  using V = Lanes<T>;
  const int64_t stride = r.units;
  const V low = r.low, high = r.high;
  for_each_vector<T>(s.units, [&](int64_t j, auto count) {
    const auto get = [&](const T* from, int i = 0) { return load(from + i * stride + j, count); };
    const auto put = [&](T* to, int i, V value) { store(to + i * stride + j, value, count); };
    const V head = get(s.head);
    if constexpr (cell == Cell::lstm) {
      const V input = get(s.gates, 0), forget = get(s.gates, 1), candidate = get(s.gates, 2),
              output = get(s.gates, 3), state = get(s.next_cell), squashed = tanh(state);
      const V d_state = select((state <= low) | (state >= high), 0,
                               get(s.d_cell) + head * output * (1 - squashed * squashed));
      put(s.d_cell, 0, d_state * forget);
      put(s.d_from_input, 0, d_state * candidate * input * (1 - input));
      put(s.d_from_input, 1, d_state * get(s.cell) * forget * (1 - forget));
      put(s.d_from_input, 2, d_state * input * (1 - candidate * candidate));
      put(s.d_from_input, 3, head * squashed * output * (1 - output));
    } else if constexpr (cell == Cell::gru) {
      const V reset = get(s.gates, 0), update = get(s.gates, 1), candidate = get(s.gates, 2);
      const V d_candidate = head * (1 - update) * (1 - candidate * candidate);
      const V d_reset = d_candidate * get(s.gates, 3) * reset * (1 - reset);
      const V d_update = head * (get(s.hidden) - candidate) * update * (1 - update);
      put(s.d_hidden, 0, head * update);
      for (T* target : {s.d_from_input, s.d_from_hidden}) {
        put(target, 0, d_reset);
        put(target, 1, d_update);
      }
      put(s.d_from_input, 2, d_candidate);
      put(s.d_from_hidden, 2, d_candidate * reset);
    } else {
      const V y = get(s.output);
      put(s.d_from_input, 0, head * (cell == Cell::rnn_tanh ? 1 - y * y : V(y > 0)));
    }
  });
}

template <class T>
class Backtrack {
 public:
  Backtrack(const Recurrence<T>& r, const T* trace, const RecurrenceGradients<T>& gradients)
      : r_(r),
        trace_(r, trace, false),
        d_(gradients),
        parts_(recurrence_parts<kIsa, T>(r)),
        rows_(r.steps * r.batch),
        hidden_weights_(packed_size<kIsa, T>(r.gate_units(), r.outputs())),
        projection_weights_(packed_size<kIsa, T>(r.projected, r.units)),
        heads_((r.projected ? rows_ : r.batch) * r.outputs()),
        unprojected_heads_(r.projected ? r.batch * r.units : 0),
        d_gates_(rows_ * r.gate_units() * (r.cell == Cell::gru ? 2 : 1)) {}

  void run() const {
    parallel_for(parts_, kWholeThread, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) pack(part);
    });
    const int per_step = r_.projected ? 2 : 1;
    run_phases(r_, parts_, r_.steps * per_step + 1,
               [&](int64_t phase, int64_t part, Range samples) {
                 const int64_t turn = r_.steps - 1 - phase / per_step, t = time_of(r_, turn);
                 if (phase % per_step == 0) {
                   if (phase > 0) pass_back(time_of(r_, turn + 1), outputs(part), samples);
                   if (turn >= 0) gather_heads(t, outputs(part), samples);
                 }
                 if (turn >= 0 && phase % per_step == per_step - 1)
                   find_gates(t, units(part), samples);
               });
    if (d_.weights.input) find_weights();
    if (!d_.x) return;
    gemm<kIsa, T>({rows_,
                   r_.inputs,
                   r_.gate_units(),
                   {d_from_input(0, 0), r_.gate_units(), 1},
                   {r_.weights.input, r_.inputs, 1},
                   d_.x,
                   r_.inputs,
                   d_.adds_to_x});
  }

 private:
  Range units(int64_t part) const { return part_range<T>(r_.units, parts_, part); }
  Range outputs(int64_t part) const { return part_range<T>(r_.outputs(), parts_, part); }
  T* head(int64_t t, int64_t n) const {
    return &heads_[((r_.projected ? t : 0) * r_.batch + n) * r_.outputs()];
  }
  T* d_from_input(int64_t t, int64_t n) const {
    return &d_gates_[(t * r_.batch + n) * r_.gate_units()];
  }
  T* d_from_hidden(int64_t t, int64_t n) const {
    return d_from_input(r_.cell == Cell::gru ? t + r_.steps : t, n);
  }

  void pack(int64_t part) const {
    const auto columns = [](const T* matrix, int64_t rows, int64_t width, Range own, T* packed) {
      pack_matrix<kIsa, T>({matrix + own.begin, width, 1}, rows, own.size(),
                           packed + own.begin * rows);
    };
    columns(r_.weights.hidden, r_.gate_units(), r_.outputs(), outputs(part),
            hidden_weights_.data());
    if (!r_.projected) return;
    columns(r_.weights.projection, r_.projected, r_.units, units(part), projection_weights_.data());
  }

  // Joins what reaches a step's hidden state from its output and from the step after it.
  void gather_heads(int64_t t, Range own, Range samples) const {
    for (int64_t n = samples.begin; n < samples.end; ++n) {
      T *joined = head(t, n) + own.begin, *carried = d_.state.hidden + n * r_.outputs() + own.begin;
      const T* dy = d_.y + (t * r_.batch + n) * r_.y_stride + own.begin;
      if (!r_.is_active(t, n)) {
        std::fill_n(joined, own.size(), 0);
        continue;
      }
      for_each_vector<T>(own.size(), [&](int64_t j, auto count) {
        store(joined + j, load(dy + j, count) + load(carried + j, count), count);
        store(carried + j, Lanes<T>(0), count);
      });
    }
  }

  void find_gates(int64_t t, Range own, Range samples) const {
    const int64_t unit = own.begin;
    T* heads = (r_.projected ? unprojected_heads_.data() : head(t, 0)) + unit;
    if (r_.projected) {
      multiply_in_turn(
          packed_product<T>(samples.size(), own.size(), r_.projected, head(t, samples.begin),
                            &projection_weights_[unit * r_.projected],
                            heads + samples.begin * r_.units, r_.units),
          t);
    }
    constexpr decltype(&retreat<Cell::lstm, T>) by_cell[] = {
        retreat<Cell::rnn_relu, T>, retreat<Cell::rnn_tanh, T>, retreat<Cell::lstm, T>,
        retreat<Cell::gru, T>};
    for (int64_t n = samples.begin; n < samples.end; ++n) {
      const CellGradient<T> step{heads + n * r_.units,
                                 trace_.gates(t, n) + unit,
                                 trace_.hidden_before(t, n) + unit,
                                 trace_.cell_output(t, n) + unit,
                                 trace_.cell_before(t, n) + unit,
                                 trace_.cell_after(t, n) + unit,
                                 d_.state.hidden + n * r_.outputs() + unit,
                                 d_.state.cell ? d_.state.cell + n * r_.units + unit : nullptr,
                                 d_from_input(t, n) + unit,
                                 d_from_hidden(t, n) + unit,
                                 own.size()};
      if (r_.is_active(t, n)) {
        by_cell[static_cast<int>(r_.cell)](r_, step);
        continue;
      }
      for (int gate = 0; gate < gate_count(r_.cell); ++gate) {
        std::fill_n(step.d_from_input + gate * r_.units, own.size(), 0);
        std::fill_n(step.d_from_hidden + gate * r_.units, own.size(), 0);
      }
    }
  }

  // From a step's gates to the hidden state that entered it.
  void pass_back(int64_t t, Range own, Range samples) const {
    Gemm<T> product = packed_product<T>(
        samples.size(), own.size(), r_.gate_units(), d_from_hidden(t, samples.begin),
        &hidden_weights_[own.begin * r_.gate_units()],
        d_.state.hidden + samples.begin * r_.outputs() + own.begin, r_.outputs());
    product.accumulate = true;
    multiply_in_turn(product, t);
  }

  void find_weights() const {
    const auto correlate = [&](const T* heads, int64_t m, const T* inputs, int64_t n, T* result) {
      gemm<kIsa, T>({m, n, rows_, {heads, 1, m}, {inputs, n, 1}, result, n});
    };
    const int64_t gates = r_.gate_units();
    const RecurrentWeights<T*>& result = d_.weights;
    correlate(d_from_input(0, 0), gates, r_.x, r_.inputs, result.input);
    correlate(d_from_hidden(0, 0), gates, trace_.hidden_before(0, 0), r_.outputs(), result.hidden);
    if (r_.projected) {
      correlate(head(0, 0), r_.projected, trace_.cell_output(0, 0), r_.units, result.projection);
    }
    reduce<kIsa, T>(Reduction::sum, d_from_input(0, 0), {1, rows_, gates}, result.input_bias);
    if (r_.cell == Cell::gru) {
      reduce<kIsa, T>(Reduction::sum, d_from_hidden(0, 0), {1, rows_, gates}, result.hidden_bias);
    } else {
      std::copy_n(result.input_bias, gates, result.hidden_bias);
    }
  }

  const Recurrence<T>& r_;
  Trace<T, const T*> trace_;
  const RecurrenceGradients<T>& d_;
  int64_t parts_, rows_;
  Scratch<T> hidden_weights_, projection_weights_, heads_, unprojected_heads_, d_gates_;
};

}  // namespace

template <Isa, class T>
void recur_gradient(const Recurrence<T>& r, const T* trace,
                    const RecurrenceGradients<T>& gradients) {
  Backtrack<T>(r, trace, gradients).run();
}
MXL_BUILD_FLOAT_KERNELS(recur_gradient);

}  // namespace mxl
