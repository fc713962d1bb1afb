// Connectionist temporal classification (Graves and others, 2006).
#include <cmath>
#include <vector>

#include "kernels/ctc.h"
#include "kernels/softmax.h"
#include "ops/nn/softmax.h"

namespace mxl {
namespace {

// One sample: its labels with a blank before, between and after them.
struct Chain {
  std::vector<int64_t> classes;
  int64_t steps;

  int64_t size() const { return classes.size(); }

  template <class T>
  struct Paths {
    Scratch<T> emissions, arrivals;
    double total;
  };

  // `logs` are this sample's log-probabilities, `stride` apart. Going backwards reverses both the
  // steps and the states, and so the whole of each array.
  template <class T>
  Paths<T> paths(const T* logs, int64_t stride, bool backwards) const {
    const int64_t states = size();
    const auto label = [&](int64_t s) { return classes[backwards ? states - 1 - s : s]; };
    Paths<T> p{Scratch<T>(steps * states), Scratch<T>(steps * states), 0};
    const Scratch<T> skips(states);
    for (int64_t s = 0; s < states; ++s) {
      skips[s] = s >= 2 && label(s) != label(s - 2) ? 0 : -INFINITY;
    }
    for (int64_t t = 0; t < steps; ++t) {
      const T* row = logs + (backwards ? steps - 1 - t : t) * stride;
      for (int64_t s = 0; s < states; ++s) p.emissions[t * states + s] = row[label(s)];
    }
    p.total = MXL_KERNEL(sum_paths, T)(p.emissions.data(), skips.data(), steps, states,
                                       p.arrivals.data());
    return p;
  }

  // For each step, the probability of being in each state. Null if no path gives the labels.
  template <class T>
  Scratch<T> occupancy(const T* logs, int64_t stride) const {
    Paths<T> forward = paths(logs, stride, false);
    if (forward.total == -INFINITY) return {};
    const Paths<T> backward = paths(logs, stride, true);
    const int64_t count = steps * size();
    T* through = forward.arrivals.data();
    for (int64_t i = 0; i < count; ++i) {
      through[i] += forward.emissions[i] + backward.arrivals[count - 1 - i];
    }
    MXL_KERNEL(softmax, T)({{steps, size(), 1}}, through, through);
    return std::move(forward.arrivals);
  }
};

struct CtcLoss : Operator {
  bool use_data_lengths = false, use_label_lengths = false;
  enum Blank { first, last } blank_label = first;

  void configure(Setup& s) override {
    s.attr("use_data_lengths", use_data_lengths, "Use only data_lengths steps of each sample.");
    s.attr("use_label_lengths", use_label_lengths,
           "Use label_lengths labels of each sample, not those before its first padding.");
    s.choice(
        "blank_label", blank_label, "first last",
        "Which class is the blank. Labels are padded with 0 if it is the first, else with -1.");
    s.input("data");
    s.index("label");
    s.index("data_lengths", use_data_lengths);
    s.index("label_lengths", use_label_lengths);
    s.output("output0");
    s.traits.partial_shapes = true;
  }

  void infer_dtypes(DTypes& d) const override {
    d.same(0, 0);
    for (int i = 1; i < d.num_inputs(); ++i) {
      if (d.in(i) == DType::unknown) d.input(i, d.in(0));
    }
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(1, 2, 2);
    if (!s.has_rank(0, 3, 3)) return;
    require(s.in(0)[2] != 0, "there must be a class for the blank");
    const int64_t batch = s.in(0)[1];
    s.input(1, {batch, kUnknown});
    for (int i = 2; i < s.num_inputs(); ++i) s.input(i, {batch});
    s.output({batch});
  }

  static int64_t checked_length(const Array& lengths, int64_t i, int64_t most, const char* name) {
    const double length = lengths.data<double>()[i];
    require(length >= 0 && length <= most, name, " must be from 0 to ", most, ", not ", length);
    return length;
  }

  std::vector<Chain> chains(const Inputs& in) const {
    const int64_t steps = in[0].shape(0), classes = in[0].shape(2), width = in[1].shape(1);
    const int64_t blank = blank_label == first ? 0 : classes - 1;
    Arrays given;
    for (int i = 1; i < in.size(); ++i) given.push_back(in[i].converted(DType::float64));
    std::vector<Chain> all(in[0].shape(1));
    for (int64_t n = 0; n < in[0].shape(1); ++n) {
      const double* labels = given[0].data<double>() + n * width;
      const int64_t count =
          use_label_lengths
              ? checked_length(given.back(), n, width, "label_lengths")
              : std::find(labels, labels + width, blank_label == first ? 0 : -1) - labels;
      Chain& chain = all[n];
      chain.steps = use_data_lengths ? checked_length(given[1], n, steps, "data_lengths") : steps;
      chain.classes.assign(2 * count + 1, blank);
      for (int64_t i = 0; i < count; ++i) {
        if (!(labels[i] >= 0 && labels[i] < classes)) {
          fail(MXL_INDEX_ERROR, "label ", labels[i], " is not one of the ", classes, " classes");
        }
        chain.classes[2 * i + 1] = labels[i];
      }
    }
    return all;
  }

  static Array log_probabilities(const Array& data) {
    const Array logs = data.empty_like();
    write_softmax(data, data.shape().around(2), true, logs);
    return logs;
  }
  static double sample_cost(const Inputs& in) {
    return 30.0 * in[0].shape(0) * (in[1].shape(1) + 8);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const std::vector<Chain> all = chains(in);
    const Array logs = log_probabilities(in[0]);
    const int64_t batch = logs.shape(1), classes = logs.shape(2);
    visit_float(logs.dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* losses = out[0].mutable_data<T>();
      parallel_tasks(batch, sample_cost(in), [&](int64_t n) {
        losses[n] = 0 - all[n].paths(logs.data<T>() + n * classes, batch * classes, false).total;
      });
    });
  }

  // The probability of each class, less the share of the paths that emit it.
  void gradient(Backward& b) const override {
    Inputs in;
    for (int i = 0; i < b.num_inputs(); ++i) in.push_back(b.in(i));
    const std::vector<Chain> all = chains(in);
    const Array logs = log_probabilities(in[0]), &result = b.allocate(0), &heads = b.head();
    write_softmax(in[0], logs.shape().around(2), false, result);
    const int64_t batch = logs.shape(1), classes = logs.shape(2), stride = batch * classes;
    visit_float(logs.dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* gradients = result.mutable_data<T>();
      parallel_tasks(batch, 2 * sample_cost(in), [&](int64_t n) {
        const Chain& chain = all[n];
        const Scratch<T> shares = chain.occupancy(logs.data<T>() + n * classes, stride);
        const T head = heads.data<T>()[n];
        for (int64_t t = 0; t < logs.shape(0); ++t) {
          T* row = gradients + t * stride + n * classes;
          if (!shares.data() || t >= chain.steps) {
            std::fill_n(row, classes, 0);
            continue;
          }
          for (int64_t s = 0; s < chain.size(); ++s) {
            row[chain.classes[s]] -= shares[t * chain.size() + s];
          }
#pragma omp simd
          for (int64_t c = 0; c < classes; ++c) row[c] *= head;
        }
      });
    });
  }
};

const bool registered = define<CtcLoss>(
    "CTCLoss ctc_loss _contrib_CTCLoss _contrib_ctc_loss",
    "The connectionist temporal classification loss of each sample, for scores of shape (steps, "
    "batch, classes) to which it applies the softmax. Labels that cannot fit into the steps give "
    "an "
    "infinite loss and no gradient.");

}  // namespace
}  // namespace mxl
