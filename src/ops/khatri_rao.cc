#include "ops/reshape.h"

namespace mxl {
namespace {

struct KhatriRao : Operator {
  void configure(Setup& s) override {
    s.variadic();
    s.traits.computes = Computes::any;
    s.traits.composite = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 2, 2);
    int64_t rows = 1;
    for (int i = 0; i < s.num_inputs(); ++i) {
      s.input(i, {kUnknown, s.in()[1]});
      rows = extent_product(rows, s.in(i)[0]);
    }
    s.output({rows, s.in()[1]});
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const int64_t columns = in[0].shape(1);
    Array product = in[0];
    int64_t rows = product.shape(0);
    for (int i = 1; i < in.size(); rows *= in[i++].shape(0)) {
      product = reshape(product, {rows, 1, columns}) * in[i];
    }
    out[0] = reshape(product, {rows, columns});
  }
};

const bool registered =
    define<KhatriRao>("khatri_rao", "The Kronecker product of matrices, column by column.");

}  // namespace
}  // namespace mxl
