// One direction of one layer of a recurrent network.
#pragma once

#include <limits>

#include "platform/isa.h"
#include "platform/memory.h"

namespace mxl {

enum class Cell { rnn_relu, rnn_tanh, lstm, gru };

constexpr int gate_count(Cell cell) { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }

struct RecurrenceSizes {
  Cell cell;
  int64_t steps, batch, inputs, units;
  int64_t projected;  // the size of an LSTM's projected output; 0 if it has no projection

  int64_t outputs() const { return projected ? projected : units; }
  int64_t gate_units() const { return gate_count(cell) * units; }

  // What forward leaves for the gradient: the hidden and cell states before and after each step,
  // four values for each unit of a gated cell, and the outputs before their projection.
  int64_t traced_hidden() const { return (steps + 1) * batch * outputs(); }
  int64_t traced_cells() const { return cell == Cell::lstm ? (steps + 1) * batch * units : 0; }
  int64_t traced_gates() const { return gate_count(cell) > 1 ? steps * batch * 4 * units : 0; }
  int64_t traced_unprojected() const { return projected ? steps * batch * units : 0; }
  int64_t trace_size() const {
    return traced_hidden() + traced_cells() + traced_gates() + traced_unprojected();
  }
};

// Matrices have a row for each result.
template <class Pointer>
struct RecurrentWeights {
  Pointer input, hidden, projection, input_bias, hidden_bias;
};

template <class T>
struct Recurrence : RecurrenceSizes {
  RecurrentWeights<const T*> weights;
  const T* x;
  int64_t y_stride;  // from one sample's output to the next, and likewise in its gradient
  bool reversed;
  // Null, or one for each sample. Beyond its length, a sample keeps its state and gives zeros.
  const int64_t* lengths;
  // The limits of an LSTM's cell state, and whether NaN becomes the lower one.
  T low = -std::numeric_limits<T>::infinity(), high = std::numeric_limits<T>::infinity();
  bool clips_nan = false;

  bool is_active(int64_t step, int64_t sample) const { return !lengths || step < lengths[sample]; }
};

template <class T>
struct RecurrentState {
  T *hidden, *cell;
};

// Among how many threads the units are divided. The packed weights depend on it.
template <Isa, class T>
int64_t recurrence_parts(const RecurrenceSizes& sizes);
template <Isa, class T>
Block pack_recurrence(const Recurrence<T>& r, int64_t parts);

// Moves `state` from before the first step to after the last. `trace` may be null.
template <Isa, class T>
void recur(const Recurrence<T>& r, int64_t parts, const Block& packed, RecurrentState<T> state,
           T* y, T* trace);

template <class T>
struct RecurrenceGradients {
  const T* y;
  RecurrentState<T> state;       // of the last state on entry, and of the first on return
  RecurrentWeights<T*> weights;  // all null if they are not wanted
  T* x;                          // null if it is not wanted
  bool adds_to_x;
};

template <Isa, class T>
void recur_gradient(const Recurrence<T>& r, const T* trace,
                    const RecurrenceGradients<T>& gradients);

}  // namespace mxl
