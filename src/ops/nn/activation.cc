// Activation and LeakyReLU.
#include "kernels/activation.h"

#include "ops/elementwise.h"

namespace mxl {

// For the slopes of the curves, when they are recorded.
static Array exp_of_negative(const Array& x) { return formula::apply<formula::Exp>(x); }

namespace {

void map_curve(Curve curve, const Array& x, const Operand& a, const Array& y) {
  const ElementLoop loop = visit_float(
      x.dtype(), [&](auto zero) { return MXL_KERNEL(curve_loop, decltype(zero))(curve); });
  map_elements(loop, x.dtype(), x, a, y);
}

void map_curve(Curve curve, const Array& x, double a, const Array& y) {
  visit_float(x.dtype(), [&](auto number) {
    number = a;
    map_curve(curve, x, Operand(&number, x.dtype()), y);
  });
}

void map_curve_flat(Curve curve, const float* x, float a, float* y, int64_t size) {
  MXL_KERNEL(curve_loop, float)(curve)({{x, 0, false}, {&a, 0, true}, y, 1, size});
}

void give_curve_gradient(Curve curve, double a, Backward& b) {
  const Array &x = b.in(), &head = b.head();
  if (b.is_recorded()) {
    return b.give(0, head * visit_curve(curve, [&](auto f) { return f.slope(x, a); }));
  }
  visit_float(x.dtype(), [&](auto zero) {
    using T = decltype(zero);
    MXL_KERNEL(curve_gradient, T)
    (curve, a, x.data<T>(), head.data<T>(), b.allocate(0).mutable_data<T>(), x.size());
  });
}

struct Activation : Operator {
  enum Kind { relu, sigmoid, softrelu, softsign, tanh } kind = relu;

  // The unary operator that does the work; null for softrelu.
  const Operator* unary() const {
    using namespace formula;
    constexpr UnaryFormulas all;
    constexpr int positions[] = {position<Relu>(all), position<Sigmoid>(all), -1,
                                 position<Softsign>(all), position<Tanh>(all)};
    return kind == softrelu ? nullptr : &unary_operator(positions[kind]);
  }

  void configure(Setup& s) override {
    s.input("data");
    s.choice("act_type", kind, "relu sigmoid softrelu softsign tanh", "The function.", true);
    s.traits.partial_shapes = s.traits.in_place = s.traits.elementwise = s.traits.flat = true;
    if (unary()) s.traits.keeps = unary()->traits.keeps;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    unary() ? unary()->run(in, out) : map_curve(Curve::softrelu, in[0], 0, out[0]);
  }

  void run_flat(const float* x, const float*, float* y, int64_t size) const override {
    unary() ? unary()->run_flat(x, x, y, size) : map_curve_flat(Curve::softrelu, x, 0, y, size);
  }

  void gradient(Backward& b) const override {
    unary() ? unary()->gradient(b) : give_curve_gradient(Curve::softrelu, 0, b);
  }
};

struct LeakyRelu : Operator {
  enum Kind { leaky, elu, selu, gelu, prelu, rrelu } kind = leaky;  // starts as Curve does
  double slope = 0.25, lower_bound = 0.125, upper_bound = 0.334;

  void configure(Setup& s) override {
    s.choice("act_type", kind, "leaky elu selu gelu prelu rrelu", "The function.");
    s.attr("slope", slope, "The factor of the negative side, for leaky and elu.");
    s.attr("lower_bound", lower_bound, "The least slope that rrelu draws.");
    s.attr("upper_bound", upper_bound, "The greatest slope that rrelu draws.");
    s.input("data");
    s.input("gamma", kind == prelu);
    s.output("output");
    s.traits.partial_shapes = true;
    s.traits.in_place = s.traits.elementwise = s.traits.flat = kind < prelu;
    if (kind != rrelu) return;
    s.check(lower_bound <= upper_bound, "lower_bound, ", lower_bound, ", is above upper_bound, ",
            upper_bound);
    s.output("mask");
    s.traits.impure = true;
    s.traits.keeps = Keeps::everything;
  }

  // A vector has a slope for each channel. Anything else is aligned with the first axes.
  static Shape aligned(const Shape& gamma, const Shape& data) {
    Shape shape = gamma.rank() == 1 && data.rank() > 1 ? Shape{1, gamma[0]} : gamma;
    while (shape.rank() < data.rank()) shape.push_back(1);
    return shape;
  }

  void infer_shapes(Shapes& s) const override {
    for (int i = 0; i < s.num_outputs(); ++i) s.same(0, i);
    if (kind != prelu || !s.has_rank(0, 1)) return;
    const Shape& data = s.in(0);
    if (!s.in(1).is_known()) {
      if (s.in(1).rank() <= 1) s.input(1, {data[data.rank() > 1]});
      return;
    }
    const Shape gamma = aligned(s.in(1), data);
    bool fits = gamma.rank() == data.rank();
    for (int i = 0; fits && i < data.rank(); ++i) {
      fits = gamma[i] == 1 || gamma[i] == data[i] || data[i] == kUnknown;
    }
    require(fits, "gamma of shape ", s.in(1), " cannot be broadcast to data of shape ", data);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array& x = in[0];
    if (kind < prelu) return map_curve(Curve(kind), x, slope, out[0]);
    if (kind == rrelu) draw_slopes(out[1]);
    const Array slopes = kind == rrelu ? out[1] : in[1].view(aligned(in[1].shape(), x.shape()));
    map_curve(Curve::leaky, x, slopes, out[0]);
  }

  void run_flat(const float* x, const float*, float* y, int64_t size) const override {
    map_curve_flat(Curve(kind), x, slope, y, size);
  }

  void draw_slopes(const Array& slopes) const {
    if (!mode().training) return slopes.fill((lower_bound + upper_bound) / 2);
    slopes.assign(
        call("_random_uniform_like", {slopes}, {{"low", lower_bound}, {"high", upper_bound}}));
  }

  void gradient(Backward& b) const override {
    if (kind < prelu) return give_curve_gradient(Curve(kind), slope, b);
    const Array &x = b.in(0), &head = b.head();
    const Array slopes =
        kind == rrelu ? b.out(1).detached() : reshape(b.in(1), aligned(b.in(1).shape(), x.shape()));
    const LeakyLoops loops =
        visit_float(x.dtype(), [](auto zero) { return MXL_KERNEL(leaky_loops, decltype(zero))(); });
    const auto map = [&](ElementLoop loop, const Array& other) {
      const Array result = x.empty_like();
      if (x.size() > 0) map_elements(loop, x.dtype(), x, other, result);
      return result;
    };
    if (b.wants(0)) {
      b.give(0, head * (b.is_recorded() ? formula::Leaky::slope(x, slopes)
                                        : map(loops.slope, slopes)));
    }
    if (kind == prelu && b.wants(1)) {
      const Array terms = b.is_recorded() ? head * x * (x <= 0) : map(loops.a_gradient, head);
      b.give(1, reshape(sum_to(terms, slopes.shape()), b.in(1).shape()));
    }
  }
};

const bool registered[] = {
    define<Activation>("Activation",
                       "Applies an activation function to each element. softrelu is "
                       "log(1 + exp(x)), and softsign is x / (1 + abs(x))."),
    define<LeakyRelu>("LeakyReLU",
                      "Rectifiers that let negative values through: times a fixed slope (leaky), a "
                      "learned one (prelu) or, in training, a random one (rrelu, which also gives "
                      "the slopes), or along a smooth curve (elu, selu, gelu)."),
};

}  // namespace
}  // namespace mxl
