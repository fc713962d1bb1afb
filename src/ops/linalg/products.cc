// The products of full matrices, made of matmul().
#include "ops/linalg/linalg.h"

namespace mxl {
namespace {

struct GeneralProduct : Composition {
  bool has_addend;
  bool transpose_a = false, transpose_b = false;
  double alpha = 1, beta = 1;
  int64_t axis = -2;
  explicit GeneralProduct(bool with_addend) : has_addend(with_addend) {}

  void configure(Setup& s) override {
    s.input("A");
    s.input("B");
    if (has_addend) s.input("C");
    s.attr("transpose_a", transpose_a, "Use the transpose of A.");
    s.attr("transpose_b", transpose_b, "Use the transpose of B.");
    s.attr("alpha", alpha, "Multiplies the product.");
    if (has_addend) s.attr("beta", beta, "Multiplies C.");
    s.attr("axis", axis, "The axis of the rows. That of the columns is always the last.");
    s.traits.composite = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 2);
    const Shape &a = s.in(0), &b = s.in(1);
    const int rows = a.axis(axis), columns = a.rank() - 1;
    require(rows != columns, "the rows cannot be on the last axis, which holds the columns");
    require(b.rank() == a.rank() &&
                a.without(columns).without(rows) == b.without(columns).without(rows),
            "the batch axes differ, in ", a, " and ", b);
    require(a[transpose_a ? rows : columns] == b[transpose_b ? columns : rows],
            "the inner sizes differ, in ", a, " and ", b);
    s.output(a.with(rows, a[transpose_a ? columns : rows])
                 .with(columns, b[transpose_b ? rows : columns]));
    if (has_addend) s.input(2, s.out());
  }

  Array exchanged(const Array& x) const { return swap_with_rows(x, x.shape().axis(axis)); }

  Array compose(const Arrays& in) const override {
    const Array product = scaled(
        exchanged(matmul(exchanged(in[0]), exchanged(in[1]), transpose_a, transpose_b)), alpha);
    return has_addend ? product + scaled(in[2], beta) : product;
  }
};

struct SymmetricProduct : Operator {
  bool transpose = false;
  double alpha = 1;

  void configure(Setup& s) override {
    s.input("A");
    s.attr("transpose", transpose, "Multiply the transpose by A, not A by its transpose.");
    s.attr("alpha", alpha, "Multiplies the result.");
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 2);
    const int last = s.in().rank() - 1;
    s.output(s.in().with(last - transpose, s.in()[last - !transpose]));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array a = in[0].detached();
    out[0].assign(scaled(matmul(a, a, transpose, !transpose), alpha));
  }

  // One product, where the composition's gradient would take two.
  void gradient(Backward& b) const override {
    const Array both = scaled(b.head() + transposed(b.head()), alpha);
    b.give(0, transpose ? matmul(b.in(), both) : matmul(both, b.in()));
  }
};

const bool registered[] = {
    define<GeneralProduct>("_linalg_gemm linalg_gemm",
                           "alpha A B + beta C, for batches of matrices.", true),
    define<GeneralProduct>("_linalg_gemm2 linalg_gemm2", "alpha A B, for batches of matrices.",
                           false),
    define<SymmetricProduct>("_linalg_syrk linalg_syrk",
                             "alpha times the product of A and its transpose."),
};

}  // namespace
}  // namespace mxl
