// Operators that copy an array to another dtype or device.
#include "ops/reshape.h"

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

struct AmpCast : Cast {
  void infer_dtypes(DTypes& d) const override {
    if (d.in() != DType::unknown) d.output(is_floating(d.in()) ? dtype : d.in());
  }
};

struct AmpMulticast : Operator {
  bool narrows = false;

  void configure(Setup& s) override {
    s.outputs(std::max(1, s.variadic("num_outputs")));
    s.attr("cast_narrow", narrows, "Use the narrowest dtype instead.");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    for (int i = 0; i < s.num_inputs(); ++i) s.same(i, i);
  }

  void infer_dtypes(DTypes& d) const override {
    DType common = DType::unknown;
    for (int i = 0; i < d.num_inputs(); ++i) {
      if (d.in(i) == DType::unknown) return;
      if (!is_floating(d.in(i))) continue;
      if (common == DType::unknown || (item_size(d.in(i)) < item_size(common)) == narrows) {
        common = d.in(i);
      }
    }
    for (int i = 0; i < d.num_inputs(); ++i) d.output(i, is_floating(d.in(i)) ? common : d.in(i));
  }

  void compute(const Inputs& in, Arrays& out) const override {
    for (int i = 0; i < in.size(); ++i) out[i] = in[i].converted(out[i].dtype());
  }

  void gradient(Backward& b) const override {
    for (int i = 0; i < b.num_inputs(); ++i) {
      if (b.has_head(i)) b.give(i, b.head(i));
    }
  }
};

struct CastStorage : View {
  enum class Format { dense, row_sparse, csr } format = Format::dense;

  void configure(Setup& s) override {
    View::configure(s);
    s.choice("stype", format, "default row_sparse csr", "The storage type.", true);
    s.traits.partial_shapes = true;
    if (format != Format::dense) fail(MXL_UNSUPPORTED, "sparse arrays are not supported");
  }
};

const bool registered[] = {
    define<AmpCast>("amp_cast",
                    "Converts floating-point data to a dtype; integers stay as they are."),
    define<AmpMulticast>("amp_multicast",
                         "Converts the floating-point inputs to the widest dtype among them."),
    define<CastStorage>("cast_storage", "A copy of the input; only dense storage exists."),
    define<Cast>("Cast cast", "Converts the elements to another dtype; fractions are truncated."),
    define<CopyTo>("_copyto", "A copy of the input on some device."),
};

}  // namespace

Array cast(const Array& x, DType dtype) {
  return x.dtype() == dtype ? x : invoke(make_op<Cast>("Cast", dtype), {x});
}

}  // namespace mxl
