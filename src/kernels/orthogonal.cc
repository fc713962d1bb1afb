// The factorisations made of reflections and rotations: LQ and the symmetric eigenproblem.
#include <algorithm>

#include "kernels/linalg.h"
#include "kernels/row_operations.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

template <class T>
constexpr T kNearUnderflow = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();

template <class T>
T length(const T* x, int64_t n) {
  const T squares = dot_rows(x, x, n);
  if (squares > kNearUnderflow<T> && std::isfinite(squares)) {
    return std::sqrt(squares);
  }
  T result = 0;
  for (int64_t i = 0; i < n; ++i) result = std::hypot(result, x[i]);
  return result;
}

// The reflection I - weight v v', which takes some vector to (image, 0, 0, ...).
template <class T>
struct Reflection {
  const T* v;
  int64_t n;
  T weight, image;

  // Multiplies rows by it from the right.
  void apply(T* rows, int64_t count, int64_t stride) const {
    if (weight == 0) return;
    parallel_for(count, n / 4.0, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        T* row = rows + i * stride;
        add_scaled(row, -weight * dot_rows(row, v, n), v, n);
      }
    });
  }
};

// The reflection for x, whose memory becomes its v. The signs are LAPACK's.
template <class T>
Reflection<T> reflect(T* x, int64_t n) {
  const T head = x[0];
  if (std::all_of(x + 1, x + n, [](T value) { return value == 0; })) return {x, n, 0, head};
  const T image = -std::copysign(length(x, n), head);
  if (std::abs(image) < kNearUnderflow<T>) {  // too few digits are left for it to be orthogonal
    divide_row(x, kNearUnderflow<T>, n);
    Reflection<T> enlarged = reflect(x, n);
    enlarged.image *= kNearUnderflow<T>;
    return enlarged;
  }
  x[0] = 1;
  divide_row(x + 1, head - image, n - 1);
  return {x, n, (image - head) / image, image};
}

// The first m rows of the product of reflections, last first. Each acts on the final columns.
template <class T>
void multiply_out(const Reflection<T>* reflections, int64_t count, T* q, int64_t m, int64_t n) {
  std::fill_n(q, m * n, 0);
  for (int64_t i = 0; i < m; ++i) q[i * n + i] = 1;
  // Rows do not depend on each other, so a few at a time go through all reflections in cache.
  constexpr int64_t kRows = 16;
  parallel_tasks(ceil_div(m, kRows), kRows * count * n / 8.0, [&](int64_t block) {
    const int64_t end = std::min(m, (block + 1) * kRows);
    for (int64_t i = count - 1; i >= 0; --i) {
      const int64_t first = n - reflections[i].n, row = std::max(first, block * kRows);
      if (row < end) reflections[i].apply(q + row * n + first, end - row, n);
    }
  });
}

// a = h a h for a symmetric a, as a - v w' - w v'.
template <class T>
void reflect_both_sides(const Reflection<T>& h, T* a, int64_t stride, T* w) {
  if (h.weight == 0) return;
  const T* v = h.v;
  const int64_t n = h.n;
  parallel_for(n, n / 8.0, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) w[i] = h.weight * dot_rows(a + i * stride, v, n);
  });
  add_scaled(w, -h.weight / 2 * dot_rows(w, v, n), v, n);
  parallel_for(n, n / 8.0, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      along_row<T>(
          n, [=, row = a + i * stride, vi = v[i], wi = w[i]](int64_t j, auto read, auto write) {
            write(row + j, read(row + j) - vi * read(w + j) - wi * read(v + j));
          });
    }
  });
}

// A symmetric tridiagonal matrix with entries of about 1 at most, and the basis that it is in.
template <class T>
struct Tridiagonal {
  double *diagonal, *beside;  // beside[i] joins i and i + 1
  T* basis;
  int64_t n;

  bool splits_after(int64_t i) const {
    const double scale = std::abs(diagonal[i]) + std::abs(diagonal[i + 1]);
    return std::abs(beside[i]) <= std::numeric_limits<T>::epsilon() / 2 * scale + 1e-75;
  }

