// The likelihood of self-exciting point processes with exponential decay (Hawkes, 1971).
#include <cmath>
#include <utility>
#include <vector>

#include "ops/ops.h"

namespace mxl {
namespace {

enum { kRate, kAlpha, kBeta, kState, kLags, kMarks, kLength, kMaxTime };

// A stretch of time in which one mark's memory only decays. It ends at an event or at max_time.
template <class T>
struct Stretch {
  int64_t mark;
  T duration, memory, decay;
};

template <class T>
struct Processes {
  explicit Processes(const Inputs& in)
      : samples(in[kLags].shape(0)),
        width(in[kLags].shape(1)),
        kinds(in[kRate].shape(1)),
        rate(in[kRate].data<T>()),
        alpha(in[kAlpha].data<T>()),
        beta(in[kBeta].data<T>()),
        state(in[kState].data<T>()),
        lags(in[kLags].data<T>()),
        max_time(in[kMaxTime].data<T>()),
        marks(in[kMarks].converted(DType::float64)),
        lengths(in[kLength].converted(DType::float64)) {}

  // Those that end at the events of sample n, then one for each mark. Leaves the final `memory`.
  std::vector<Stretch<T>> stretches(int64_t n, T* memory) const {
    const double length = lengths.data<double>()[n], *mark_of = marks.data<double>() + n * width;
    require(length >= 0 && length <= width, "valid_length must be from 0 to ", width, ", not ",
            length);
    const int64_t events = std::ceil(length);
    std::vector<Stretch<T>> all(events + kinds);
    std::vector<double> last(kinds);
    std::copy_n(state + n * kinds, kinds, memory);
    double now = 0;
    for (int64_t j = 0; j < events + kinds; ++j) {
      const bool is_event = j < events;
      if (is_event && !(mark_of[j] >= 0 && mark_of[j] < kinds)) {
        fail(MXL_INDEX_ERROR, "mark ", mark_of[j], " is not one of the ", kinds, " marks");
      }
      const int64_t k = is_event ? mark_of[j] : j - events;
      now = is_event ? now + lags[n * width + j] : max_time[n];
      const T duration = now - std::exchange(last[k], now);
      all[j] = {k, duration, memory[k], std::exp(-beta[k] * duration)};
      memory[k] = memory[k] * all[j].decay + is_event;
    }
    return all;
  }

  T intensity(int64_t n, const Stretch<T>& s) const {
    return rate[n * kinds + s.mark] + alpha[s.mark] * beta[s.mark] * s.memory * s.decay;
  }

  int64_t samples, width, kinds;
  const T *rate, *alpha, *beta, *state, *lags, *max_time;
  Array marks, lengths;
};

struct HawkesLikelihood : Operator {
  void configure(Setup& s) override {
    for (const char* input : {"lda", "alpha", "beta", "state", "lags"}) s.input(input);
    s.index("marks");
    s.index("valid_length");
    s.input("max_time");
    s.output("output");
    s.output("out_state");
    s.traits.partial_shapes = true;
  }

  void infer_dtypes(DTypes& d) const override {
    d.all_same();
    if (d.in(kMarks) == DType::unknown) d.input(kMarks, DType::int32);
    if (d.in(kLength) == DType::unknown) d.input(kLength, d.in(kRate));
  }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(kRate, 2, 2)) return;
    const int64_t samples = s.in(kRate)[0], kinds = s.in(kRate)[1];
    for (int i : {kAlpha, kBeta}) s.input(i, {kinds});
    for (int i : {kLength, kMaxTime}) s.input(i, {samples});
    s.input(kState, {samples, kinds});
    s.input(kLags, {samples, kUnknown});
    s.input(kMarks, s.in(kLags));
    s.output(0, {samples});
    s.output(1, {samples, kinds});
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[kRate].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const Processes<T> p(in);
      T *totals = out[0].mutable_data<T>(), *memory = out[1].mutable_data<T>();
      parallel_tasks(p.samples, 200.0 * (p.width + p.kinds), [&](int64_t n) {
        const auto all = p.stretches(n, memory + n * p.kinds);
        double total = 0;
        for (const Stretch<T>& s : all) {
          if (all.data() + all.size() - &s > p.kinds) total += std::log(p.intensity(n, s));
          total -= p.rate[n * p.kinds + s.mark] * s.duration;
          total -= p.alpha[s.mark] * s.memory * (1 - s.decay);
        }
        totals[n] = total;
      });
    });
  }

  void gradient(Backward& b) const override {
    Inputs in;
    for (int i = 0; i < b.num_inputs(); ++i) in.push_back(b.in(i));
    visit_float(in[kRate].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const Processes<T> p(in);
      const auto zeroed = [&](int i) {
        T* values = b.allocate(i).mutable_data<T>();
        std::fill_n(values, in[i].size(), 0);
        return values;
      };
      T *d_rate = zeroed(kRate), *d_alpha = zeroed(kAlpha), *d_beta = zeroed(kBeta);
      T *d_state = zeroed(kState), *d_lags = zeroed(kLags), *d_max_time = zeroed(kMaxTime);
      std::copy_n(b.head(1).data<T>(), in[kState].size(), d_state);
      std::vector<T> memory(p.kinds);
      for (int64_t n = 0; n < p.samples; ++n) {
        const auto all = p.stretches(n, memory.data());
        const int64_t events = all.size() - p.kinds;
        const T head = b.head(0).data<T>()[n];
        std::vector<T> d_next_duration(p.kinds);  // an event also starts its mark's next stretch
        double d_later_times = 0;
        for (int64_t j = all.size() - 1; j >= 0; --j) {
          const auto [k, duration, s, decay] = all[j];
          const T alpha = p.alpha[k], beta = p.beta[k];
          T& d_memory = d_state[n * p.kinds + k];
          const T d_intensity = j < events ? head / p.intensity(n, all[j]) : 0;
          const T d_decayed = alpha * (d_intensity * beta + head) + d_memory;
          const T d_duration = -head * p.rate[n * p.kinds + k] - d_decayed * s * decay * beta;
          d_rate[n * p.kinds + k] += d_intensity - head * duration;
          d_alpha[k] += s * (d_intensity * beta * decay - head * (1 - decay));
          d_beta[k] += s * decay * (d_intensity * alpha - d_decayed * duration);
          d_memory = d_decayed * decay - head * alpha;
          const T d_time = d_duration - std::exchange(d_next_duration[k], d_duration);
          if (j < events) {
            d_lags[n * p.width + j] = d_later_times += d_time;
          } else {
            d_max_time[n] += d_time;
          }
        }
      }
    });
  }
};

const bool registered = define<HawkesLikelihood>(
    "_contrib_hawkesll",
    "The log-likelihood of each sample's events under independent Hawkes processes, one for each "
    "mark, and their memory at max_time. A mark's intensity is lda + alpha * beta * memory. Its "
    "memory starts as state, decays at the rate beta, and grows by 1 at each of its events. The "
    "first valid_length events count, and lags are the times between them.");

}  // namespace
}  // namespace mxl
