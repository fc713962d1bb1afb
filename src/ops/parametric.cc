// The operators of the formulas in kernels/parametric.h.
#include "kernels/parametric.h"

#include "ops/elementwise.h"
#include "ops/where.h"

namespace mxl {
namespace {

template <class F>
struct Parametric : Operator {
  static constexpr int position = formula::position<F>(formula::ParametricFormulas{});
  Scalar p[3] = {0, 0, 0};

  void configure(Setup& s) override {
    s.input("data");
    s.traits.partial_shapes = s.traits.in_place = s.traits.elementwise = s.traits.flat = true;
  }

  void map(const Array& x, const Array* head, const Array& out) const {
    visit_number(x.dtype(), [&](auto zero) {
      using T = decltype(zero);
      T numbers[3];
      for (int i = 0; i < 3; ++i) p[i].store(x.dtype(), &numbers[i]);
      T* target = out.mutable_data<T>();
      parallel_for(x.size(), 1.5, [&](int64_t begin, int64_t end) {
        const T* slopes = head ? head->data<T>() + begin : nullptr;
        MXL_KERNEL(map_parametric, T)(position, numbers, x.data<T>() + begin, slopes,
                                      target + begin, end - begin);
      });
    });
  }

  void infer_dtypes(DTypes& d) const override {
    d.all_same();
    if (d.in() == DType::unknown || is_floating(d.in())) return;
    for (const Scalar& number : p) {
      if (number.real() == std::trunc(number.real())) continue;
      fail(MXL_TYPE_ERROR, "the result of ", d.in(), " data and the number ", number,
           " does not fit that dtype; convert the array with astype first");
    }
  }

  void run(const Inputs& in, const Arrays& out) const override { map(in[0], nullptr, out[0]); }

  void run_flat(const float* x, const float*, float* y, int64_t size) const override {
    float numbers[3];
    for (int i = 0; i < 3; ++i) numbers[i] = p[i].real();
    MXL_KERNEL(map_parametric, float)(position, numbers, x, nullptr, y, size);
  }

  void gradient(Backward& b) const override {
    if (b.is_recorded()) return b.give(0, F::gradient(b.head(), b.in(), p));
    map(b.in(), &b.head(), b.allocate(0));
  }
};

struct Clip : Parametric<formula::Clip> {
  void configure(Setup& s) override {
    Parametric::configure(s);
    s.required("a_min", p[0], "The lower bound.");
    s.required("a_max", p[1], "The upper bound.");
    s.traits.computes = Computes::numbers;
  }
};

struct HardSigmoid : Parametric<formula::HardSigmoid> {
  HardSigmoid() { p[0] = 0.2, p[1] = 0.5; }

  void configure(Setup& s) override {
    Parametric::configure(s);
    s.attr("alpha", p[0], "The slope.");
    s.attr("beta", p[1], "The value at 0.");
  }
};

struct SmoothL1 : Parametric<formula::SmoothL1> {
  SmoothL1() { p[0] = 1; }

  void configure(Setup& s) override {
    Parametric::configure(s);
    s.attr("scalar", p[0], "The sharpness, s.");
    s.hints("is_int");
  }
};

struct Quadratic : Parametric<formula::Quadratic> {
  void configure(Setup& s) override {
    Parametric::configure(s);
    s.attr("a", p[0], "The coefficient of x^2.");
    s.attr("b", p[1], "The coefficient of x.");
    s.attr("c", p[2], "The constant.");
    s.traits.computes = Computes::numbers;
  }
};

const bool registered[] = {
    define<Clip>("clip", "Limits the values to a range. The bounds themselves pass the gradient."),
    define<HardSigmoid>("hard_sigmoid", "alpha * x + beta, limited to the range from 0 to 1."),
    define<SmoothL1>("smooth_l1",
                     "(s x)^2 / 2 where |x| < 1 / s^2, and |x| - 0.5 / s^2 elsewhere."),
    define<Quadratic>("_contrib_quadratic", "The polynomial a x^2 + b x + c."),
};

}  // namespace
}  // namespace mxl
