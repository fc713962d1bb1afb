#include "ops/matmul.h"
#include "ops/nn/fusion.h"

namespace mxl {
namespace {

struct FullyConnected : Operator, Fusable {
  int64_t num_hidden = 0;
  bool no_bias = false, flatten = true;
  Fusion steps;

  void configure(Setup& s) override {
    s.required("num_hidden", num_hidden, "The number of outputs for each sample.");
    s.attr("no_bias", no_bias, "Leave out the bias.");
    s.attr("flatten", flatten, "Treat all axes but the first as features, not just the last.");
    s.check(num_hidden > 0, "num_hidden must be positive, not ", num_hidden);
    s.input("data");
    s.input("weight");
    fusion().declare(s);
    s.traits.partial_shapes = true;
  }

  Fusion fusion() const override {
    Fusion all = steps;
    all.bias = !no_bias;
    return all;
  }

  Op fused(const Fusion& all) const override {
    FullyConnected copy = *this;
    copy.steps = all;
    copy.no_bias = !all.bias;
    return make_op<FullyConnected>(name, copy);
  }

  // The data as a matrix: its samples and its features.
  Shape matrix_shape(const Shape& data) const {
    const int split = flatten ? 1 : data.rank() - 1;
    return {data.elements(0, split), data.elements(split, data.rank())};
  }

  void infer_shapes(Shapes& s) const override {
    if (!no_bias && s.in(2) != Shape{num_hidden, 1}) s.input(2, {num_hidden});
    if (!s.has_rank(0, 1)) return;
    const Shape& data = s.in(0);
    s.input(1, {num_hidden, matrix_shape(data)[1]});
    s.output(flatten ? Shape{data[0], num_hidden} : data.with(data.rank() - 1, num_hidden));
    if (s.in_graph && (flatten || data.rank() > 1)) s.input(0, data.with(0, s.out()[0]));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Shape data = matrix_shape(in[0].shape());
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      Gemm<T> problem{data[0],
                      num_hidden,
                      data[1],
                      matrix(in[0].data<T>(), data[1]),
                      matrix(in[1].data<T>(), data[1], true),
                      out[0].mutable_data<T>(),
                      num_hidden};
      problem.epilogue = fusion().epilogue<T>(in);
      gemm_with_weights(problem, in[1]);
    });
  }

  void gradient(Backward& b) const override {
    const Shape data = matrix_shape(b.in(0).shape());
    const Array head = reshape(fusion().backward(b, b.out().rank() - 1), {data[0], num_hidden});
    if (b.wants(0)) b.give(0, reshape(matmul(head, b.in(1)), b.in(0).shape()));
    if (b.wants(1)) b.give(1, matmul(head, reshape(b.in(0), data), true));
  }
};

const bool registered = define<FullyConnected>(
    "FullyConnected", "A linear layer: data times the transposed weight, plus the bias.");

}  // namespace
}  // namespace mxl