  // One implicit QR step with Wilkinson's shift, on the rows from `first` to `last`.
  void sweep(int64_t first, int64_t last) const {
    const double half_gap = (diagonal[last - 1] - diagonal[last]) / 2;
    const double coupling = beside[last - 1] * beside[last - 1];
    const double root = std::copysign(std::sqrt(half_gap * half_gap + coupling), half_gap);
    double x = diagonal[first] - diagonal[last] + coupling / (half_gap + root);
    double bulge = beside[first];
    for (int64_t i = first; i < last; ++i) {
      const double radius = std::sqrt(x * x + bulge * bulge);
      const bool vanishes = radius < 1e-150;  // its square has lost digits
      const double c = vanishes ? 1 : x / radius, s = vanishes ? 0 : bulge / radius;
      if (i > first) beside[i - 1] = radius;
      const double mixed = s * (diagonal[i + 1] - diagonal[i]) + 2 * c * beside[i];
      diagonal[i] += s * mixed;
      diagonal[i + 1] -= s * mixed;
      x = beside[i] = c * mixed - beside[i];
      if (i + 1 < last) {
        bulge = s * beside[i + 1];
        beside[i + 1] *= c;
      }
      rotate(basis + i * n, basis + (i + 1) * n, c, s);
    }
  }

  void rotate(T* x, T* y, T c, T s) const {
    along_row<T>(n, [=](int64_t j, auto read, auto write) {
      const auto u = read(x + j), v = read(y + j);
      write(x + j, c * u + s * v);
      write(y + j, c * v - s * u);
    });
  }

  // It takes about two sweeps for each eigenvalue, so the limit is only a guard.
  bool diagonalise() const {
    int64_t sweeps_left = 30 * n;
    for (int64_t last = n - 1; last > 0;) {
      int64_t first = last;
      while (first > 0 && !splits_after(first - 1)) --first;
      if (first == last) {
        --last;
      } else {
        if (--sweeps_left < 0) return false;
        sweep(first, last);
      }
    }
    return true;
  }
};

}  // namespace

template <Isa, class T>
void factor_lq(T* a, int64_t m, int64_t n, T* q, T* l) {
  const Scratch<Reflection<T>> reflections(m);
  std::fill_n(l, m * m, 0);
  for (int64_t i = 0; i < m; ++i) {
    T* corner = a + i * n + i;
    reflections[i] = reflect(corner, n - i);
    reflections[i].apply(corner + n, m - i - 1, n);
    std::copy_n(a + i * n, i, l + i * m);
    l[i * m + i] = reflections[i].image;
  }
  multiply_out(reflections.data(), m, q, m, n);
}
MXL_BUILD_FLOAT_KERNELS(factor_lq);

template <Isa, class T>
void symmetric_eigen(T* a, int64_t n, T* vectors, T* values) {
  const auto give_up = [&] {
    std::fill_n(vectors, n * n, NAN);
    std::fill_n(values, n, NAN);
  };
  const auto is_smaller = [](T x, T y) { return std::abs(x) < std::abs(y); };
  if (!std::all_of(a, a + n * n, [](T x) { return std::isfinite(x); })) return give_up();
  // Dividing by a power of two is exact, and keeps every square in range.
  const T largest = *std::max_element(a, a + n * n, is_smaller);
  const T scale = largest == 0 ? 1 : std::ldexp(T(1), std::ilogb(largest));
  divide_row(a, scale, n * n);

  const Scratch<Reflection<T>> reflections(n);
  const Scratch<double> bands(2 * n);
  const Tridiagonal<T> reduced{bands.data(), bands.data() + n, vectors, n};
  for (int64_t i = 0; i < n; ++i) {
    T* corner = a + i * n + i;
    reduced.diagonal[i] = *corner;
    if (i == n - 1) break;
    reflections[i] = reflect(corner + 1, n - i - 1);
    reduced.beside[i] = reflections[i].image;
    reflect_both_sides(reflections[i], corner + n + 1, n, values);
  }
  multiply_out(reflections.data(), n - 1, vectors, n, n);
  if (!reduced.diagonalise()) return give_up();

  for (int64_t i = 0; i < n; ++i) {
    double* lowest = std::min_element(reduced.diagonal + i, reduced.diagonal + n);
    T* row = vectors + i * n;
    swap_rows(row, vectors + (lowest - reduced.diagonal) * n, n);
    values[i] = std::exchange(*lowest, reduced.diagonal[i]) * scale;
    if (*std::max_element(row, row + n, is_smaller) < 0) divide_row(row, T(-1), n);
  }
}
MXL_BUILD_FLOAT_KERNELS(symmetric_eigen);

}  // namespace mxl
