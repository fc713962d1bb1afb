// Normalisations that take their statistics from each sample. Gradients find the statistics again,
// which costs little while a line is in the cache, so nothing has to be saved.
#pragma once

#include "kernels/reduce.h"

namespace mxl {

// (x - mean) / deviation * gamma + beta, where deviation = sqrt(variance + eps) along an axis.
template <class T>
struct Standardization {
  AroundAxis extents;
  // 0 if gamma and beta run along the axis. Otherwise the axis is the last, and the rows take this
  // many of them in turn.
  int64_t period;
  T eps;
  const T *x, *gamma, *beta;
};

// The output, and two values for each line, which may be null.
template <class Pointer>
struct Standardized {
  Pointer y, mean, deviation;
};

template <Isa, class T>
void standardize(const Standardization<T>& problem, Standardized<T*> out);
template <Isa, class T>
void standardize_gradient(const Standardization<T>& problem, Standardized<const T*> heads, T* dx,
                          T* dgamma, T* dbeta);

// x / sqrt(sum(x * x) + eps) along an axis.
template <Isa, class T>
void unit_length(AroundAxis extents, T eps, const T* x, T* y);
template <Isa, class T>
void unit_length_gradient(AroundAxis extents, T eps, const T* x, const T* head, T* dx);

// x * (offset + weight * sum(x * x)) ^ -power, summing up to `reach` steps each way along an axis.
template <class T>
struct LocalResponse {
  AroundAxis extents;
  int64_t reach;
  T offset, weight, power;
};

template <Isa, class T>
void local_response(const LocalResponse<T>& problem, const T* x, T* y);
template <Isa, class T>
void local_response_gradient(const LocalResponse<T>& problem, const T* x, const T* head, T* dx);

}  // namespace mxl
