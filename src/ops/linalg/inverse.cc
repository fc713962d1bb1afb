// What follows from the LU factorisation: inverses and determinants.
#include <cmath>

#include "ops/linalg/linalg.h"

namespace mxl {
namespace {

// The factors of one matrix after another.
template <class T>
class Lu {
 public:
  explicit Lu(int64_t n) : n_(n), factors_(n * n + 1), pivots_(n + 1) {}

  // With `nudges`, a singular matrix is replaced by a regular one within rounding error of it.
  void factor(const T* a, bool nudges) {
    std::copy_n(a, n_ * n_, factors_.data());
    MXL_KERNEL(factor_lu, T)(factors_.data(), n_, pivots_.data());
    if (!nudges || !is_singular()) return;
    T largest = std::numeric_limits<T>::epsilon();
    for (int64_t i = 0; i < n_ * n_; ++i) largest = std::max(largest, std::abs(a[i]));
    for (int64_t i = 0; i < n_; ++i) {
      if (pivot(i) == 0) pivot(i) = largest * std::numeric_limits<T>::epsilon();
    }
  }

  bool is_singular() const {
    for (int64_t i = 0; i < n_; ++i) {
      if (pivot(i) == 0) return true;
    }
    return false;
  }

  // The determinant is the result times two to the `exponent`, so nothing overflows on the way.
  double determinant(int& exponent) const {
    double product = 1;
    exponent = 0;
    const auto in_range = [&](double x) {
      if ((std::abs(x) > 1e-100 && std::abs(x) < 1e100) || !std::isfinite(x)) return x;
      int shift;
      x = std::frexp(x, &shift);
      exponent += shift;
      return x;
    };
    for (int64_t i = 0; i < n_; ++i) {
      product = in_range(product * in_range(pivots_[i] == i ? pivot(i) : -pivot(i)));
    }
    return product;
  }

  void invert(T* x) const {
    std::fill_n(x, n_ * n_, 0);
    for (int64_t row = 0; row < n_; ++row) {  // the identity, with its rows swapped as a's were
      int64_t origin = row;
      for (int64_t i = row; i >= 0; --i) {
        origin = origin == i ? pivots_[i] : origin == pivots_[i] ? i : origin;
      }
      x[row * n_ + origin] = 1;
    }
    const Matrix<T> both = matrix<T>(factors_.data(), n_);
    MXL_KERNEL(solve_triangular, T)({both, true, true}, n_, x, n_, n_);
    MXL_KERNEL(solve_triangular, T)({both, false}, n_, x, n_, n_);
  }

 private:
  T& pivot(int64_t i) const { return factors_[i * n_ + i]; }

  int64_t n_;
  Scratch<T> factors_;
  Scratch<int64_t> pivots_;
};

// Calls use(i, lu) with the factors of each matrix.
template <class T, class Use>
void for_each_lu(const Array& a, bool nudges, Use use) {
  const int64_t n = a.shape().back();
  for_matrices(a, n * n * (n + 32) / 6.0, [&](int64_t begin, int64_t end) {
    Lu<T> lu(n);
    for (int64_t i = begin; i < end; ++i) {
      lu.factor(a.data<T>() + i * n * n, nudges);
      use(i, lu);
    }
  });
}

struct Inverse : Operator {
  bool nudges;
  explicit Inverse(bool nudges_singular = false) : nudges(nudges_singular) {}

  void configure(Setup& s) override {
    s.input("A");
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
      for_each_lu<T>(in[0], nudges, [&](int64_t i, const Lu<T>& lu) {
        require(!lu.is_singular(), "matrix ", i, " of A is singular");
        lu.invert(results + i * n * n);
      });
    });
  }

  void gradient(Backward& b) const override {
    b.give(0, -matmul(matmul(b.out(), b.head(), true), b.out(), false, true));
  }
};

// The gradient of log |det a|, times a weight for each matrix.
Array weighted_inverse(const Array& a, const Array& weights) {
  const Array inverse = invoke(make_op<Inverse>("_linalg_inverse", true), {a});
  return transposed(inverse) *
         reshape(weights, a.shape().with(a.rank() - 2, 1).with(a.rank() - 1, 1));
}

struct Determinant : Operator {
  bool nudges;
  explicit Determinant(bool nudges_singular = false) : nudges(nudges_singular) {}

  void configure(Setup& s) override {
    s.input("A");
    s.output("output0");
  }

  void infer_shapes(Shapes& s) const override {
    square_size(s);
    s.output(batch_shape(s.in()).or_scalar());
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* results = out[0].mutable_data<T>();
      for_each_lu<T>(in[0], nudges, [&](int64_t i, const Lu<T>& lu) {
        int exponent;
        const double fraction = lu.determinant(exponent);
        results[i] = exponent == 0 ? fraction : std::ldexp(fraction, exponent);
      });
    });
  }

  // The cofactors, as the determinant times the inverse. A singular matrix has them too, and the
  // same nudge in both factors cancels out.
  void gradient(Backward& b) const override {
    const Array nudged = invoke(make_op<Determinant>("_linalg_det", true), {b.in()});
    b.give(0, weighted_inverse(b.in(), b.head() * nudged));
  }
};

struct LogDeterminant : Operator {
  void configure(Setup& s) override {
    s.input("A");
    s.outputs(2);
    s.traits.keeps = Keeps::everything;
  }

  void infer_shapes(Shapes& s) const override {
    square_size(s);
    for (int i : {0, 1}) s.output(i, batch_shape(s.in()).or_scalar());
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T *signs = out[0].mutable_data<T>(), *logarithms = out[1].mutable_data<T>();
      for_each_lu<T>(in[0], false, [&](int64_t i, const Lu<T>& lu) {
        int exponent;
        const double fraction = lu.determinant(exponent);
        signs[i] = fraction > 0 ? 1 : fraction < 0 ? -1 : fraction;
        logarithms[i] = std::log(std::abs(fraction)) + exponent * M_LN2;
      });
    });
  }

  // A singular matrix, whose logarithm is minus infinity, gets no gradient.
  void gradient(Backward& b) const override {
    b.give(0, weighted_inverse(b.in(), b.head(1) * (b.out(0).detached() != 0)));
  }
};

const bool registered[] = {
    define<Inverse>("_linalg_inverse linalg_inverse", "The inverse of each square matrix."),
    define<Determinant>("_linalg_det linalg_det", "The determinant of each square matrix."),
    define<LogDeterminant>(
        "_linalg_slogdet linalg_slogdet",
        "The sign of each determinant, and the logarithm of its absolute value."),
};

}  // namespace
}  // namespace mxl
