// RNN: stacks the recurrences of kernels/recurrent.h into layers and directions.
#include "kernels/recurrent.h"
#include "ops/ops.h"

namespace mxl {
namespace {

enum Input { kData, kParameters, kState, kCell };

struct Rnn : Operator {
  int64_t units = 0, layers = 0;
  bool bidirectional = false, state_outputs = false, clips_nan = false, use_lengths = false;
  Cell cell = Cell::lstm;
  double dropout = 0;
  std::optional<int64_t> projection;
  std::optional<double> clip_min, clip_max;

  bool is_lstm() const { return cell == Cell::lstm; }
  int num_states() const { return is_lstm() ? 2 : 1; }
  int64_t directions() const { return bidirectional ? 2 : 1; }
  int64_t outputs() const { return projection.value_or(units); }
  int64_t layer_outputs() const { return directions() * outputs(); }
  bool drops(bool training) const { return training && dropout > 0; }

  void configure(Setup& s) override {
    s.required("state_size", units, "The number of units in each layer and direction.");
    s.required("num_layers", layers, "The number of layers.");
    s.attr("bidirectional", bidirectional, "Also run each layer from the last step to the first.");
    s.choice("mode", cell, "rnn_relu rnn_tanh lstm gru", "The kind of cell.", true);
    s.attr("p", dropout, "In training, the probability of dropout between layers.");
    s.attr("state_outputs", state_outputs, "Also give the states after the last step.");
    s.attr("projection_size", projection, "The size to which an LSTM's output is projected.");
    s.attr("lstm_state_clip_min", clip_min, "The least value of an LSTM's cell state.");
    s.attr("lstm_state_clip_max", clip_max, "The greatest value of an LSTM's cell state.");
    s.attr("lstm_state_clip_nan", clips_nan, "When clipping, turn NaN into the least value.");
    s.attr("use_sequence_length", use_lengths,
           "Run each sample for only sequence_length steps; its later outputs are zero.");
    check_attributes(s);
    s.input("data");
    s.input("parameters");
    s.input("state");
    s.input("state_cell", is_lstm());
    s.index("sequence_length", use_lengths);
    s.output("output");
    if (state_outputs) s.output("state_output");
    if (state_outputs && is_lstm()) s.output("statecell_output");
    s.output("trace", false);
    s.traits.partial_shapes = true;
    s.traits.impure = dropout > 0;
    s.traits.keeps = Keeps::everything;
  }

  void check_attributes(const Setup& s) const {
    constexpr int64_t kMost = 1 << 18;  // keeps the count of parameters within 64 bits
    s.check(units > 0 && units <= kMost, "state_size must be from 1 to ", kMost, ", not ", units);
    s.check(layers > 0 && layers <= kMost, "num_layers must be from 1 to ", kMost, ", not ",
            layers);
    s.check(outputs() > 0 && outputs() <= kMost, "projection_size must be from 1 to ", kMost,
            ", not ", outputs());
    s.check(dropout >= 0 && dropout <= 1, "p must be from 0 to 1, not ", dropout);
    s.check(is_lstm() || !(projection || clip_min), "only an LSTM can be projected or clipped");
    s.check(clip_min ? clip_max >= clip_min : !clip_max,
            "lstm_state_clip_min and lstm_state_clip_max must be given together, and in order");
  }

  // ---- The parameters: all matrices, by layer and then direction, and then all biases. ----

  RecurrenceSizes sizes(const Shape& data, int64_t layer) const {
    const int64_t inputs = layer == 0 ? data[2] : layer_outputs();
    return {cell, data[0], data[1], inputs, units, projection.value_or(0)};
  }

  static int64_t matrix_elements(const RecurrenceSizes& r) {
    return Shape{r.gate_units(), r.inputs + r.outputs()}.checked_elements() + r.projected * r.units;
  }
  int64_t matrices_before(const Shape& data, int64_t layer) const {
    if (layer == 0) return 0;
    return directions() *
           (matrix_elements(sizes(data, 0)) + (layer - 1) * matrix_elements(sizes(data, 1)));
  }
  // Where the biases of a layer and direction start; the end of the parameters, past the last one.
  int64_t biases_offset(const Shape& data, int64_t position) const {
    return matrices_before(data, layers) + position * 2 * gate_count(cell) * units;
  }

  template <class Pointer>
  RecurrentWeights<Pointer> weights(Pointer all, const Shape& data, int64_t layer,
                                    int64_t direction) const {
    const RecurrenceSizes r = sizes(data, layer);
    const Pointer input = all + matrices_before(data, layer) + direction * matrix_elements(r);
    const Pointer hidden = input + r.gate_units() * r.inputs;
    const Pointer bias = all + biases_offset(data, layer * directions() + direction);
    return {input, hidden, hidden + r.gate_units() * r.outputs(), bias, bias + r.gate_units()};
  }

