// The Cholesky factorisation, and division by triangular matrices.
#include "ops/linalg/linalg.h"

namespace mxl {
namespace {

struct Solve : Operator {
  TriangularForm form;
  explicit Solve(TriangularForm given = {}) : form(given) {}

  void configure(Setup& s) override {
    form.configure(s);
    s.traits.keeps = Keeps::everything;
  }

  void infer_shapes(Shapes& s) const override { form.infer_shapes(s); }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t n = in[0].shape().back();
    const int64_t columns = in[1].shape(in[1].rank() - 1 - form.rightside), size = n * columns;
    const Array right = scaled(in[1].detached(), form.alpha);
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* results = out[0].mutable_data<T>();
      for_matrices(in[0], n * size / 4.0, [&](int64_t begin, int64_t end) {
        const Scratch<T> turned(form.rightside ? size : 1);
        for (int64_t i = begin; i < end; ++i) {
          Triangular<T> a{matrix(in[0].data<T>() + i * n * n, n), form.lower};
          if (form.transpose != form.rightside) a = a.transposed();
          const T* b = right.data<T>() + i * size;
          T* x = results + i * size;
          if (form.rightside) {  // x a = b is a' x' = b'
            copy_transposed(b, columns, n, turned.data());
            MXL_KERNEL(solve_triangular, T)(a, n, turned.data(), columns, columns);
            copy_transposed(turned.data(), n, columns, x);
          } else {
            std::copy_n(b, size, x);
            MXL_KERNEL(solve_triangular, T)(a, n, x, columns, columns);
          }
        }
      });
    });
  }

  void gradient(Backward& b) const override {
    const Array back = solve(b.in(0), b.head(), {!form.transpose, form.rightside, form.lower});
    if (b.wants(1)) b.give(1, scaled(back, form.alpha));
    if (!b.wants(0)) return;
    const bool back_first = form.transpose == form.rightside;
    const Array product = matmul(back_first ? back : b.out(), back_first ? b.out() : back,
                                 form.rightside, !form.rightside);
    b.give(0, -triangle(product, form.lower));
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
    define<Solve>("_linalg_trsm linalg_trsm",
                  "Solves A X = alpha B or X A = alpha B, where A is triangular."),
    define<Cholesky>("_linalg_potrf linalg_potrf",
                     "The triangular L for which a symmetric positive definite A is L times its "
                     "transpose."),
    define<CholeskyInverse>("_linalg_potri linalg_potri",
                            "The inverse of the matrix whose Cholesky factor, from potrf, is A."),
};

}  // namespace

Array solve(const Array& a, const Array& b, const TriangularForm& form) {
  return invoke(make_op<Solve>("_linalg_trsm", form), {a, b});
}

}  // namespace mxl
