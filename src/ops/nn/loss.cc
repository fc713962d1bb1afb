// Loss layers. Most give a prediction, and start backward with the gradient of a loss that they
// never compute.
#include <cmath>

#include "ops/elementwise.h"
#include "ops/nn/softmax.h"

namespace mxl {
namespace {

// A layer whose label matters only to its gradient.
struct LabelledLoss : Operator {
  void configure(Setup& s) override {
    s.input("data");
    s.index("label");
    s.traits.ignores_head = s.traits.partial_shapes = true;
  }

  // What inference gives a label of unknown shape.
  virtual Shape label_shape(const Shape& data) const = 0;
  virtual bool can_learn_from(const Shape& data, const Shape& label) const {
    return label.elements() == label_shape(data).elements();
  }

  void check_label(bool is_valid, const Shape& data, const Shape& label) const {
    if (is_valid) return;
    fail(MXL_VALUE_ERROR, "for data of shape ", data, ", label must have the shape ",
         label_shape(data), ", not ", label);
  }

  void infer_dtypes(DTypes& d) const override {
    d.same(0, 0);
    if (d.in(1) == DType::unknown) d.input(1, d.in(0));
  }

  // Deployed graphs keep their label, with any shape that has the right batch size.
  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    if (!s.has_rank(0, 1)) return;
    const Shape &data = s.in(0), &label = s.in(1), usual = label_shape(data);
    if (!label.is_known()) {
      if (!label.has_rank() || label.rank() == usual.rank()) s.input(1, usual);
    } else if (data.is_known()) {
      check_label(can_learn_from(data, label) || label.or_scalar()[0] == data[0], data, label);
    }
  }

  // Checks the label fully.
  Array label_for_gradient(const Backward& b) const {
    const Shape &data = b.in(0).shape(), &label = b.in(1).shape();
    check_label(can_learn_from(data, label), data, label);
    return b.in(1).converted(b.in(0).dtype());
  }
};

// Labels that are fractions are truncated.
bool names_a_class(double label, int64_t classes) { return label > -1 && label < classes; }

enum class Normalization { null, batch, valid };

struct SoftmaxOutput : LabelledLoss {
  double grad_scale = 1, ignore_label = -1, smooth_alpha = 0;
  bool multi_output = false, use_ignore = false, preserve_shape = false, out_grad = false;
  Normalization normalization = Normalization::null;

  void configure(Setup& s) override {
    LabelledLoss::configure(s);
    s.attr("grad_scale", grad_scale, "What the gradient is multiplied by.");
    s.attr("ignore_label", ignore_label, "The label that marks a position as not valid.");
    s.attr("multi_output", multi_output, "The classes are on axis 1, with a label for each place.");
    s.attr("use_ignore", use_ignore, "Give no gradient where the label is ignore_label.");
    s.attr("preserve_shape", preserve_shape, "The classes are on the last axis.");
    s.choice("normalization", normalization, "null batch valid",
             "Divide the gradient by nothing, by the batch size, or by the count of valid labels.");
    s.attr("out_grad", out_grad, "Multiply the gradient by the one that reaches the output.");
    s.attr("smooth_alpha", smooth_alpha, "The share of each target that the other classes get.");
    s.check(smooth_alpha >= 0 && smooth_alpha <= 1, "smooth_alpha must be from 0 to 1, not ",
            smooth_alpha);
    s.traits.keeps = Keeps::everything;
  }

  AroundAxis extents(const Shape& data) const {
    if (multi_output) return data.around(1);
    return preserve_shape ? data.around(data.rank() - 1) : around_samples(data);
  }

  Shape label_shape(const Shape& data) const override {
    if (multi_output) return {data[0], data.elements(2, data.rank())};
    return data.rank() == 1 && !preserve_shape ? data : data.without(data.rank() - 1).or_scalar();
  }

  bool can_learn_from(const Shape& data, const Shape& label) const override {
    const AroundAxis e = extents(data);
    return label == data || label.elements() == e.outer * e.inner;
  }

  void infer_shapes(Shapes& s) const override {
    if (multi_output) s.has_rank(0, 2);
    LabelledLoss::infer_shapes(s);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    write_softmax(in[0], extents(in[0].shape()), false, out[0]);
  }

  template <class T>
  double divisor(const T* labels, AroundAxis e) const {
    const int64_t count = e.outer * e.inner;
    switch (normalization) {
      case Normalization::null: return e.inner;
      case Normalization::batch: return count;
      default:
        return std::max<int64_t>(1, count - std::count(labels, labels + count, T(ignore_label)));
    }
  }