  // ---- Inference ----

  void infer_dtypes(DTypes& d) const override {
    DType common = d.out();
    for (int i = kState + num_states() - 1; i >= 0; --i) {
      if (d.in(i) != DType::unknown) common = d.in(i);
    }
    for (int i = 0; i < kState + num_states(); ++i) d.input(i, common);
    for (int i = 0; i < num_visible; ++i) d.output(i, common);
    if (use_lengths && d.in(num_inputs() - 1) == DType::unknown) d.input(num_inputs() - 1, common);
    if (common != DType::unknown) d.output(num_visible, working_dtype(Computes::floats, common));
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(kData, 3, 3);
    const auto known_extent = [](int axis, std::initializer_list<const Shape*> shapes) {
      for (const Shape* shape : shapes) {
        if (shape->rank() == 3 && (*shape)[axis] != kUnknown) return (*shape)[axis];
      }
      return kUnknown;
    };
    const int64_t steps = known_extent(0, {&s.in(kData), &s.out()});
    const int64_t batch = known_extent(1, {&s.in(kData), &s.in(kState), &s.out()});
    s.input(kData, {steps, batch, kUnknown});
    s.output({steps, batch, layer_outputs()});
    for (int i = 0; i < num_states(); ++i) {
      const Shape state{layers * directions(), batch, i == 0 ? outputs() : units};
      s.input(kState + i, state);
      if (state_outputs) s.output(1 + i, state);
    }
    if (use_lengths) s.input(num_inputs() - 1, {batch});
    if (s.in(kData)[2] != kUnknown) {
      s.input(kParameters, {biases_offset(s.in(kData), layers * directions())});
    }
    s.output(num_visible, {1});  // compute() gives it its real size if the call is recorded
  }

  // ---- What forward and backward share ----

  // Each layer's place in the trace holds those of its directions, then its output and the dropout
  // mask that has been applied to it. The last layer needs neither of those.
  struct Ledger {
    Array trace;
    Shape between;
    int64_t recurrence, directions, copies;

    int64_t layer_size() const { return directions * recurrence + copies * between.elements(); }
    int64_t size(int64_t layers) const {
      return (layers - 1) * layer_size() + directions * recurrence;
    }
    int64_t offset(int64_t layer, int64_t direction) const {
      return layer * layer_size() + direction * recurrence;
    }
    Array output(int64_t layer) const { return trace.view(between, offset(layer, directions)); }
    Array mask(int64_t layer) const {
      return trace.view(between, offset(layer, directions) + between.elements());
    }
  };
  Ledger ledger(const Shape& data, bool training, Array trace = {}) const {
    return {std::move(trace), data.with(2, layer_outputs()), sizes(data, 0).trace_size(),
            directions(), drops(training) ? 2 : 1};
  }

  template <class T>
  Recurrence<T> recurrence(const Shape& data, const Array& x, const Array& parameters,
                           const Array& lengths, int64_t layer, int64_t direction) const {
    Recurrence<T> r{sizes(data, layer), weights(parameters.data<T>(), data, layer, direction),
                    x.data<T>(),        layer_outputs(),
                    direction == 1,     lengths ? lengths.data<int64_t>() : nullptr};
    if (clip_min) r.low = *clip_min, r.high = *clip_max, r.clips_nan = clips_nan;
    return r;
  }

  template <class T>
  RecurrentState<T> state_of(const Arrays& states, int64_t layer, int64_t direction) const {
    const auto at = [&](const Array& all) {
      return all.mutable_data<T>() +
             (layer * directions() + direction) * all.shape().elements(1, 3);
    };
    return {at(states[0]), is_lstm() ? at(states[1]) : nullptr};
  }

  static Array checked_lengths(const Array& given, int64_t steps) {
    const Array lengths = given.converted(DType::int64);
    for (int64_t i = 0; i < lengths.size(); ++i) {
      const int64_t length = lengths.data<int64_t>()[i];
      require(length >= 0 && length <= steps, "sequence_length must be from 0 to ", steps, ", not ",
              length);
    }
    return lengths;
  }

  // ---- Forward ----

  template <class T>
  static void run_direction(const Recurrence<T>& r, const Array& parameters,
                            RecurrentState<T> state, T* y, T* trace) {
    const int64_t parts = MXL_KERNEL(recurrence_parts, T)(r);
    const auto pack = [&] { return MXL_KERNEL(pack_recurrence, T)(r, parts); };
    const DerivedKey key{"packed recurrence",
                         {reinterpret_cast<int64_t>(r.weights.input),
                          reinterpret_cast<int64_t>(r.weights.input_bias), gate_count(r.cell),
                          r.inputs, r.units, r.projected, parts, sizeof(T)}};
    auto packed = parameters.storage().derived(key, pack);
    if (!packed) packed = std::make_shared<const Block>(pack());
    MXL_KERNEL(recur, T)(r, parts, *packed, state, y, trace);
  }

