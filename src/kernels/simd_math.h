// Elementary functions on Lanes. The float32 forms are within 4 units in the last place; float64
// goes through the C library. The polynomials are minimax fits.
#pragma once

#include <initializer_list>
#include <limits>

#include "kernels/simd.h"
#include "platform/half.h"

namespace mxl {
inline namespace MXL_ISA {

using Floats = Lanes<float>;
using Doubles = Lanes<double>;

template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

MXL_INLINE Floats to_floats(Floats::Bits whole) {
  return __builtin_convertvector(whole, Floats::Native);
}

// Whether any lane of a comparison's result is true.
template <class Mask>
MXL_INLINE bool any_lane(Mask mask) {
  const auto either = [](Floats a, Floats b) { return Floats::from_bits(a.bits() | b.bits()); };
  return bit_cast<int32_t>(fold_lanes(Floats((Floats::Native)mask.bits), either)) != 0;
}

// The coefficients begin with that of the highest power.
template <class T, int N>
MXL_INLINE Lanes<T> polynomial(Lanes<T> x, const double (&coefficients)[N]) {
  Lanes<T> sum = coefficients[0];
  MXL_UNROLL for (int i = 1; i < N; ++i) sum = sum * x + coefficients[i];
  return sum;
}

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

template <class T>
MXL_INLINE Lanes<T> trunc(Lanes<T> x) {
  if constexpr (std::is_integral_v<T>) return x;
  return copy_sign(floor(abs(x)), x);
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

// log(x) = exponent * log(2) + rest
struct LogParts {
  Floats exponent, rest;
};

MXL_INLINE LogParts log_parts(Floats x) {
  const auto subnormal = x < std::numeric_limits<float>::min();
  const Floats normal = select(subnormal, x * 0x1p23f, x);
  // normal = m * 2^exponent with m between sqrt(1/2) and sqrt(2); log m = 2 artanh(s)
  const Floats::Bits exponent = (normal.bits() - Floats(M_SQRT1_2).bits()) >> 23;
  const Floats m = Floats::from_bits(normal.bits() - (exponent << 23));
  const Floats s = (m - 1) / (m + 1), square = s * s;
  const Floats rest = polynomial(square, {2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3}) * square * s + 2 * s;
  const Floats special = select(x == 0, -kInfinity<float>, select(x < 0, NAN, x));
  return {to_floats(exponent - (subnormal.bits & 23)),
          select((x > 0) & (x < kInfinity<float>), rest, special)};
}

MXL_INLINE Floats log(Floats x) {
  const auto [exponent, rest] = log_parts(x);
  return exponent * M_LN2 + rest;
}

// These two are exact for the powers of their bases.
MXL_INLINE Floats log2(Floats x) {
  const auto [exponent, rest] = log_parts(x);
  return exponent + rest * M_LOG2E;
}

MXL_INLINE Floats log10(Floats x) {
  const auto [exponent, rest] = log_parts(x);
  constexpr float kHigh = 0x1.344p-2f;  // of log10(2), short enough for an exact product
  return exponent * kHigh + (exponent * (M_LN2 * M_LOG10E - kHigh) + rest * M_LOG10E);
}

MXL_INLINE Floats log1p(Floats x) {
  const Floats sum = 1 + x, lost = x - (sum - 1);
  return log(sum) + select(abs(lost) > 0, lost / sum, 0);
}

MXL_INLINE Floats cbrt(Floats x) {
  const Floats size = abs(x), guess = exp(log(size) * (1.0 / 3));
  const Floats root = guess + (size / (guess * guess) - guess) * (1.0 / 3);
  return select((size > 0) & (size < kInfinity<float>), copy_sign(root, x), x);
}

MXL_INLINE Floats erf(Floats x) {
  // The polynomial is -log(erfc(size)) / size.
  const Floats size = at_most(abs(x), 4);
  const Floats rate =
      polynomial(size, {3.0506207e-05, -0.000315136085, 0.00109096042, 0.000392405003,
                        -0.0194280039, 0.102841792, 0.636614, 1.12837924});
  const auto [exponent, fraction] = exp_parts(-size * rate);
  const Floats scale = power_of_two(exponent);
  return copy_sign(fraction * scale + (scale - 1), x);
}

MXL_INLINE Floats atan(Floats x) {
  const auto is_steep = abs(x) > 1;
  const Floats slope = select(is_steep, 1 / abs(x), abs(x)), square = slope * slope;
  const Floats series =
      polynomial(square, {0.00292064605, -0.0163677439, 0.0432115632, -0.0755218928, 0.10665993,
                          -0.142110524, 0.199937725, -0.333331527});
  const Floats angle = series * square * slope + slope;
  return copy_sign(select(is_steep, M_PI_2 - angle, angle), x);
}

#define MXL_FROM_C_LIBRARY(name)                                \
  MXL_INLINE Doubles name(Doubles x) {                          \
    return each_lane([](double v) { return std::name(v); }, x); \
  }
MXL_FROM_C_LIBRARY(exp)
MXL_FROM_C_LIBRARY(expm1)
MXL_FROM_C_LIBRARY(tanh)
MXL_FROM_C_LIBRARY(log)
MXL_FROM_C_LIBRARY(log2)
MXL_FROM_C_LIBRARY(log10)
MXL_FROM_C_LIBRARY(log1p)
MXL_FROM_C_LIBRARY(cbrt)
MXL_FROM_C_LIBRARY(erf)
MXL_FROM_C_LIBRARY(atan)
#undef MXL_FROM_C_LIBRARY

template <class T>
struct SinCos {
  Lanes<T> sine, cosine;
};

template <class T>
MXL_INLINE SinCos<T> sin_cos(Lanes<T> x) {
  const auto from_c_library = [x] {
    SinCos<T> result{};
    _Pragma("GCC unroll 1") for (int i = 0; i < kLanes<T>; ++i) {
      const T angle = x.v[i];
      result.sine.v[i] = std::sin(angle);
      result.cosine.v[i] = std::cos(angle);
    }
    return result;
  };
  if constexpr (std::is_same_v<T, double>) {
    return from_c_library();
  } else {
    const Floats shifter = 0x1.8p23f, shifted = x * M_2_PI + shifter, turns = shifted - shifter;
    // The pieces of pi / 2 are short enough for exact products, unless x is large.
    const Floats r = x - turns * 0x1.92p0f - turns * 0x1.fb4p-12f - turns * 0x1.444p-24f -
                     turns * 0x1.68c234p-39f;
    const Floats square = r * r;
    const Floats odd =
        polynomial(square, {1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6}) * square * r + r;
    const Floats even = polynomial(square, {1.0 / 40320, -1.0 / 720, 1.0 / 24, -1.0 / 2, 1});
    const auto in_quadrant = [&](Floats::Bits quadrant) {
      return Floats::from_bits(((quadrant & 1) == 0 ? odd.bits() : even.bits()) ^ (quadrant & 2)
                                                                                      << 30);
    };
    const SinCos<T> near{in_quadrant(shifted.bits()), in_quadrant(shifted.bits() + 1)};
    const auto is_large = abs(x) > 8192;
    if (__builtin_expect(!any_lane(is_large), 1)) return near;
    const SinCos<T> far = from_c_library();
    return {select(is_large, far.sine, near.sine), select(is_large, far.cosine, near.cosine)};
  }
}

template <class T>
MXL_INLINE Lanes<T> sigmoid(Lanes<T> x) {
  return 1 / (1 + exp(-x));
}

template <class T>
MXL_INLINE Lanes<T> erfinv(Lanes<T> x) {
  const Lanes<T> size = abs(x), depth = log1p(x * x / ((1 - size) * (1 + size)));
  Lanes<T> y = sqrt(depth) *
               polynomial(0.5 - 8 / (depth + 8),
                          {0.971269249, 1.33010694, 0.160529506, -0.418139588, 0.00200075793,
                           0.144851255, -0.0378492036, -0.018502915, 0.118366282, 0.940802863});
  if constexpr (std::is_same_v<T, double>) {
    // One step of Halley's method triples the digits.
    const auto miss = [](double at, double goal) {
      return goal < 0.5 ? std::erf(at) - goal : 1 - goal - std::erfc(at);
    };
    const Doubles step = each_lane(miss, y, size) * exp(y * y) / M_2_SQRTPI;
    y = select(size < 1, y - step / (1 + y * step), y);
  }
  return select(size < 1e-9, x / M_2_SQRTPI, copy_sign(y, x));
}

}  // namespace MXL_ISA
}  // namespace mxl
