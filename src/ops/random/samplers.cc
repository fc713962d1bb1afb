// Each distribution gives three operators: with attributes as its parameters, the same in the shape
// of an array, and with arrays of parameters.
#include "ops/creation.h"
#include "ops/random/generator.h"

namespace mxl {
namespace {

struct Parameter {
  const char* name = nullptr;
  double initial = 1;
  const char* doc = nullptr;
  const char* input_name = name;  // where it is an array
};

struct Line {
  double offset, scale;
};

struct Distribution {
  const char *name, *doc;
  Parameter first, second;
  const char* rule;
  bool (*allows)(double a, double b);
  // Either single draws, or a standard variate and the line that moves it into place.
  double (*draw)(Generator& g, double a, double b);
  Variate variate = {};
  Line (*line)(double a, double b) = nullptr;

  void check(double a, double b) const {
    if (std::isfinite(a) && std::isfinite(b) && allows(a, b)) return;
    fail(MXL_VALUE_ERROR, "the parameters must be finite, with ", rule, ", but are ",
         second.name ? join(a, " and ", b) : to_text(a));
  }
};

const Distribution kDistributions[] = {
    {"uniform",
     "Uniform samples from low up to, but not including, high.",
     {"low", 0, "The lower bound."},
     {"high", 1, "The upper bound."},
     "low <= high",
     [](double low, double high) { return low <= high; },
     nullptr,
     Variate::uniform,
     [](double low, double high) { return Line{low, high - low}; }},
    {"normal",
     "Samples of a normal distribution.",
     {"loc", 0, "The mean.", "mu"},
     {"scale", 1, "The standard deviation.", "sigma"},
     "a standard deviation of at least 0",
     [](double, double scale) { return scale >= 0; },
     nullptr,
     Variate::normal,
     [](double mean, double scale) { return Line{mean, scale}; }},
    {"exponential",
     "Samples of an exponential distribution.",
     {"lam", 1, "The rate, which is 1 / mean."},
     {},
     "lam > 0",
     [](double rate, double) { return rate > 0; },
     nullptr,
     Variate::exponential,
     [](double rate, double) { return Line{0, 1 / rate}; }},
    {"gamma",
     "Samples of a gamma distribution, with mean alpha * beta.",
     {"alpha", 1, "The shape parameter."},
     {"beta", 1, "The scale."},
     "alpha > 0 and beta > 0",
     [](double alpha, double beta) { return alpha > 0 && beta > 0; },
     [](Generator& g, double alpha, double beta) { return g.gamma(alpha) * beta; }},
    {"poisson",
     "Samples of a Poisson distribution.",
     {"lam", 1, "The mean."},
     {},
     "lam >= 0",
     [](double mean, double) { return mean >= 0; },
     [](Generator& g, double mean, double) { return g.poisson(mean); }},
    {"negative_binomial",
     "Samples of the number of failures before the k-th success.",
     {"k", 1, "The number of successes."},
     {"p", 1, "The probability of a success."},
     "k >= 0 and 0 < p <= 1",
     [](double k, double p) { return k >= 0 && p > 0 && p <= 1; },
     [](Generator& g, double k, double p) { return k ? g.poisson(g.gamma(k) * (1 - p) / p) : 0; }},
    {"generalized_negative_binomial",
     "Samples of a negative binomial distribution with mean mu and variance mu + alpha * mu^2.",
     {"mu", 1, "The mean."},
     {"alpha", 1, "The dispersion."},
     "mu >= 0 and alpha >= 0",
     [](double mu, double alpha) { return mu >= 0 && alpha >= 0; },
     [](Generator& g, double mu, double alpha) {
       return g.poisson(std::isinf(1 / alpha) ? mu : g.gamma(1 / alpha) * alpha * mu);
     }},
};

// out[i] = draw(generator, i), with one generator for each fixed stretch of elements.
template <class T, class Draw>
void draw_each(const Array& out, Draw draw) {
  constexpr int64_t kStretch = 512;
  const RandomStream stream = next_stream();
  T* values = out.mutable_data<T>();
  const int64_t size = out.size();
  parallel_for(ceil_div(size, kStretch), 50 * kStretch, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      Generator generator(stream, item);
      const int64_t last = std::min(size, (item + 1) * kStretch);
      for (int64_t i = item * kStretch; i < last; ++i) values[i] = draw(generator, i);
    }
  });
}

// A distribution with numbers as its parameters.
struct Law {
  const Distribution& distribution;
  double a = distribution.first.initial, b = distribution.second.initial;

  void configure(Setup& s) {
    s.attr(distribution.first.name, a, distribution.first.doc);
    if (distribution.second.name) s.attr(distribution.second.name, b, distribution.second.doc);
    distribution.check(a, b);
    s.traits.impure = s.traits.in_place = s.traits.zero_gradient = true;
  }

  void fill(const Array& out) const {
    if (distribution.line) {
      const Line line = distribution.line(a, b);
      return fill_random(out, distribution.variate, line.offset, line.scale);
    }
    visit_float(out.dtype(), [&](auto zero) {
      draw_each<decltype(zero)>(out,
                                [&](Generator& g, int64_t) { return distribution.draw(g, a, b); });
    });
  }
};

