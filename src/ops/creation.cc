// Operators that make arrays from nothing but attributes, or another array's type.
#include "ops/creation.h"

namespace mxl {
namespace {

struct Full : Source {
  const bool takes_value;
  Scalar value;
  Full(bool any_value, Scalar fixed) : takes_value(any_value), value(fixed) {}

  void configure(Setup& s) override {
    shape_attr(s);
    device_attr(s);
    dtype_attr(s);
    if (takes_value) s.required("value", value, "The value of every element.");
    s.traits.computes = Computes::any;
    s.traits.in_place = true;
  }

  void run(const Inputs&, const Arrays& out) const override { out[0].fill(value); }
};

struct FullLike : Operator {
  const Scalar value;
  std::optional<DType> dtype;
  explicit FullLike(Scalar fixed) : value(fixed) {}

  void configure(Setup& s) override {
    s.input("data");
    s.attr("dtype", dtype, "The dtype of the result; by default, that of the input.");
    s.traits.computes = Computes::any;
    s.traits.partial_shapes = s.traits.in_place = s.traits.zero_gradient = true;
  }

  void infer_dtypes(DTypes& d) const override { dtype ? d.output(*dtype) : d.all_same(); }
  void run(const Inputs&, const Arrays& out) const override { out[0].fill(value); }
};

const bool registered[] = {
    define<Full>("_zeros", "An array of zeros.", false, 0),
    define<Full>("_ones", "An array of ones.", false, 1),
    define<Full>("_full", "An array with one value throughout.", true, 0),
    define<FullLike>("zeros_like", "Zeros in the shape of the input.", 0),
    define<FullLike>("ones_like", "Ones in the shape of the input.", 1),
};

}  // namespace
}  // namespace mxl
