// Factorisations and triangular solves of one row-major matrix, in place.
#pragma once

#include "kernels/gemm.h"

namespace mxl {

// One triangle of a square matrix. The other is never read, nor is a unit diagonal.
template <class T>
struct Triangular {
  Matrix<T> matrix;
  bool is_lower;
  bool has_unit_diagonal = false;

  Triangular transposed() const { return {matrix.transposed(), !is_lower, has_unit_diagonal}; }
  Triangular from(int64_t i) const { return {matrix.from(i, i), is_lower, has_unit_diagonal}; }
};

// Replaces b, which is n by `columns`, with the x for which a x = b.
template <Isa, class T>
void solve_triangular(Triangular<T> a, int64_t n, T* b, int64_t columns, int64_t b_stride);

// Replaces b with a b.
template <Isa, class T>
void multiply_triangular(Triangular<T> a, int64_t n, T* b, int64_t columns, int64_t b_stride);

// Replaces the upper triangle of a symmetric matrix with the u for which a = u' u, and spoils the
// rest. False if the matrix is not positive definite.
template <Isa, class T>
bool cholesky(T* a, int64_t n, int64_t stride);

// Leaves l below the diagonal, whose own diagonal is 1, and u in the rest. Step i swapped the rows
// i and pivots[i]. A singular matrix gets a zero on the diagonal.
template <Isa, class T>
void factor_lu(T* a, int64_t n, int64_t* pivots);

// a = l q for an m by n matrix with m <= n, where q has orthonormal rows. Spoils a.
template <Isa, class T>
void factor_lq(T* a, int64_t m, int64_t n, T* q, T* l);

// The eigenvalues of a symmetric matrix in ascending order, and the eigenvectors as rows, each
// with its largest entry positive. All are NaN if a is not finite. Spoils a.
template <Isa, class T>
void symmetric_eigen(T* a, int64_t n, T* vectors, T* values);

}  // namespace mxl
