// The factorisations that give an orthonormal basis.
#include "ops/linalg/linalg.h"

namespace mxl {
namespace {

struct Factorisation : Operator {
  void configure(Setup& s) override {
    s.input("A");
    s.outputs(2);
    s.traits.keeps = Keeps::outputs;
  }
};

struct Lq : Factorisation {
  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 2);
    const Shape& a = s.in();
    const int64_t rows = a[a.rank() - 2];
    require(rows <= a.back(), "A must have no more rows than columns, but has the shape ", a);
    s.output(0, a);
    s.output(1, a.with(a.rank() - 1, rows));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t m = out[1].shape().back(), n = in[0].shape().back();
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T *q = out[0].mutable_data<T>(), *l = out[1].mutable_data<T>();
      for_matrices(in[0], m * m * (n + 64.0), [&](int64_t begin, int64_t end) {
        const Scratch<T> a(m * n);
        for (int64_t i = begin; i < end; ++i) {
          std::copy_n(in[0].data<T>() + i * m * n, m * n, a.data());
          MXL_KERNEL(factor_lq, T)(a.data(), m, n, q + i * m * n, l + i * m * m);
        }
      });
    });
  }

  void gradient(Backward& b) const override {
    const Array &q = b.out(0), &l = b.out(1);
    const Array middle = matmul(l, b.head(1), true) - matmul(b.head(0), q, false, true);
    b.give(0, solve(l, b.head(0) + matmul(mirror_lower(middle), q), {true}));
  }
};

struct Eigen : Factorisation {
  void infer_shapes(Shapes& s) const override {
    square_size(s);
    s.output(0, s.in());
    s.output(1, s.in().without(s.in().rank() - 1));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t n = in[0].shape().back();
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T *vectors = out[0].mutable_data<T>(), *values = out[1].mutable_data<T>();
      for_matrices(in[0], 4 * n * n * (n + 64.0), [&](int64_t begin, int64_t end) {
        const Scratch<T> symmetric(n * n);
        for (int64_t i = begin; i < end; ++i) {
          const T* a = in[0].data<T>() + i * n * n;
          copy_transposed(a, n, n, symmetric.data());
          for (int64_t row = 1; row < n; ++row) std::copy_n(a + row * n, row, &symmetric[row * n]);
          MXL_KERNEL(symmetric_eigen, T)(symmetric.data(), n, vectors + i * n * n, values + i * n);
        }
      });
    });
  }

  // The gradient is symmetric, as A is taken to be. Turning the eigenvectors of equal eigenvalues
  // among themselves does not change A, so that part of their gradient is dropped.
  void gradient(Backward& b) const override {
    const Array &vectors = b.out(0), &values = b.out(1);
    Array middle = diagonal_matrix(b.head(1));
    if (b.has_head(0)) {
      const int rank = values.rank();
      const Array gaps = reshape(values, values.shape().with_inserted(rank, 1)) -
                         reshape(values, values.shape().with_inserted(rank - 1, 1));
      const Array ties = gaps.detached() == 0;
      const Array turns =
          matmul(b.head(0), vectors, false, true) * ((1 - ties) / (2 * gaps + ties));
      middle = middle + turns + transposed(turns);
    }
    b.give(0, matmul(matmul(vectors, middle, true), vectors));
  }
};

const bool registered[] = {
    define<Lq>("_linalg_gelqf linalg_gelqf",
               "Q with orthonormal rows, and the lower triangular L for which A = L Q."),
    define<Eigen>("_linalg_syevd linalg_syevd",
                  "The eigenvectors, as rows, and the ascending eigenvalues of a symmetric matrix "
                  "given by its lower triangle."),
};

}  // namespace
}  // namespace mxl
