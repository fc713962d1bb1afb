// The operations on matrix rows that factorisations are made of. For kernels only.
#pragma once

#include "kernels/simd.h"

namespace mxl {
inline namespace MXL_ISA {

// Calls body(i, read, write) along a row; read(p) and write(p, x) move the elements at p.
// Short rows go one element at a time, since a partial load has to wait for a store before it.
template <class T, class Body>
MXL_INLINE void along_row(int64_t n, Body body) {
  if (n < 8) {
    for (int64_t i = 0; i < n; ++i)
      body(i, [](const T* p) { return *p; }, [](T* p, T x) { *p = x; });
    return;
  }
  for_each_vector<T>(n, [&](int64_t i, auto count) {
    body(
        i, [=](const T* p) { return load(p, count); },
        [=](T* p, Lanes<T> x) { store(p, x, count); });
  });
}

// y += factor x
template <class T>
MXL_INLINE void add_scaled(T* y, T factor, const T* x, int64_t n) {
  along_row<T>(n, [=](int64_t i, auto read, auto write) {
    write(y + i, read(y + i) + factor * read(x + i));
  });
}

template <class T>
MXL_INLINE void divide_row(T* x, T divisor, int64_t n) {
  along_row<T>(n, [=](int64_t i, auto read, auto write) { write(x + i, read(x + i) / divisor); });
}

template <class T>
MXL_INLINE void swap_rows(T* x, T* y, int64_t n) {
  along_row<T>(n, [=](int64_t i, auto read, auto write) {
    const auto held = read(x + i);
    write(x + i, read(y + i));
    write(y + i, held);
  });
}

template <class T>
MXL_INLINE T dot_rows(const T* x, const T* y, int64_t n) {
  if (n < 8) {
    T sum = 0;
    for (int64_t i = 0; i < n; ++i) sum += x[i] * y[i];
    return sum;
  }
  Lanes<T> sums = 0;
  for_each_vector<T>(
      n, [&](int64_t i, auto count) { sums += load(x + i, count) * load(y + i, count); });
  return sum_lanes(sums);
}

}  // namespace MXL_ISA
}  // namespace mxl
