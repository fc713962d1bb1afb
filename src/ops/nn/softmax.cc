// softmax and its relatives.
#include "ops/nn/softmax.h"

#include <cmath>

#include "kernels/softmax.h"

namespace mxl {
namespace {

// A Softmax problem on arrays.
struct Job {
  AroundAxis extents;
  bool is_log = false;
  double scale = 1;
  Array lengths = {};

  template <class T>
  Softmax<T> problem() const {
    return {extents, is_log, T(scale), lengths ? lengths.data<int64_t>() : nullptr};
  }

  void forward(const Array& x, const Array& y) const {
    visit_float(x.dtype(), [&](auto zero) {
      using T = decltype(zero);
      MXL_KERNEL(softmax, T)(problem<T>(), x.data<T>(), y.mutable_data<T>());
    });
  }

  Array composed_gradient(const Array& output, const Array& head) const {
    const Shape shape{extents.outer, extents.length, extents.inner}, totals = shape.with(1, 1);
    const Array y = reshape(output, shape), g = reshape(head, shape) * scale;
    return reshape(
        is_log ? g - call("exp", {y}) * sum_to(g, totals) : (g - sum_to(g * y, totals)) * y,
        output.shape());
  }

  void backward(Backward& b) const {
    const Array &y = b.out(), &head = b.head();
    if (b.is_recorded()) return b.give(0, composed_gradient(y, head));
    const Array gradient = y.empty_like();  // the driver casts it to the input's dtype
    visit_float(y.dtype(), [&](auto zero) {
      using T = decltype(zero);
      MXL_KERNEL(softmax_gradient, T)
      (problem<T>(), y.data<T>(), head.data<T>(), gradient.mutable_data<T>());
    });
    b.give(0, gradient);
  }
};

struct SoftmaxAlongAxis : Operator {
  enum Kind { plain, logarithm, negated } kind;
  int64_t axis = -1;
  std::optional<double> temperature;
  std::optional<DType> dtype;
  bool use_length = false;

  explicit SoftmaxAlongAxis(Kind which) : kind(which) {}
  // The same operator along the last axis.
  SoftmaxAlongAxis(std::optional<double> heat, std::optional<DType> type)
      : kind(plain), temperature(heat), dtype(type), use_length(true) {}

  void configure(Setup& s) override {
    s.attr("axis", axis, "The axis along which the results are normalised.");
    s.attr("temperature", temperature, "What the data is divided by first.");
    s.attr("dtype", dtype, "The dtype of the result; by default, that of the data.");
    s.attr("use_length", use_length, "Use only the first `length` elements; the rest give zero.");
    s.check(temperature != 0.0, "temperature must not be zero");
    s.check(!dtype || is_floating(*dtype), "dtype must be floating-point");
    s.check(kind == plain || !use_length, "only softmax takes lengths");
    s.input("data");
    if (kind == plain) s.index("length", use_length);
    s.traits.partial_shapes = true;
    s.traits.in_place = !use_length;
    s.traits.composite = use_length && axis != -1;
    s.traits.keeps = use_length ? Keeps::everything : Keeps::outputs;
  }

  void infer_dtypes(DTypes& d) const override { dtype ? d.output(*dtype) : d.same(0, 0); }

  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    if (!s.has_rank(0, 1)) return;
    const int along = s.in().axis(axis);
    if (use_length) s.input(1, s.in().without(along).or_scalar());
  }

  Job job(const Shape& shape, const Array* lengths) const {
    return {shape.around(shape.axis(axis)), kind == logarithm,
            (kind == negated ? -1 : 1) / temperature.value_or(1),
            lengths ? lengths->converted(DType::int64) : Array()};
  }

  // The kernel takes lengths only for the last axis.
  void compute(const Inputs& in, Arrays& out) const override {
    if (!traits.composite) return Operator::compute(in, out);
    const Shape& shape = in[0].shape();
    const auto [outer, length, inner] = shape.around(shape.axis(axis));
    const Array rows = transpose(reshape(in[0], {outer, length, inner}), {0, 2, 1});
    const Array result = invoke(make_op<SoftmaxAlongAxis>(name, temperature, dtype),
                                {rows, reshape(in[1], {outer, inner})});
    out[0] = reshape(transpose(result, {0, 2, 1}), shape);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array &x = in[0], &y = out[0];
    const Job work = job(x.shape(), use_length ? &in[1] : nullptr);
    if (x.dtype() == y.dtype()) return work.forward(x, y);
    const Array wide = Array::empty(x.shape(), DType::float64);
    work.forward(x.converted(DType::float64), wide);
    y.assign(wide);
  }

  void gradient(Backward& b) const override {
    job(b.in().shape(), use_length ? &b.in(1) : nullptr).backward(b);
  }
};

struct SoftmaxActivation : Operator {
  enum Over { instance, channel } over = instance;

  void configure(Setup& s) override {
    s.input("data");
    s.choice("mode", over, "instance channel", "Normalise along the last axis, or along axis 1.");
    s.traits.partial_shapes = s.traits.in_place = true;
    s.traits.keeps = Keeps::outputs;
  }

  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    s.has_rank(0, over == channel ? 2 : 1);
  }

  Job job(const Shape& shape) const {
    return {shape.around(over == channel ? 1 : shape.rank() - 1)};
  }

  void run(const Inputs& in, const Arrays& out) const override {
    job(in[0].shape()).forward(in[0], out[0]);
  }
  void gradient(Backward& b) const override { job(b.in().shape()).backward(b); }
};

const bool registered[] = {
    define<SoftmaxAlongAxis>("softmax", "exp(x), divided by its sum along an axis.",
                             SoftmaxAlongAxis::plain),
    define<SoftmaxAlongAxis>("log_softmax", "The logarithm of softmax, without its underflow.",
                             SoftmaxAlongAxis::logarithm),
    define<SoftmaxAlongAxis>("softmin", "The softmax of -x.", SoftmaxAlongAxis::negated),
    define<SoftmaxActivation>("SoftmaxActivation",
                              "The softmax of each row, or of the channels at each place."),
};

}  // namespace

void write_softmax(const Array& x, AroundAxis extents, bool is_log, const Array& y) {
  Job{extents, is_log}.forward(x, y);
}

}  // namespace mxl
