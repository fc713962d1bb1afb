// The normalisations that treat each sample on its own.
#include "kernels/normalize.h"

#include "ops/nn/softmax.h"

namespace mxl {
namespace {

// Gives lines of the data a mean of 0 and a variance of 1, then applies gamma and beta.
struct Standardizer : Operator {
  double eps = 1e-5;
  bool output_mean_var = false;

  void declare(Setup& s) {
    s.input("data");
    s.input("gamma");
    s.input("beta");
    s.output("output");
    if (output_mean_var) {
      s.output("mean");
      s.output("std");
    }
    s.traits.partial_shapes = true;
  }
  void declare_eps(Setup& s) { s.attr("eps", eps, "Added to the variance."); }
  void declare_statistics(Setup& s) {
    s.attr("output_mean_var", output_mean_var, "Also give the means and standard deviations.");
  }

  // The lines, and Standardization::period.
  virtual std::pair<AroundAxis, int64_t> layout(const Shape& data) const = 0;

  void infer_others(Shapes& s, int64_t parameters, const Shape& statistics) const {
    s.input(1, {parameters});
    s.input(2, {parameters});
    for (int i = 1; i < s.num_outputs(); ++i) s.output(i, statistics);
  }

  template <class T>
  Standardization<T> problem(const Array& x, const Array& gamma, const Array& beta) const {
    const auto [extents, period] = layout(x.shape());
    return {extents, period, T(eps), x.data<T>(), gamma.data<T>(), beta.data<T>()};
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const auto target = [&](int i) {
        return i < out.size() ? out[i].mutable_data<T>() : nullptr;
      };
      MXL_KERNEL(standardize, T)(problem<T>(in[0], in[1], in[2]),
                                 {target(0), target(1), target(2)});
    });
  }

  void gradient(Backward& b) const override {
    if (b.in().size() == 0) return;
    visit_float(b.in().dtype(), [&](auto zero) {
      using T = decltype(zero);
      const auto head = [&](int i) {
        return i == 0 || (output_mean_var && b.has_head(i)) ? b.head(i).data<T>() : nullptr;
      };
      const auto target = [&](int i) { return b.allocate(i).mutable_data<T>(); };
      MXL_KERNEL(standardize_gradient, T)
      (problem<T>(b.in(0), b.in(1), b.in(2)), {head(0), head(1), head(2)}, target(0), target(1),
       target(2));
    });
  }
};

struct LayerNorm : Standardizer {
  int64_t axis = -1;

  void configure(Setup& s) override {
    s.attr("axis", axis, "The axis along which the data is normalised.");
    declare_eps(s);
    declare_statistics(s);
    declare(s);
  }

  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    if (!s.has_rank(0, 1)) return;
    const int along = s.in().axis(axis);
    infer_others(s, s.in()[along], s.in().with(along, 1));
  }

  std::pair<AroundAxis, int64_t> layout(const Shape& data) const override {
    return {data.around(data.axis(axis)), 0};
  }
};

struct InstanceNorm : Standardizer {
  InstanceNorm() { eps = 1e-3; }

  void configure(Setup& s) override {
    declare_eps(s);
    declare(s);
  }

  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    if (s.has_rank(0, 3)) infer_others(s, s.in()[1], {});
  }

  std::pair<AroundAxis, int64_t> layout(const Shape& data) const override {
    return {{data.elements(0, 2), data.elements(2, data.rank()), 1}, data[1]};
  }
};

struct GroupNorm : Standardizer {
  int64_t groups = 1;

  void configure(Setup& s) override {
    s.attr("num_groups", groups, "Into how many groups the channels are divided.");
    s.check(groups > 0, "num_groups must be positive, not ", groups);
    declare_eps(s);
    declare_statistics(s);
    declare(s);
  }

  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    if (!s.has_rank(0, 3)) return;
    const int64_t channels = s.in()[1];
    require(channels == kUnknown || channels % groups == 0, channels,
            " channels cannot be divided into ", groups, " groups");
    infer_others(s, groups, {s.in()[0], groups});
  }

  std::pair<AroundAxis, int64_t> layout(const Shape& data) const override {
    return {{data[0] * groups, data.elements(1, data.rank()) / groups, 1}, groups};
  }
};

struct L2Normalization : Operator {
  double eps = 1e-10;
  enum Over { instance, channel, spatial } over = instance;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("eps", eps, "Added to the sum of squares.");
    s.choice("mode", over, "instance channel spatial",
             "What is summed: each sample, axis 1, or the axes after it.");
    s.traits.partial_shapes = s.traits.in_place = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    s.has_rank(0, over == instance ? 1 : 3);
  }

  AroundAxis extents(const Shape& data) const {
    if (over == spatial) return {data.elements(0, 2), data.elements(2, data.rank()), 1};
    return over == channel ? data.around(1) : around_samples(data);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* y = out[0].mutable_data<T>();
      MXL_KERNEL(unit_length, T)(extents(in[0].shape()), eps, in[0].data<T>(), y);
    });
  }

  void gradient(Backward& b) const override {
    const Array& x = b.in();
    visit_float(x.dtype(), [&](auto zero) {
      using T = decltype(zero);
      MXL_KERNEL(unit_length_gradient, T)
      (extents(x.shape()), eps, x.data<T>(), b.head().data<T>(), b.allocate(0).mutable_data<T>());
    });
  }
};

struct LocalResponseNorm : Operator {
  double alpha = 1e-4, beta = 0.75, knorm = 2;
  int64_t nsize = 1;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("alpha", alpha, "The weight of the mean of the squares.");
    s.attr("beta", beta, "The power.");
    s.attr("knorm", knorm, "The constant that is added.");
    s.required("nsize", nsize, "How many channels the window has.");
    s.check(nsize > 0 && nsize % 2 == 1, "nsize must be positive and odd, not ", nsize);
    s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    s.has_rank(0, 4, 4);
  }

  template <class T>
  LocalResponse<T> problem(const Array& x) const {
    return {x.shape().around(1), nsize / 2, T(knorm), T(alpha / nsize), T(beta)};
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      MXL_KERNEL(local_response, T)(problem<T>(in[0]), in[0].data<T>(), out[0].mutable_data<T>());
    });
  }

  void gradient(Backward& b) const override {
    const Array& x = b.in();
    visit_float(x.dtype(), [&](auto zero) {
      using T = decltype(zero);
      MXL_KERNEL(local_response_gradient, T)
      (problem<T>(x), x.data<T>(), b.head().data<T>(), b.allocate(0).mutable_data<T>());
    });
  }
};

const bool registered[] = {
    define<LayerNorm>("LayerNorm",
                      "Standardises the data along an axis, then scales by gamma and adds beta."),
    define<InstanceNorm>("InstanceNorm",
                         "Standardises each channel of each sample, then scales by gamma and adds "
                         "beta, which have one value for each channel."),
    define<GroupNorm>("GroupNorm",
                      "Standardises each group of channels of each sample, then scales by gamma "
                      "and adds beta, which have one value for each group."),
    define<L2Normalization>("L2Normalization", "Divides the data by sqrt(sum(x * x) + eps)."),
    define<LocalResponseNorm>("LRN",
                              "Local response normalisation: x / (knorm + alpha * m) ^ beta, where "
                              "m is the sum of squares in a window of channels, over nsize."),
};

}  // namespace
}  // namespace mxl
