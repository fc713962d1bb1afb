// Operators that copy an array to another dtype or device.
#include "ops/ops.h"

namespace mxl {
namespace {

struct Cast : Operator {
  DType dtype;
  explicit Cast(DType to = DType::float32) : dtype(to) {}

  void configure(Setup& s) override {
    s.input("data");
    s.required("dtype", dtype, "The dtype of the result.");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = s.traits.in_place = true;
  }

  void infer_dtypes(DTypes& d) const override { d.output(dtype); }
  void run(const Inputs& in, const Arrays& out) const override { out[0].assign(in[0]); }
  void gradient(Backward& b) const override { b.give(0, b.head()); }
};

struct CopyTo : Operator {
  std::optional<DType> dtype;
  Device target;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("ctx", target, "The device of the result.");
    s.attr("dtype", dtype, "The dtype of the result; by default, that of the input.");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = s.traits.in_place = true;
  }

  void infer_dtypes(DTypes& d) const override { dtype ? d.output(*dtype) : d.all_same(); }
  Device device(const Inputs&) const override { return target; }
  void run(const Inputs& in, const Arrays& out) const override { out[0].assign(in[0]); }
  void gradient(Backward& b) const override { b.give(0, b.head()); }
};

const bool registered[] = {
    define<Cast>("Cast cast", "Converts the elements to another dtype; fractions are truncated."),
    define<CopyTo>("_copyto", "A copy of the input on some device."),
};

}  // namespace

Array cast(const Array& x, DType dtype) {
  return x.dtype() == dtype ? x : invoke(make_op<Cast>("Cast", dtype), {x});
}

}  // namespace mxl
