// The Cholesky factorisation, and products with and division by triangular matrices.
#include "ops/linalg/linalg.h"

namespace mxl {
namespace {

// A product with a triangular matrix, or with its inverse.
struct TriangularProduct : Operator {
  bool solves;
  TriangularForm form;
  explicit TriangularProduct(bool inverts, TriangularForm given = {})
      : solves(inverts), form(given) {}

  static Array apply(bool solves, const Array& a, const Array& b, const TriangularForm& form) {
    const char* name = solves ? "_linalg_trsm" : "_linalg_trmm";
    return invoke(make_op<TriangularProduct>(name, solves, form), {a, b});
  }

  void configure(Setup& s) override {
    s.input("A");
    s.input("B");
    s.attr("transpose", form.transpose, "Use the transpose of A.");
    s.attr("rightside", form.rightside, "A stands on the right of B, not on its left.");
    s.attr("lower", form.lower, "Read the lower triangle of A, not the upper.");
    s.attr("alpha", form.alpha, "Multiplies the result.");
    s.traits.keeps = solves ? Keeps::everything : Keeps::inputs;
  }

  void infer_shapes(Shapes& s) const override {
    square_size(s);
    s.input(1, s.in().with(s.in().rank() - 1 - form.rightside, kUnknown));
    s.output(s.in(1));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t n = in[0].shape().back();
    const int64_t columns = in[1].shape(in[1].rank() - 1 - form.rightside), size = n * columns;
    const Array right = scaled(in[1].detached(), form.alpha);
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* results = out[0].mutable_data<T>();
      const auto kernel =
          solves ? MXL_KERNEL(solve_triangular, T) : MXL_KERNEL(multiply_triangular, T);
      for_matrices(in[0], n * size / 4.0, [&](int64_t begin, int64_t end) {
        const Scratch<T> turned(form.rightside ? size : 1);
        for (int64_t i = begin; i < end; ++i) {
          Triangular<T> a{matrix(in[0].data<T>() + i * n * n, n), form.lower};
          if (form.transpose != form.rightside) a = a.transposed();
          const T* b = right.data<T>() + i * size;
          T* x = results + i * size;
          if (form.rightside) {  // b a is the transpose of a' b'
            copy_transposed(b, columns, n, turned.data());
            kernel(a, n, turned.data(), columns, columns);
            copy_transposed(turned.data(), n, columns, x);
          } else {
            copy_bytes(x, b, size * sizeof(T));
            kernel(a, n, x, columns, columns);
          }
        }
      });
    });
  }

  void gradient(Backward& b) const override {
    const TriangularForm reverse{!form.transpose, form.rightside, form.lower};
    const Array back = solves || b.wants(1) ? apply(solves, b.in(0), b.head(), reverse) : Array();
    if (b.wants(1)) b.give(1, scaled(back, form.alpha));
    if (!b.wants(0)) return;
    // The outer product of the gradient of what A gives, and what A is multiplied by.
    const Array &given = solves ? back : b.head(), &taken = solves ? b.out() : b.in(1);
    const bool in_order = form.transpose == form.rightside;
    const Array outer =
        matmul(in_order ? given : taken, in_order ? taken : given, form.rightside, !form.rightside);
    b.give(0, scaled(triangle(outer, form.lower), solves ? -1 : form.alpha));
  }
};

struct Cholesky : Operator {
  bool lower = true;

  void configure(Setup& s) override {
    s.input("A");
    s.attr("lower", lower, "Read and give the lower triangle, not the upper.");
    s.traits.keeps = Keeps::outputs;
  }

  void infer_shapes(Shapes& s) const override {
    square_size(s);
    s.all_same();
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t n = in[0].shape().back();
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* results = out[0].mutable_data<T>();
      for_matrices(in[0], n * n * (n + 16) / 8.0, [&](int64_t begin, int64_t end) {
        const Scratch<T> turned(lower ? n * n : 1);
        for (int64_t i = begin; i < end; ++i) {
          const T* a = in[0].data<T>() + i * n * n;
          T *factor = results + i * n * n, *upper = lower ? turned.data() : factor;
          lower ? copy_transposed(a, n, n, upper) : void(std::copy_n(a, n * n, upper));
          require(MXL_KERNEL(cholesky, T)(upper, n, n), "matrix ", i,
                  " of A is not positive definite");
          for (int64_t row = 1; row < n; ++row) std::fill_n(upper + row * n, row, 0);
          if (lower) copy_transposed(upper, n, n, factor);
        }
      });
    });
  }

  // The gradient is symmetric, as A is taken to be.
  void gradient(Backward& b) const override {
    const Array& factor = b.out();
    const Array middle = mirror_lower(matmul(factor, b.head(), lower, !lower));
    const Array left = solve(factor, middle, {lower, false, lower});
    b.give(0, solve(factor, left, {!lower, true, lower, 0.5}));
  }
};

struct CholeskyInverse : Composition {
  bool lower = true;

  void configure(Setup& s) override {
    s.input("A");
    s.attr("lower", lower, "The factor is in the lower triangle, not the upper.");
    s.traits.composite = true;
  }

  void infer_shapes(Shapes& s) const override {
    square_size(s);
    s.all_same();
  }

  Array compose(const Arrays& in) const override {
    const Array identity = broadcast_to(lower_pattern(in[0], 1, 0), in[0].shape());
    const Array inverse = solve(in[0], identity, {!lower, false, lower});
    return call("_linalg_syrk", {inverse}, {{"transpose", true}});
  }
};

const bool registered[] = {
    define<TriangularProduct>("_linalg_trmm linalg_trmm",
                              "alpha A B or alpha B A, where A is triangular.", false),
    define<TriangularProduct>("_linalg_trsm linalg_trsm",
                              "Solves A X = alpha B or X A = alpha B, where A is triangular.",
                              true),
    define<Cholesky>("_linalg_potrf linalg_potrf",
                     "The triangular L for which a symmetric positive definite A is L times its "
                     "transpose."),
    define<CholeskyInverse>("_linalg_potri linalg_potri",
                            "The inverse of the matrix whose Cholesky factor, from potrf, is A."),
};

}  // namespace

Array solve(const Array& a, const Array& b, const TriangularForm& form) {
  return TriangularProduct::apply(true, a, b, form);
}

}  // namespace mxl
