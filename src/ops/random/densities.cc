// Probability densities. Most are made of other operators, which gives their gradients.
#include <cmath>

#include "ops/where.h"

namespace mxl {
namespace {

Array log(const Array& x) { return call("log", {x}); }
Array log_gamma(const Array& x) { return call("gammaln", {x}); }

// a * log(b), which is 0 where both are.
Array times_log(const Array& a, const Array& b) { return a * log(b + (b == 0) * (a == 0)); }

Array log_negative_binomial(const Array& x, const Array& k, const Array& p) {
  return log_gamma(x + k) - log_gamma(x + 1) - log_gamma(k) + k * log(p) + times_log(x, 1 - p);
}

struct Family {
  const char *name, *first, *second;
  Array (*log_density)(const Array& x, const Array& a, const Array& b);
  // 1 where the density is 0; null if that is nowhere.
  Array (*is_outside)(const Array& x, const Array& a, const Array& b) = nullptr;
};

Array is_negative(const Array& x, const Array&, const Array&) { return x < 0; }

const Family kFamilies[] = {
    {"normal", "mu", "sigma",
     [](const Array& x, const Array& mean, const Array& deviation) {
       return call("square", {(x - mean) / deviation}) * -0.5 -
              log(deviation * std::sqrt(2 * M_PI));
     }},
    {"gamma", "alpha", "beta",
     [](const Array& x, const Array& alpha, const Array& rate) {
       return times_log(alpha - 1, x) - rate * x + (alpha * log(rate) - log_gamma(alpha));
     },
     is_negative},
    {"exponential", "lam", nullptr,
     [](const Array& x, const Array& rate, const Array&) { return log(rate) - rate * x; },
     is_negative},
    {"poisson", "lam", nullptr,
     [](const Array& x, const Array& mean, const Array&) {
       return times_log(x, mean) - mean - log_gamma(x + 1);
     },
     is_negative},
    {"negative_binomial", "k", "p", log_negative_binomial, is_negative},
    {"generalized_negative_binomial", "mu", "alpha",
     [](const Array& x, const Array& mean, const Array& alpha) {
       return log_negative_binomial(x, 1 / alpha, 1 / (mean * alpha + 1));
     },
     is_negative},
};

struct Density : Operator {
  bool is_log = false;

  void configure(Setup& s) override {
    s.attr("is_log", is_log, "Return the logarithm of the density.");
  }

  // The shape in which parameters broadcast against samples of this rank.
  Shape aligned(Shape shape, int rank) const {
    while (shape.rank() < rank) shape = shape.with_inserted(shape.rank() - event_axes(), 1);
    return shape;
  }

  // How many of the last axes make up one sample.
  virtual int event_axes() const { return 0; }

  void infer_shapes(Shapes& s) const override {
    s.input(s.num_inputs() - 1, s.in(1));
    s.has_rank(1, 1);
    const Shape &samples = s.in(0), &parameters = s.in(1);
    const int batch_axes = parameters.rank() - event_axes();
    const bool fits = samples.rank() >= parameters.rank() &&
                      samples.slice(0, batch_axes) == parameters.slice(0, batch_axes) &&
                      (!event_axes() || samples.back() == parameters.back());
    require(fits, "samples of shape ", samples, " do not fit parameters of shape ", parameters);
    s.output(samples.slice(0, samples.rank() - event_axes()).or_scalar());
  }
};

struct ComposedDensity : Density {
  // The parameters have been aligned with `x`.
  virtual Array log_density(const Array& x, const Arrays& parameters) const = 0;

  void configure(Setup& s) override {
    Density::configure(s);
    s.traits.composite = true;
  }

  void compute(const Inputs& in, Arrays& out) const override {
    // Terms cancel, so float16 would not do.
    const DType dtype = working_dtype(traits.computes, in[0].dtype());
    const Shape shape = aligned(in[1].shape(), in[0].rank());
    Arrays parameters;
    for (int i = 1; i < in.size(); ++i) parameters.push_back(reshape(cast(in[i], dtype), shape));
    const Array result = log_density(cast(in[0], dtype), parameters);
    out[0] = cast(is_log ? result : call("exp", {result}), in[0].dtype());
  }
};

struct ScalarDensity : ComposedDensity {
  const Family& family;
  explicit ScalarDensity(const Family* described) : family(*described) {}

  void configure(Setup& s) override {
    s.input("sample");
    s.input(family.first);
    if (family.second) s.input(family.second);
    ComposedDensity::configure(s);
  }

  Array log_density(const Array& x, const Arrays& parameters) const override {
    const Array &a = parameters[0], &b = parameters[parameters.size() - 1];
    if (!family.is_outside) return family.log_density(x, a, b);
    // Samples outside are replaced by 1, so that their terms and gradients stay finite.
    const Array outside = family.is_outside(x, a, b);
    return where(outside, Array::full(x.shape(), x.dtype(), -INFINITY, x.device()),
                 family.log_density(where(outside, outside, x), a, b));
  }
};

// Its density is one number for each pair of bounds, so a single pass suffices.
struct UniformDensity : Density {
  void configure(Setup& s) override {
    for (const char* input : {"sample", "low", "high"}) s.input(input);
    Density::configure(s);
    s.traits.keeps = Keeps::everything;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t rows = in[1].size(), length = in[0].size() / rows;
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* result = out[0].mutable_data<T>();
      parallel_for(rows, length + 20, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const T low = in[1].data<T>()[row], high = in[2].data<T>()[row];
          const T inside = is_log ? -std::log(high - low) : 1 / (high - low);
          const T outside = is_log ? -INFINITY : 0, *x = in[0].data<T>() + row * length;
          T* y = result + row * length;
#pragma omp simd
          for (int64_t i = 0; i < length; ++i)
            y[i] = (x[i] < low) | (x[i] > high) ? outside : inside;
        }
      });
    });
  }

  void gradient(Backward& b) const override {
    const Shape &bounds = b.in(1).shape(), column = aligned(bounds, b.in().rank());
    const Array weight = is_log ? b.out() > -INFINITY : b.out();
    const Array slope = reshape(sum_to(b.head() * weight, column), bounds) / (b.in(2) - b.in(1));
    b.give(1, slope);
    b.give(2, -slope);
  }
};

struct DirichletDensity : ComposedDensity {
  void configure(Setup& s) override {
    s.input("sample");
    s.input("alpha");
    ComposedDensity::configure(s);
  }

  int event_axes() const override { return 1; }

  Array log_density(const Array& x, const Arrays& parameters) const override {
    const auto total = [](const Array& terms) { return call("sum", {terms}, {{"axis", -1}}); };
    const Array& alpha = parameters[0];
    return total(times_log(alpha - 1, x)) + (log_gamma(total(alpha)) - total(log_gamma(alpha)));
  }
};

bool define_all() {
  const auto names = [](const char* name) {
    return join("_random_pdf_", name, " random_pdf_", name);
  };
  for (const Family& family : kFamilies) {
    const bool has_rate = std::string_view(family.name) == "gamma";
    define<ScalarDensity>(names(family.name),
                          join("The density of samples from random.", family.name,
                               ". The parameters have the shape of the samples' first axes.",
                               has_rate ? " Here beta is the rate, 1 / scale." : ""),
                          &family);
  }
  define<UniformDensity>(names("uniform"),
                         "The density of samples from random.uniform. The bounds have the shape of "
                         "the samples' first axes.");
  return define<DirichletDensity>(names("dirichlet"),
                                  "The Dirichlet density of the vectors along the last axis.");
}

const bool registered = define_all();

}  // namespace
}  // namespace mxl