  // Each probability less its target, which is 1 for the labelled class and 0 for the others.
  template <class T>
  void subtract_targets(const T* probabilities, const T* labels, AroundAxis e, T* result) const {
    const T scale = grad_scale / divisor(labels, e), ignored = use_ignore ? ignore_label : NAN;
    const T own = 1 - smooth_alpha, other = smooth_alpha / std::max<int64_t>(1, e.length - 1);
    const int64_t size = e.length * e.inner;
    parallel_for(e.outer, 2.0 * size, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const T* p = probabilities + i * size;
        T* out = result + i * size;
#pragma omp simd
        for (int64_t j = 0; j < size; ++j) out[j] = (p[j] - other) * scale;
        for (int64_t place = 0; place < e.inner; ++place) {
          const T label = labels[i * e.inner + place];
          if (label == ignored) {
            for (int64_t j = place; j < size; j += e.inner) out[j] = 0;
          } else if (names_a_class(label, e.length)) {
            const int64_t j = static_cast<int64_t>(label) * e.inner + place;
            out[j] = (p[j] - own) * scale;
          }
        }
      }
    });
  }

  void gradient(Backward& b) const override {
    const Array &y = b.out(), label = label_for_gradient(b);
    if (label.shape() == y.shape()) {
      b.give(0, (y - label) * grad_scale);
    } else if (y.size() > 0) {
      visit_float(y.dtype(), [&](auto zero) {
        using T = decltype(zero);
        subtract_targets(y.data<T>(), label.data<T>(), extents(y.shape()),
                         b.allocate(0).mutable_data<T>());
      });
    }
    if (out_grad && y.size() > 0) b.give(0, b.inputs[0].gradient * b.head());
  }
};

struct RegressionOutput : LabelledLoss {
  enum Kind { linear, logistic, absolute } kind;
  double grad_scale = 1;
  explicit RegressionOutput(Kind which) : kind(which) {}

  void configure(Setup& s) override {
    LabelledLoss::configure(s);
    s.attr("grad_scale", grad_scale, "What the gradient is multiplied by.");
    s.traits.keeps = kind == logistic ? Keeps::everything : Keeps::inputs;
  }

  Shape label_shape(const Shape& data) const override {
    return data.rank() == 2 && data[1] == 1 ? Shape{data[0]} : data;
  }
  bool can_learn_from(const Shape& data, const Shape& label) const override {
    return label.elements() == data.elements() && label.or_scalar()[0] == data[0];
  }

  void compute(const Inputs& in, Arrays& out) const override {
    out[0] = kind == logistic ? formula::apply<formula::Sigmoid>(in[0]) : in[0].detached();
  }

  void gradient(Backward& b) const override {
    const Array& y = kind == logistic ? b.out() : b.in();
    const Array error = y - label_for_gradient(b).view(y.shape());
    const double scale = grad_scale / around_samples(y.shape()).length;
    b.give(0, kind == absolute ? (error > 0) * (2 * scale) - scale : error * scale);
  }
};

struct SvmOutput : LabelledLoss {
  double margin = 1, coefficient = 1;
  bool use_linear = false;

  void configure(Setup& s) override {
    LabelledLoss::configure(s);
    s.attr("margin", margin, "How far each score should be on its own side of zero.");
    s.attr("regularization_coefficient", coefficient, "What the gradient is multiplied by.");
    s.attr("use_linear", use_linear, "Use the hinge loss, not its square.");
  }

  Shape label_shape(const Shape& data) const override {
    return data.without(data.rank() - 1).or_scalar();
  }

  void compute(const Inputs& in, Arrays& out) const override { out[0] = in[0].detached(); }

  template <class T>
  void hinge(const T* scores, T label, int64_t classes, T* gradient) const {
    const T gap = margin, factor = use_linear ? coefficient : 2 * coefficient;
    const bool is_linear = use_linear;
    const auto slope = [=](T wrongness) {
      const T excess = gap + wrongness;
      return excess <= 0 ? 0 : factor * (is_linear ? 1 : excess);
    };
#pragma omp simd
    for (int64_t j = 0; j < classes; ++j) gradient[j] = slope(scores[j]);
    if (names_a_class(label, classes)) gradient[int64_t(label)] = -slope(-scores[int64_t(label)]);
  }

  void gradient(Backward& b) const override {
    const Array &x = b.in(), labels = label_for_gradient(b);
    const int64_t classes = x.shape().back();
    visit_float(x.dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* result = b.allocate(0).mutable_data<T>();
      parallel_for(labels.size(), 3.0 * classes, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          hinge(x.data<T>() + i * classes, labels.data<T>()[i], classes, result + i * classes);
        }
      });
    });
  }
};

struct MakeLoss : Operator {
  const bool has_attributes;
  double grad_scale = 1, valid_thresh = 0;
  Normalization normalization = Normalization::null;
  explicit MakeLoss(bool with_attributes) : has_attributes(with_attributes) {}

  void configure(Setup& s) override {
    s.input("data");
    s.output(has_attributes ? "output" : "loss");
    if (has_attributes) {
      s.attr("grad_scale", grad_scale, "The gradient of each element.");
      s.attr("valid_thresh", valid_thresh, "Elements above this are valid.");
      s.choice("normalization", normalization, "null batch valid",
               "Divide the gradient by 1, by the number of rows, or by that of valid elements.");
    } else {
      s.traits.computes = Computes::any;
    }
    s.traits.ignores_head = s.traits.partial_shapes = true;
    s.traits.keeps = normalization == Normalization::valid ? Keeps::inputs : Keeps::nothing;
  }