void check_floating(DType dtype) {
  if (!is_floating(dtype)) fail(MXL_TYPE_ERROR, "the result must be floating-point, not ", dtype);
}

// A source that takes the dtype of `out` unless it is given one.
struct RandomSource : Source {
  RandomSource() { dtype = DType::unknown; }

  void result_attrs(Setup& s) {
    shape_attr(s);
    device_attr(s);
    dtype_attr(s);
  }

  void infer_dtype(DTypes& d, DType usual) const {
    d.output(dtype);
    if (d.out() == DType::unknown) d.output(usual);
  }
};

struct Random : RandomSource {
  Law law;
  explicit Random(const Distribution* distribution) : law{*distribution} {}

  void configure(Setup& s) override {
    law.configure(s);
    result_attrs(s);
  }

  void infer_dtypes(DTypes& d) const override {
    infer_dtype(d, DType::float32);
    check_floating(d.out());
  }

  void run(const Inputs&, const Arrays& out) const override { law.fill(out[0]); }
};

struct RandomLike : Operator {
  Law law;
  explicit RandomLike(const Distribution* distribution) : law{*distribution} {}

  void configure(Setup& s) override {
    s.input("data");
    law.configure(s);
    s.traits.partial_shapes = true;
  }

  void run(const Inputs&, const Arrays& out) const override { law.fill(out[0]); }
};

struct Sample : Operator {
  const Distribution& distribution;
  Ints shape;
  DType dtype = DType::float32;
  explicit Sample(const Distribution* sampled) : distribution(*sampled) {}

  void configure(Setup& s) override {
    s.index(distribution.first.input_name);
    if (distribution.second.name) s.index(distribution.second.input_name);
    s.attr("shape", shape, "The shape of the samples drawn for each element of the parameters.");
    s.attr("dtype", dtype, "The dtype of the result.");
    check_floating(dtype);
    s.traits.impure = s.traits.zero_gradient = s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    const int last = s.num_inputs() - 1;
    s.input(last, s.in(0));
    s.input(0, s.in(last));
    if (s.has_rank(0)) s.output(with_sample_axes(s.in(), shape));
  }

  void infer_dtypes(DTypes& d) const override { d.output(dtype); }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array first = in[0].converted(DType::float64);
    const Array second = in.size() > 1 ? in[1].converted(DType::float64) : first;
    const double *a = first.data<double>(), *b = second.data<double>();
    const int64_t rows = first.size(), each = out[0].size() / rows;
    // A network's NaN propagates, so that a training loop can skip the batch.
    const auto has_nan = [&](int64_t row) { return std::isunordered(a[row], b[row]); };
    for (int64_t row = 0; row < rows; ++row) {
      if (!has_nan(row)) distribution.check(a[row], b[row]);
    }
    visit_float(out[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      if (distribution.draw) {
        return draw_each<T>(out[0], [&](Generator& g, int64_t i) {
          const int64_t row = i / each;
          return has_nan(row) ? NAN : distribution.draw(g, a[row], b[row]);
        });
      }
      fill_random(out[0], distribution.variate);
      T* values = out[0].mutable_data<T>();
      parallel_for(rows, 4 + each, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const Line line = distribution.line(a[row], b[row]);
          const T offset = line.offset, scale = line.scale;
          T* samples = values + row * each;
#pragma omp simd
          for (int64_t i = 0; i < each; ++i) samples[i] = offset + scale * samples[i];
        }
      });
    });
  }
};

struct RandomInteger : RandomSource {
  int64_t low = 0, high = 1;

  void configure(Setup& s) override {
    s.required("low", low, "The smallest possible value.");
    s.required("high", high, "One more than the largest possible value.");
    result_attrs(s);
    s.check(low < high, "low must be below high, but they are ", low, " and ", high);
    s.traits.computes = Computes::any;
    s.traits.impure = s.traits.in_place = true;
  }

  void infer_dtypes(DTypes& d) const override {
    infer_dtype(d, DType::int32);
    if (d.out() == DType::int64) return;
    require(d.out() == DType::int32, "the result must be int32 or int64, not ", d.out());
    require(low >= INT32_MIN && high - 1 <= INT32_MAX, "the range from ", low, " to ", high,
            " does not fit int32; pass dtype='int64'");
  }

  void run(const Inputs&, const Arrays& out) const override {
    const auto draw = [&](Generator& g, int64_t) { return low + g.below(high - low); };
    if (out[0].dtype() == DType::int32) return draw_each<int32_t>(out[0], draw);
    draw_each<int64_t>(out[0], draw);
  }
};

bool define_all() {
  for (const Distribution& d : kDistributions) {
    const std::string_view name = d.name;
    // These two also go by their bare names.
    const std::string alias = name == "uniform" || name == "normal" ? join(" ", name) : "";
    define<Random>(join("_random_", name, " random_", name, alias), d.doc, &d);
    define<RandomLike>(join("_random_", name, "_like"),
                       join(d.doc, " The result has the shape and dtype of the input."), &d);
    define<Sample>(join("_sample_", name, " sample_", name),
                   join(d.doc, " Each element of the inputs sets up one distribution."), &d);
  }
  return define<RandomInteger>("_random_randint random_randint",
                               "Uniform integers from low up to, but not including, high.");
}

const bool registered = define_all();

}  // namespace
}  // namespace mxl
