// Operators that optimizers and loss scaling use beside the updates.
#include <cmath>

#include "ops/ops.h"
#include "ops/optimizer/batch.h"

namespace mxl {
namespace {

struct MultiSumSq : Operator {
  void configure(Setup& s) override {
    s.variadic("num_arrays");
    s.traits.computes = Computes::floats;
    s.traits.keeps = Keeps::nothing;
  }
  void infer_shapes(Shapes& s) const override { s.output({s.num_inputs()}); }
  void infer_dtypes(DTypes& d) const override { d.output(DType::float32); }

  void run(const Inputs& in, const Arrays& out) const override {
    const std::vector<double> sums = sums_of_squares(in);
    std::copy(sums.begin(), sums.end(), out[0].mutable_data<float>());
  }
};

struct AllFinite : Operator {
  const bool is_multi;
  bool init_output = true;

  explicit AllFinite(bool multi) : is_multi(multi) {}

  void configure(Setup& s) override {
    is_multi ? void(s.variadic("num_arrays")) : s.input("data");
    s.attr("init_output", init_output, "If false, a 0 that is already in `out` stays.");
    s.traits.computes = Computes::floats;
    s.traits.zero_gradient = true;
    s.traits.in_place = !init_output;
  }
  void infer_shapes(Shapes& s) const override { s.output({1}); }
  void infer_dtypes(DTypes& d) const override { d.output(DType::float32); }

  void compute(const Inputs& in, Arrays& out) const override {
    const bool has_failed = !init_output && out[0] && *out[0].data<float>() == 0;
    if (!has_failed) Operator::compute(in, out);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    // Zero times an infinity or a NaN is NaN.
    const std::vector<double> sums = sums_of_squares(in, 0);
    out[0].fill(std::all_of(sums.begin(), sums.end(), [](double sum) { return sum == 0; }));
  }
};

struct MultiLars : Operator {
  double eta = 0, eps = 0, rescale_grad = 1;

  void configure(Setup& s) override {
    for (const char* input : {"lrs", "weights_sum_sq", "grads_sum_sq", "wds"}) s.input(input);
    s.required("eta", eta, "The trust coefficient.");
    s.required("eps", eps, "Keeps the divisor above zero.");
    s.attr("rescale_grad", rescale_grad, "Multiplies the gradients.");
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = s.traits.in_place = true;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const T *lrs = in[0].data<T>(), *weights = in[1].data<T>();
      const T *grads = in[2].data<T>(), *wds = in[3].data<T>();
      T* result = out[0].mutable_data<T>();
      const T trust = eta, floor = eps, rescale = rescale_grad;
      parallel_for(out[0].size(), 10, [&](int64_t begin, int64_t end) {
#pragma omp simd
        for (int64_t i = begin; i < end; ++i) {
          const T norm = std::sqrt(weights[i]);
          const T ratio = trust * norm / (std::sqrt(grads[i]) * rescale + wds[i] * norm + floor);
          result[i] = lrs[i] * ((norm > 0) & (grads[i] > 0) ? ratio : 1);
        }
      });
    });
  }
};

struct ResetArrays : Operator {
  void configure(Setup& s) override {
    s.variadic("num_arrays", [](int) { return Role::state; });
    s.traits.computes = Computes::any;
    s.traits.zero_gradient = s.traits.impure = true;
  }
  void infer_shapes(Shapes& s) const override { s.output({0}); }
  void infer_dtypes(DTypes& d) const override { d.output(DType::float32); }

  void compute(const Inputs& in, Arrays& out) const override {
    out[0].allocate(device(in));
    for (const Array& x : in) x.fill(0);
  }
};

struct GroupAdaGrad : Operator {
  double lr = 0, rescale_grad = 1, clip_gradient = -1, epsilon = 1e-5;

  void configure(Setup& s) override {
    s.input("weight");
    s.input("grad");
    s.state("history");
    s.required("lr", lr, "The learning rate.");
    s.attr("rescale_grad", rescale_grad, "Multiplies the gradient.");
    s.attr("clip_gradient", clip_gradient, "Unless negative, bounds the rescaled gradient.");
    s.attr("epsilon", epsilon, "Keeps the divisor above zero.");
    s.traits.keeps = Keeps::nothing;
    s.traits.in_place = s.traits.impure = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 2, 2);
    s.input(1, s.in(0));
    require(s.in(2).elements() == s.in(0)[0], "history must have an element for each of the ",
            s.in(0)[0], " rows, but has the shape ", s.in(2));
    s.output(s.in(0));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    Array grad = in[1].detached() * rescale_grad;
    if (clip_gradient >= 0) {
      grad = call("clip", {grad}, {{"a_min", -clip_gradient}, {"a_max", clip_gradient}});
    }
    const Shape column{grad.shape(0), 1};
    const Array history = in[2].view(column) + sum_to(grad * grad, column) / grad.shape(1);
    out[0].assign(in[0].detached() - grad * (lr / call("sqrt", {history + epsilon})));
    in[2].assign(history);
  }
};

const bool registered[] = {
    define<MultiSumSq>("multi_sum_sq", "The sum of the squares of each array, as float32."),
    define<AllFinite>("all_finite", "1 if there is no infinity or NaN, else 0.", false),
    define<AllFinite>("multi_all_finite", "1 if no array has an infinity or NaN, else 0.", true),
    define<MultiLars>("multi_lars",
                      "Scales each learning rate by eta * |weight| / (|grad| + wd * |weight| + "
                      "eps), as LARS does, unless one of the norms is zero."),
    define<ResetArrays>("reset_arrays", "Fills the arrays with zeros, and returns an empty one."),
    define<GroupAdaGrad>(
        "_contrib_group_adagrad_update",
        "A step of AdaGrad with one accumulator for each row; it changes history."),
};

}  // namespace
}  // namespace mxl