  // Gives the output, and moves the states on.
  template <class T>
  Array run_layers(Array x, const Array& parameters, const Array& lengths, const Arrays& states,
                   const Ledger& saved) const {
    const Shape data = x.shape();
    for (int64_t layer = 0; layer < layers; ++layer) {
      const bool is_last = layer == layers - 1;
      const Array y = saved.trace && !is_last ? saved.output(layer) : x.empty_like(saved.between);
      for (int64_t d = 0; d < directions(); ++d) {
        run_direction(
            recurrence<T>(data, x, parameters, lengths, layer, d), parameters,
            state_of<T>(states, layer, d), y.mutable_data<T>() + d * outputs(),
            saved.trace ? saved.trace.mutable_data<T>() + saved.offset(layer, d) : nullptr);
      }
      if (drops(mode().training) && !is_last) {
        const Array mask =
            call("Dropout", {Array::full(y.shape(), y.dtype(), 1)}, {{"p", dropout}});
        y.assign(y * mask);
        if (saved.trace) saved.mask(layer).assign(mask);
      }
      x = y;
    }
    return x;
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Shape& data = in[kData].shape();
    const DType dtype = in[kData].dtype(), working = working_dtype(Computes::floats, dtype);
    const Array lengths = use_lengths ? checked_lengths(in[in.size() - 1], data[0]) : Array();
    Arrays states;
    for (int i = 0; i < num_states(); ++i)
      states.push_back(in[kState + i].converted(working).clone());

    Ledger saved = ledger(data, mode().training);
    const bool has_work = out[0].size() > 0;
    if (has_work && mode().will_differentiate)
      saved.trace = Array::empty({saved.size(layers)}, working);
    if (has_work) {
      out[0] = visit_float(working, [&](auto zero) {
        return run_layers<decltype(zero)>(in[kData].converted(working),
                                          in[kParameters].converted(working), lengths, states,
                                          saved)
            .converted(dtype);
      });
    } else {
      out[0].allocate(device(in));
    }
    for (int i = 1; i < num_visible; ++i) out[i] = states[i - 1].converted(dtype);
    out[num_visible] = saved.trace ? saved.trace : Array::zeros({1}, working);
  }

  // ---- Backward ----

  template <class T>
  void go_back(Backward& b, const Arrays& d_states) const {
    const Shape& data = b.in(kData).shape();
    const Ledger saved = ledger(data, b.training, b.out(num_visible));
    require(saved.trace.size() == saved.size(layers), "the forward pass kept no trace");
    const Array lengths = use_lengths ? b.in(num_inputs() - 1).converted(DType::int64) : Array();
    T* d_parameters = b.wants(kParameters) ? b.allocate(kParameters).mutable_data<T>() : nullptr;
    Array dy = b.head();
    for (int64_t layer = layers - 1; layer >= 0; --layer) {
      const Array x = layer > 0 ? saved.output(layer - 1) : b.in(kData);
      const Array dx = layer > 0 ? x.empty_like() : b.wants(kData) ? b.allocate(kData) : Array();
      for (int64_t d = 0; d < directions(); ++d) {
        RecurrenceGradients<T> gradients{dy.data<T>() + d * outputs(),
                                         state_of<T>(d_states, layer, d),
                                         {},
                                         dx ? dx.mutable_data<T>() : nullptr,
                                         d > 0};
        if (d_parameters) gradients.weights = weights(d_parameters, data, layer, d);
        MXL_KERNEL(recur_gradient, T)
        (recurrence<T>(data, x, b.in(kParameters), lengths, layer, d),
         saved.trace.data<T>() + saved.offset(layer, d), gradients);
      }
      dy = layer > 0 && drops(b.training) ? dx * saved.mask(layer - 1) : dx;
    }
  }

  void gradient(Backward& b) const override {
    Arrays d_states;
    for (int i = 0; i < num_states(); ++i) {
      const Array& d_state = b.allocate(kState + i);
      state_outputs&& b.has_head(1 + i) ? d_state.assign(b.head(1 + i)) : d_state.fill(0);
      d_states.push_back(d_state);
    }
    if (b.out().size() == 0) return;
    visit_float(b.in().dtype(), [&](auto zero) { go_back<decltype(zero)>(b, d_states); });
  }
};

const bool registered = define<Rnn>(
    "RNN",
    "A stack of recurrent layers, over data of shape (steps, batch, features). `parameters` holds "
    "the input, hidden and any projection matrix of each layer and direction, and then their input "
    "and hidden biases. An LSTM's gates are input, forget, candidate and output; a GRU's are "
    "reset, "
    "update and candidate.");

}  // namespace
}  // namespace mxl
