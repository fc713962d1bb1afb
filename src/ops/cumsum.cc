#include "ops/order.h"

namespace mxl {
namespace {

struct CumulativeSum : Operator {
  std::optional<int64_t> axis;
  std::optional<DType> dtype;
  bool from_end = false;  // as the gradient runs

  CumulativeSum() = default;
  CumulativeSum(std::optional<int64_t> along, bool reversed) : axis(along), from_end(reversed) {}

  void configure(Setup& s) override {
    s.input("a");
    s.attr("axis", axis, "The axis to sum along; by default, the flattened array.");
    s.attr("dtype", dtype, "The dtype of the result; by default, that of the input.");
    s.traits.computes = Computes::numbers;
    s.traits.keeps = Keeps::nothing;
  }

  void infer_shapes(Shapes& s) const override {
    const int64_t length = around(s.in(), axis).length;
    s.output(axis ? s.in() : Shape{length});
  }

  void infer_dtypes(DTypes& d) const override {
    d.output(dtype.value_or(d.in() == DType::boolean ? DType::int64 : d.in()));
  }

  template <class T>
  void scan(const T* in, AroundAxis extents, T* out) const {
    using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;
    constexpr int64_t kBand = 512;
    const int64_t length = extents.length, inner = extents.inner, bands = ceil_div(inner, kBand);
    const int64_t start = from_end ? (length - 1) * inner : 0, step = from_end ? -inner : inner;
    parallel_for(
        extents.outer * bands, 3.0 * length * inner / bands, [=](int64_t begin, int64_t end) {
          Wide totals[kBand];
          for (int64_t task = begin; task < end; ++task) {
            const int64_t column = task % bands * kBand, columns = std::min(kBand, inner - column);
            int64_t at = task / bands * length * inner + column + start;
            if (inner == 1) {
              Wide total = 0;
              for (int64_t i = 0; i < length; ++i, at += step) out[at] = total += in[at];
              continue;
            }
            std::fill_n(totals, columns, 0);
            for (int64_t i = 0; i < length; ++i, at += step) {
#pragma omp simd
              for (int64_t j = 0; j < columns; ++j) out[at + j] = totals[j] += in[at + j];
            }
          }
        });
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array x = in[0].converted(out[0].dtype());
    visit_number(x.dtype(), [&](auto zero) {
      using T = decltype(zero);
      scan(x.data<T>(), around(x.shape(), axis), out[0].mutable_data<T>());
    });
  }

  void gradient(Backward& b) const override {
    b.give(0, reshape(invoke(make_op<CumulativeSum>(name, axis, !from_end), {b.head()}),
                      b.in().shape()));
  }
};

const bool registered =
    define<CumulativeSum>("_np_cumsum cumsum", "The running sum along an axis.");

}  // namespace
}  // namespace mxl