  void compute(const Inputs& in, Arrays& out) const override { out[0] = in[0].detached(); }

  int64_t divisor(const Array& x) const {
    if (normalization == Normalization::null) return 1;
    if (normalization == Normalization::batch) return x.shape().elements(0, x.rank() - 1);
    return visit_float(x.dtype(), [&](auto zero) -> int64_t {
      using T = decltype(zero);
      const T* values = x.data<T>();
      return std::count_if(values, values + x.size(), [&](T v) { return v > T(valid_thresh); });
    });
  }

  void gradient(Backward& b) const override {
    const Array& x = b.in();
    const double value = grad_scale / std::max<int64_t>(1, divisor(x));
    b.give(0, Array::full(x.shape(), x.dtype(), value, b.device));
  }
};

struct SoftmaxCrossEntropy : Operator {
  void configure(Setup& s) override {
    s.input("data");
    s.index("label");
    s.traits.partial_shapes = true;
  }

  void infer_dtypes(DTypes& d) const override {
    d.same(0, 0);
    if (d.in(1) == DType::unknown) d.input(1, d.in(0));
  }

  void infer_shapes(Shapes& s) const override {
    s.output({1});
    if (s.has_rank(0, 2, 2)) s.input(1, {s.in(0)[0]});
  }

  // Calls visit(element) for the labelled class of each row.
  template <class Visit>
  static void for_each_labelled(const Array& scores, const Array& label, Visit visit) {
    const Array labels = label.converted(DType::float64);
    const int64_t classes = scores.shape(1);
    visit_float(scores.dtype(), [&](auto zero) {
      auto* row = scores.mutable_data<decltype(zero)>();
      for (int64_t i = 0; i < labels.size(); ++i, row += classes) {
        const double value = labels.data<double>()[i];
        if (!names_a_class(value, classes)) {
          fail(MXL_INDEX_ERROR, "label ", value, " is not one of the ", classes, " classes");
        }
        visit(row[static_cast<int64_t>(value)]);
      }
    });
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array logs = in[0].empty_like();
    write_softmax(in[0], logs.shape().around(1), true, logs);
    double total = 0;
    for_each_labelled(logs, in[1], [&](double value) { total -= value; });
    out[0].fill(total);
  }

  void gradient(Backward& b) const override {
    const Array& errors = b.allocate(0);
    write_softmax(b.in(), errors.shape().around(1), false, errors);
    for_each_labelled(errors, b.in(1), [](auto& value) { value -= 1; });
    b.give(0, errors * b.head());
  }
};

struct SparsenessPenalty : Operator {
  double target = 0.1, penalty = 0.001, momentum = 0.9;

  void configure(Setup& s) override {
    s.input("data");
    s.state("moving_avg");
    s.attr("sparseness_target", target, "The mean activation that each unit should have.");
    s.attr("penalty", penalty, "The weight of the penalty.");
    s.attr("momentum", momentum, "The weight of the old value in the moving average.");
    s.traits.partial_shapes = s.traits.impure = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    if (s.has_rank(0, 2)) s.input(1, {around_samples(s.in(0)).length});
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Array &x = in[0], &average = in[1];
    out[0] = x.detached();
    if (!mode().training || x.size() == 0) return;
    const Array mean = call("mean", {x}, {{"axis", 0}}).view(average.shape());
    average.assign(average * momentum + mean * (1 - momentum));
  }

  void gradient(Backward& b) const override {
    const Array average = b.in(1).view(b.in(0).shape().with(0, 1));
    b.give(0, b.head() + (penalty * (1 - target) / (1 - average) - penalty * target / average));
  }
};

const bool registered[] = {
    define<SoftmaxOutput>("SoftmaxOutput Softmax",
                          "The softmax of each sample, with the gradient of its cross-entropy. The "
                          "label holds classes or, if it is shaped like the data, probabilities."),
    define<RegressionOutput>("LinearRegressionOutput",
                             "The data, with the gradient of half its mean squared error.",
                             RegressionOutput::linear),
    define<RegressionOutput>("LogisticRegressionOutput",
                             "The sigmoid of the data, with the gradient of its cross-entropy.",
                             RegressionOutput::logistic),
    define<RegressionOutput>("MAERegressionOutput",
                             "The data, with the gradient of its mean absolute error.",
                             RegressionOutput::absolute),
    define<SvmOutput>("SVMOutput", "The data, with the gradient of a one-against-all hinge loss."),
    define<MakeLoss>("MakeLoss", "Marks the data as a loss: its gradient is a constant.", true),
    define<MakeLoss>("make_loss", "Marks the data as a loss: its gradient is all ones.", false),
    define<SoftmaxCrossEntropy>("softmax_cross_entropy",
                                "The sum, over the rows, of -log_softmax at the labelled class."),
    define<SparsenessPenalty>("IdentityAttachKLSparseReg",
                              "Passes on sigmoid activations. Their gradient gains that of the KL "
                              "divergence between each unit's moving average and a target."),
};

}  // namespace
}  // namespace mxl
