// Samplers that pick among given items.
#include <cstring>
#include <unordered_set>

#include "ops/order.h"
#include "ops/random/generator.h"

namespace mxl {
namespace {

struct Multinomial : Operator {
  Ints shape;
  bool gives_probability = false;
  DType dtype = DType::int32;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("shape", shape, "The shape of the samples drawn from each distribution.");
    s.attr("get_prob", gives_probability,
           "Also return the logarithm of each sample's element of data, which has a gradient.");
    s.attr("dtype", dtype, "The dtype of the samples.");
    if (gives_probability) s.outputs(2);
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::everything;
    s.traits.zero_gradient = !gives_probability;
    s.traits.impure = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 1);
    const Shape result = with_sample_axes(s.in().without(s.in().rank() - 1), shape);
    for (int i = 0; i < s.num_outputs(); ++i) s.output(i, result);
  }

  void infer_dtypes(DTypes& d) const override {
    d.output(dtype);
    if (gives_probability) d.same(0, 1);
    if (d.in() != DType::unknown && !is_floating(d.in())) {
      fail(MXL_TYPE_ERROR, "data must be floating-point, not ", d.in());
    }
  }

  // Replaces the uniform numbers in `draws` with classes.
  template <class T>
  static void pick(const T* weights, int64_t classes, double* totals, double* draws,
                   int64_t count) {
    double total = 0;
    bool is_valid = true;
    for (int64_t i = 0; i < classes; ++i) {
      is_valid &= weights[i] >= 0;
      totals[i] = total += weights[i];
    }
    require(is_valid && total > 0 && std::isfinite(total),
            "the probabilities must be finite and not negative, and not all 0");
    const double highest = std::nextafter(total, 0);
    for (int64_t i = 0; i < count; ++i) {
      const double point = std::min(draws[i] * total, highest);
      draws[i] = std::upper_bound(totals, totals + classes, point) - totals;
    }
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array weights = in[0].converted(working_dtype(Computes::floats, in[0].dtype()));
    const int64_t classes = weights.shape().back();
    const int64_t rows = weights.shape().elements(0, weights.rank() - 1),
                  each = out[0].size() / rows;
    const Array choices = Array::empty(out[0].shape(), DType::float64);
    fill_random(choices, Variate::uniform);
    double* draws = choices.mutable_data<double>();
    visit_float(weights.dtype(), [&](auto zero) {
      using T = decltype(zero);
      const Array picked = gives_probability ? weights.empty_like(choices.shape()) : Array();
      T* chosen = picked ? picked.mutable_data<T>() : nullptr;
      parallel_for(rows, 4 * classes + 40 * each, [&](int64_t begin, int64_t end) {
        const Scratch<double> totals(classes);
        for (int64_t row = begin; row < end; ++row) {
          const T* row_weights = weights.data<T>() + row * classes;
          pick(row_weights, classes, totals.data(), draws + row * each, each);
          for (int64_t i = row * each; chosen && i < (row + 1) * each; ++i) {
            chosen[i] = row_weights[static_cast<int64_t>(draws[i])];
          }
        }
      });
      if (picked) out[1].assign(call("log", {picked}));
    });
    out[0].assign(as_indices(choices, classes, dtype));
  }

  void gradient(Backward& b) const override {
    const Array weights = b.in().converted(DType::float64),
                heads = b.head(1).converted(DType::float64);
    const Array choices = b.out().converted(DType::int64),
                sums = Array::zeros(weights.shape(), DType::float64);
    const int64_t classes = weights.shape().back(),
                  rows = weights.shape().elements(0, weights.rank() - 1);
    double* slopes = sums.mutable_data<double>();
    for (int64_t i = 0; i < choices.size(); ++i) {
      const int64_t at = i / (choices.size() / rows) * classes + choices.data<int64_t>()[i];
      slopes[at] += heads.data<double>()[i] / weights.data<double>()[at];
    }
    b.allocate(0).assign(sums);
  }
};

struct Shuffle : Operator {
  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.impure = s.traits.partial_shapes = true;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t rows = in[0].shape().or_scalar()[0];
    Generator generator;
    // Fisher and Yates's shuffle, from the front.
    const auto deal = [&](auto* target, auto item) {
      for (int64_t i = 0; i < rows; ++i) {
        const int64_t place = generator.below(i + 1);
        target[i] = target[place];
        target[place] = item(i);
      }
    };
    if (rows == in[0].size()) {
      return visit_size(in[0].dtype(), [&](auto zero) {
        using T = decltype(zero);
        deal(out[0].mutable_data<T>(), [source = in[0].data<T>()](int64_t i) { return source[i]; });
      });
    }
    const Scratch<int64_t> sources(rows);
    deal(sources.data(), [](int64_t i) { return i; });
    const int64_t bytes = in[0].bytes() / rows;
    std::byte* target = out[0].mutable_data();
    parallel_for(rows, 8 + bytes / 4.0, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        std::memcpy(target + i * bytes, in[0].data() + sources[i] * bytes, bytes);
      }
    });
  }
};

struct UniqueZipfian : Operator {
  int64_t classes = 1;
  Ints shape;

  void configure(Setup& s) override {
    s.required("range_max", classes, "The number of classes.");
    s.required("shape", shape, "The number of rows, and of samples in each.");
    s.check(shape.size() == 2 && shape[0] >= 0 && shape[1] > 0 && shape[1] <= classes,
            "the shape must be (rows, samples), with from 1 to ", classes, " samples, not ", shape);
    s.outputs(2);
    s.traits.computes = Computes::any;
    s.traits.impure = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.output(0, Shape(shape));
    s.output(1, {shape[0]});
  }

  void infer_dtypes(DTypes& d) const override {
    for (int i : {0, 1}) d.output(i, DType::int64);
  }

  void run(const Inputs&, const Arrays& out) const override {
    const RandomStream stream = next_stream();
    const double log_range = std::log1p(classes);
    int64_t *samples = out[0].mutable_data<int64_t>(), *tries = out[1].mutable_data<int64_t>();
    parallel_tasks(shape[0], 200.0 * shape[1], [&](int64_t row) {
      Generator generator(stream, row);
      std::unordered_set<int64_t> seen(2 * shape[1]);
      tries[row] = 0;
      for (int64_t found = 0; found < shape[1]; ++tries[row]) {
        const int64_t sample = std::exp(generator.uniform() * log_range) - 1;
        if (sample < classes && seen.insert(sample).second)
          samples[row * shape[1] + found++] = sample;
      }
    });
  }
};

const bool registered[] = {
    define<Multinomial>("_sample_multinomial sample_multinomial",
                        "Draws classes, with chances in proportion to the last axis of data."),
    define<Shuffle>("_shuffle shuffle", "The input in a random order along its first axis."),
    define<UniqueZipfian>("_sample_unique_zipfian",
                          "Rows of distinct classes, where class k is drawn in proportion to "
                          "log((k + 2) / (k + 1)), and how many draws each row took."),
};

}  // namespace
}  // namespace mxl
