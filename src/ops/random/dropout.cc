// Dropout. The mask is a function of a random stream, so the hidden output holds just the stream.
#include <cstring>

#include "ops/ops.h"
#include "ops/random/generator.h"

namespace mxl {
namespace {

// Applies the mask that the stream in its second input gives. It is its own gradient.
struct ApplyMask : Operator {
  const double p;
  const Ints axes;
  ApplyMask(double rate, const Ints& shared) : p(rate), axes(shared) {}

  void configure(Setup& s) override {
    s.input("data");
    s.index("mask");
  }

  void infer_shapes(Shapes& s) const override { s.same(0, 0); }

  void run(const Inputs& in, const Arrays& out) const override {
    const RandomStream stream{in[1].data<uint64_t>()[0], in[1].data<uint64_t>()[1]};
    if (axes.empty()) return drop_elements(in[0], p, stream, out[0]);
    Shape shape = in[0].shape();
    for (int64_t axis : axes) shape[shape.axis(axis)] = 1;
    const Array mask = Array::full(shape, in[0].dtype(), 1);
    drop_elements(mask, p, stream, mask);
    out[0].assign(in[0] * mask);
  }

  void gradient(Backward& b) const override { b.give(0, invoke(*this, {b.head(), b.in(1)})); }
};

struct Dropout : Operator {
  enum class When { training, always };
  double p = 0.5;
  When when = When::training;
  Ints axes;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("p", p, "The probability that an element is dropped.");
    s.choice("mode", when, "training always", "When elements are dropped.");
    s.attr("axes", axes, "The axes along which all elements share one fate.");
    s.hints("cudnn_off");
    s.check(p >= 0 && p <= 1, "p must be from 0 to 1, not ", p);
    s.output("output");
    s.output("mask", false);
    s.traits.keeps = Keeps::outputs;
    s.traits.partial_shapes = s.traits.impure = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    s.output(1, {2});
    if (!s.has_rank(0)) return;
    for (int64_t axis : axes) s.in().axis(axis);
  }

  void infer_dtypes(DTypes& d) const override {
    d.same(0, 0);
    d.output(1, DType::int64);
  }

  bool drops(bool training) const { return p > 0 && (training || when == When::always); }

  Array masked(const Array& x, const Array& stream) const {
    return invoke(make_op<ApplyMask>(name, p, axes), {x, stream});
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const bool is_active = drops(mode().training);
    const RandomStream stream = is_active ? next_stream() : RandomStream{};
    out[1].allocate(device(in));
    std::memcpy(out[1].mutable_data(), &stream, out[1].bytes());
    out[0] = is_active ? masked(in[0], out[1]) : in[0].detached();
  }

  void gradient(Backward& b) const override {
    b.give(0, drops(b.training) ? masked(b.head(), b.out(1)) : b.head());
  }
};

const bool registered = define<Dropout>(
    "Dropout",
    "In training, sets each element to 0 with probability p and divides the others by 1 - p.");

}  // namespace
}  // namespace mxl
