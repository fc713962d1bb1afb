// Operators that sum up a whole array and have no gradient.
#include <cmath>

#include "ops/ops.h"

namespace mxl {
namespace {

struct Histogram : Operator {
  std::optional<int64_t> bins;
  std::optional<Reals> range;

  void configure(Setup& s) override {
    s.attr("bin_cnt", bins, "The number of equal bins. Without it, bins holds their edges.");
    s.attr("range", range, "The lowest and the highest edge of the equal bins.");
    s.input("data");
    s.index("bins", !bins);
    s.outputs(2);
    s.check(!bins == !range, "bin_cnt and range must be given together");
    s.traits.computes = Computes::any;
    s.traits.zero_gradient = true;
    if (!bins || !range) return;
    s.check(*bins >= 1 && *bins < INT32_MAX, "bin_cnt must be positive and fit int32, not ", *bins);
    s.check(range->size() == 2 && (*range)[0] <= (*range)[1] &&
                std::isfinite((*range)[1] - (*range)[0]),
            "range must be two finite numbers in rising order");
  }

  void infer_shapes(Shapes& s) const override {
    if (!bins)
      require(s.in(1).rank() == 1 && s.in(1)[0] >= 2,
              "bins must be a vector of at least two edges, but has the shape ", s.in(1));
    const int64_t count = bins ? *bins : s.in(1)[0] - 1;
    s.output(0, {count});
    s.output(1, {count + 1});
  }

  void infer_dtypes(DTypes& d) const override {
    d.output(0, DType::int64);
    d.same(bins ? 0 : 1, 1);
  }

  Array equal_edges() const {
    const double low = (*range)[0], high = (*range)[1], margin = low == high ? 0.5 : 0;
    return call("_linspace", {},
                {{"start", low - margin},
                 {"stop", high + margin},
                 {"num", *bins + 1},
                 {"dtype", DType::float64}});
  }

  template <class T>
  void count(const T* values, int64_t size, const double* edges, int64_t last,
             int64_t* counts) const {
    const double low = edges[0], high = edges[last + 1], density = (last + 1) / (high - low);
    for (int64_t i = 0; i < size; ++i) {
      const double x = values[i];
      if (!(x >= low && x <= high)) continue;
      // A guess is nearly always right for equal bins. The edges have the last word.
      const double guess = (x - low) * density;
      int64_t bin = guess < last ? guess : last;
      if (x < edges[bin] || x >= edges[bin + 1]) {
        bin = std::upper_bound(edges + 1, edges + last + 1, x) - (edges + 1);
      }
      ++counts[bin];
    }
  }

  void run(const Inputs& in, const Arrays& out) const override {
    Array edges = bins ? equal_edges() : in[1].converted(DType::float64);
    out[1].assign(edges);
    if (is_floating(out[1].dtype())) edges = out[1].converted(DType::float64);
    const double* first = edges.data<double>();
    for (int64_t i = 1; i < edges.size(); ++i) {
      require(first[i - 1] <= first[i], "the edges must rise, but ", first[i], " follows ",
              first[i - 1]);
    }
    const Array x = in[0].converted(working_dtype(Computes::floats, in[0].dtype()));
    out[0].fill(0);
    visit_float(x.dtype(), [&](auto zero) {
      count(x.data<decltype(zero)>(), x.size(), first, out[0].size() - 1,
            out[0].mutable_data<int64_t>());
    });
  }
};

struct AllClose : Operator {
  double relative = 1e-5, absolute = 1e-8;
  bool equal_nan = true;

  void configure(Setup& s) override {
    s.input("a");
    s.input("b");
    s.attr("rtol", relative, "The tolerance relative to |b|.");
    s.attr("atol", absolute, "The absolute tolerance.");
    s.attr("equal_nan", equal_nan, "Count two NaNs as close.");
    s.traits.computes = Computes::floats;
    s.traits.zero_gradient = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.input(1, s.in(0));
    s.output({1});
  }

  void infer_dtypes(DTypes& d) const override {
    d.input(1, d.in(0));
    d.input(0, d.in(1));
    d.output(DType::uint8);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const auto is_close = [&](double a, double b) {
      if (std::isfinite(b)) return std::abs(a - b) <= absolute + relative * std::abs(b);
      return a == b || (equal_nan && a != a && b != b);
    };
    out[0].fill(visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      return std::equal(in[0].data<T>(), in[0].data<T>() + in[0].size(), in[1].data<T>(), is_close);
    }));
  }
};

const bool registered[] = {
    define<Histogram>("_histogram",
                      "The number of elements in each bin, and the bins' edges. A bin includes its "
                      "lower edge, and the last one its upper edge too."),
    define<AllClose>("_contrib_allclose", "1 if |a - b| <= atol + rtol * |b| throughout, else 0."),
};

}  // namespace
}  // namespace mxl
