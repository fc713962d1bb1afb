// Elementary functions on Lanes. The float32 forms of exp, expm1, log and tanh are within 4 units
// in the last place; float64 goes through the C library.
#pragma once

#include <initializer_list>
#include <limits>

#include "kernels/simd.h"

namespace mxl {
inline namespace MXL_ISA {

using Floats = Lanes<float>;
using Doubles = Lanes<double>;

template <class T>
MXL_INLINE Lanes<T> abs(Lanes<T> x) {
  if constexpr (std::is_integral_v<T>) return select(x < 0, -x, x);
  return Lanes<T>::from_bits(x.bits() & ~Lanes<T>(-0.0).bits());
}

template <class T>
MXL_INLINE Lanes<T> copy_sign(Lanes<T> magnitude, Lanes<T> sign) {
  return Lanes<T>::from_bits(abs(magnitude).bits() | (sign.bits() & Lanes<T>(-0.0).bits()));
}

template <class T>
MXL_INLINE Lanes<T> sqrt(Lanes<T> x) {
  T elements[kLanes<T>];
  store(elements, x);
#pragma omp simd
  for (int i = 0; i < kLanes<T>; ++i) elements[i] = std::sqrt(elements[i]);
  return load(elements);
}

template <class T>
MXL_INLINE Lanes<T> floor(Lanes<T> x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    // Adding this leaves no bits for a fraction; larger numbers are whole already.
    constexpr T kWhole = 1 / std::numeric_limits<T>::epsilon();
    const Lanes<T> nearest = copy_sign(abs(x) + kWhole - kWhole, x);
    return select(abs(x) < kWhole, nearest - (nearest > x), x);
  }
}

// e^x = 2^exponent * (1 + fraction)
struct ExpParts {
  Floats::Bits exponent;
  Floats fraction;
};

MXL_INLINE ExpParts exp_parts(Floats x) {
  const Floats shifter = 0x1.8p23f;  // rounds to a whole number, left in the low bits
  const Floats shifted = x * M_LOG2E + shifter, n = shifted - shifter;
  constexpr float kLn2High = 0x1.62ep-1f;  // short enough for an exact product
  const Floats r = x - n * kLn2High - n * (M_LN2 - kLn2High);
  Floats series = 1.0 / 5040;
  MXL_UNROLL for (double factorial : {720, 120, 24, 6, 2}) series = series * r + 1 / factorial;
  return {shifted.bits() - shifter.bits(), series * (r * r) + r};
}

MXL_INLINE Floats power_of_two(Floats::Bits exponent) {
  return Floats::from_bits((exponent + 127) << 23);
}

MXL_INLINE Floats exp(Floats x) {
  const auto [exponent, fraction] = exp_parts(at_most(at_least(x, -105), 89));
  // Two factors reach the subnormals and infinity, which one could not.
  const Floats::Bits half = exponent >> 1;
  const Floats first = power_of_two(half);
  return (fraction * first + first) * power_of_two(exponent - half);
}

MXL_INLINE Floats expm1(Floats x) {
  const auto [exponent, fraction] = exp_parts(at_most(at_least(x, -20), 89));
  const Floats half_scale = power_of_two(exponent - 1);
  return select(abs(x) < 0x1p-24f, x, (fraction * half_scale + (half_scale - 0.5)) * 2);
}

MXL_INLINE Floats tanh(Floats x) {
  const auto [exponent, fraction] = exp_parts(at_most(abs(x), 10) * 2);
  const Floats scale = power_of_two(exponent), grown = fraction * scale + (scale - 1);
  return copy_sign(grown / (grown + 2), x);
}

MXL_INLINE Floats log(Floats x) {
  using Limits = std::numeric_limits<float>;
  const auto subnormal = x < Limits::min();
  const Floats normal = select(subnormal, x * 0x1p23f, x);
  // normal = m * 2^exponent with m between sqrt(1/2) and sqrt(2); log m = 2 artanh(s)
  const Floats::Bits exponent = (normal.bits() - Floats(M_SQRT1_2).bits()) >> 23;
  const Floats m = Floats::from_bits(normal.bits() - (exponent << 23));
  const Floats s = (m - 1) / (m + 1), square = s * s;
  Floats series = 2.0 / 9;
  MXL_UNROLL for (double odd : {7, 5, 3}) series = series * square + 2 / odd;
  const Floats whole = __builtin_convertvector(exponent - (subnormal.bits & 23), Floats::Native);
  const Floats result = whole * M_LN2 + (series * square * s + 2 * s);
  const Floats special = select(x == 0, -Limits::infinity(), select(x < 0, Limits::quiet_NaN(), x));
  return select((x > 0) & (x < Limits::infinity()), result, special);
}

MXL_INLINE Doubles exp(Doubles x) {
  return each_lane([](double v) { return std::exp(v); }, x);
}
MXL_INLINE Doubles expm1(Doubles x) {
  return each_lane([](double v) { return std::expm1(v); }, x);
}
MXL_INLINE Doubles tanh(Doubles x) {
  return each_lane([](double v) { return std::tanh(v); }, x);
}
MXL_INLINE Doubles log(Doubles x) {
  return each_lane([](double v) { return std::log(v); }, x);
}

template <class T>
MXL_INLINE Lanes<T> sigmoid(Lanes<T> x) {
  return 1 / (1 + exp(-x));
}

}  // namespace MXL_ISA
}  // namespace mxl
