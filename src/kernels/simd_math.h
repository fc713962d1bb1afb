// Elementary functions on Lanes, within 4 units in the last place. The polynomials are Taylor
// series or minimax fits.
#pragma once

#include <initializer_list>
#include <limits>
#include <utility>

#include "kernels/simd.h"
#include "platform/half.h"

namespace mxl {
inline namespace MXL_ISA {

using Floats = Lanes<float>;
using Doubles = Lanes<double>;

template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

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

// The layout of a floating-point type.
template <class T>
struct FloatFormat {
  static constexpr bool kIsSingle = std::is_same_v<T, float>;
  static constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
  // Adding this rounds to a whole number, and leaves it in the low bits.
  static constexpr T kShifter = 1.5 / std::numeric_limits<T>::epsilon();
  // exp is infinite above the first of these, and 0 below the second.
  static constexpr T kExpMost = kIsSingle ? 89 : 710, kExpLeast = kIsSingle ? -105 : -746;
};

// e^x = 2^exponent * (1 + fraction)
template <class T>
struct ExpParts {
  typename Lanes<T>::Bits exponent;
  Lanes<T> fraction;
};

template <class T>
MXL_INLINE ExpParts<T> exp_parts(Lanes<T> x) {
  const Lanes<T> shifter = FloatFormat<T>::kShifter;
  const Lanes<T> shifted = x * M_LOG2E + shifter, n = shifted - shifter;
  // log(2) in two pieces, the first short enough for an exact product.
  const Lanes<T> r = x - n * 0x1.62ep-1 - n * 3.19461849453094172321e-5;
  Lanes<T> series = 1.0 / 5040;
  if constexpr (!FloatFormat<T>::kIsSingle) {
    series = polynomial(r, {1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800,
                            1.0 / 362880, 1.0 / 40320, 1.0 / 5040});
  }
  MXL_UNROLL for (double factorial : {720, 120, 24, 6, 2}) series = series * r + 1 / factorial;
  return {shifted.bits() - shifter.bits(), series * (r * r) + r};
}

MXL_INLINE Floats power_of_two(Floats::Bits exponent) {
  return Floats::from_bits((exponent + FloatFormat<float>::kBias)
                           << FloatFormat<float>::kFractionBits);
}
MXL_INLINE Doubles power_of_two(Doubles::Bits exponent) {
  return Doubles::from_bits((exponent + FloatFormat<double>::kBias)
                            << FloatFormat<double>::kFractionBits);
}

template <class T>
MXL_INLINE Lanes<T> exp(Lanes<T> x) {
  const auto [exponent, fraction] =
      exp_parts(at_most(at_least(x, FloatFormat<T>::kExpLeast), FloatFormat<T>::kExpMost));
  // Two factors reach the subnormals and infinity, which one could not.
  const auto half = exponent >> 1;
  const Lanes<T> first = power_of_two(half);
  return (fraction * first + first) * power_of_two(exponent - half);
}

template <class T>
MXL_INLINE Lanes<T> expm1(Lanes<T> x) {
  const auto [exponent, fraction] = exp_parts(at_most(at_least(x, -40), FloatFormat<T>::kExpMost));
  const Lanes<T> half_scale = power_of_two(exponent - 1);
  return select(abs(x) < 0x1p-54, x, (fraction * half_scale + (half_scale - 0.5)) * 2);
}

template <class T>
MXL_INLINE Lanes<T> tanh(Lanes<T> x) {
  const auto [exponent, fraction] = exp_parts(at_most(abs(x), 20) * 2);
  const Lanes<T> scale = power_of_two(exponent), grown = fraction * scale + (scale - 1);
  return copy_sign(grown / (grown + 2), x);
}

// m between sqrt(1/2) and sqrt(2), and the exponent, such that x = m * 2^exponent if x > 0.
template <class T>
MXL_INLINE std::pair<Lanes<T>, Lanes<T>> split_exponent(Lanes<T> x) {
  using V = Lanes<T>;
  constexpr int kBits = FloatFormat<T>::kFractionBits;
  const auto subnormal = x < std::numeric_limits<T>::min();
  const V normal = select(subnormal, x * (int64_t{1} << kBits), x);
  const V shifter = FloatFormat<T>::kShifter;
  const auto exponent = (normal.bits() - V(M_SQRT1_2).bits()) >> kBits;
  return {V::from_bits(normal.bits() - (exponent << kBits)),
          V::from_bits(shifter.bits() + exponent - (subnormal.bits & kBits)) - shifter};
}

// log(x) = exponent * log(2) + rest
template <class T>
struct LogParts {
  Lanes<T> exponent, rest;
};

template <class T>
MXL_INLINE LogParts<T> log_parts(Lanes<T> x) {
  using V = Lanes<T>;
  const auto [m, exponent] = split_exponent(x);
  const V s = (m - 1) / (m + 1), square = s * s;  // log m = 2 artanh(s)
  V series = 2.0 / 9;
  if constexpr (!FloatFormat<T>::kIsSingle) {
    series = polynomial(square, {2.0 / 19, 2.0 / 17, 2.0 / 15, 2.0 / 13, 2.0 / 11, 2.0 / 9});
  }
  MXL_UNROLL for (double odd : {7, 5, 3}) series = series * square + 2 / odd;
  const V special = select(x == 0, -kInfinity<T>, select(x < 0, NAN, x));
  return {exponent, select((x > 0) & (x < kInfinity<T>), series * square * s + 2 * s, special)};
}

template <class T>
MXL_INLINE Lanes<T> log(Lanes<T> x) {
  const auto [exponent, rest] = log_parts(x);
  return exponent * M_LN2 + rest;
}

template <class T>
MXL_INLINE Lanes<T> log1p(Lanes<T> x) {
  const Lanes<T> sum = 1 + x, lost = x - (sum - 1);
  return log(sum) + select(abs(lost) > 0, lost / sum, 0);
}

// These two are exact for the powers of their bases.
template <class T>
MXL_INLINE Lanes<T> log2(Lanes<T> x) {
  const auto [exponent, rest] = log_parts(x);
  return exponent + rest * M_LOG2E;
}

MXL_INLINE Floats log10(Floats x) {
  const auto [exponent, rest] = log_parts(x);
  constexpr float kHigh = 0x1.344p-2f;  // of log10(2), short enough for an exact product
  return exponent * kHigh + (exponent * (M_LN2 * M_LOG10E - kHigh) + rest * M_LOG10E);
}

template <class T>
MXL_INLINE Lanes<T> cbrt(Lanes<T> x) {
  const Lanes<T> size = abs(x), guess = exp(log(size) * (1.0 / 3));
  const Lanes<T> root = guess + (size / (guess * guess) - guess) * (1.0 / 3);
  return select((size > 0) & (size < kInfinity<T>), copy_sign(root, x), x);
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
MXL_FROM_C_LIBRARY(log10)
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
    const Floats shifter = FloatFormat<float>::kShifter, shifted = x * M_2_PI + shifter,
                 turns = shifted - shifter;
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

// Applies a function of Doubles, for results that float32 arithmetic would not get right.
template <class Function, class... Operands>
MXL_INLINE Floats in_float64(Function function, Operands... operands) {
  const auto half_of = [](Floats x, int half) {
    Doubles wide{};
    MXL_UNROLL for (int i = 0; i < kLanes<double>; ++i) wide.v[i] = x.v[half * kLanes<double> + i];
    return wide;
  };
  const Doubles low = function(half_of(operands, 0)...), high = function(half_of(operands, 1)...);
  Floats result{};
  MXL_UNROLL for (int i = 0; i < kLanes<double>; ++i) {
    result.v[i] = low.v[i];
    result.v[kLanes<double> + i] = high.v[i];
  }
  return result;
}

template <class T>
MXL_INLINE auto is_odd(Lanes<T> x) {
  return x - floor(x * 0.5) * 2 == 1;
}

// (m * 2^exponent)^b, to about 10 digits, with float32's range.
MXL_INLINE Doubles rough_pow(Doubles m, Doubles exponent, Doubles b) {
  const Doubles s = (m - 1) / (m + 1), square = s * s, shifter = FloatFormat<double>::kShifter;
  const Doubles series =
      polynomial(square, {1.0 / 13, 1.0 / 11, 1.0 / 9, 1.0 / 7, 0.2, 1.0 / 3, 1});
  const Doubles power = at_most(at_least((series * (s * (2 * M_LOG2E)) + exponent) * b, -200), 200);
  const Doubles shifted = power + shifter, r = (power - (shifted - shifter)) * M_LN2;
  // Two short chains finish sooner than a long one.
  const Doubles even = polynomial(r * r, {1.0 / 40320, 1.0 / 720, 1.0 / 24, 0.5, 1});
  const Doubles odd = polynomial(r * r, {1.0 / 5040, 1.0 / 120, 1.0 / 6, 1});
  return (odd * r + even) * power_of_two(shifted.bits() - shifter.bits());
}

MXL_INLINE Floats pow(Floats a, Floats b) {
  const auto [m, exponent] = split_exponent(abs(a));
  const Floats special = select(a == 0, -kInfinity<float>, abs(a));
  const auto is_ordinary = (a != 0) & (abs(a) < kInfinity<float>);
  const Floats general = in_float64([](auto... x) { return rough_pow(x...); }, m,
                                    select(is_ordinary, exponent, special), b);
  const Floats size = select((b == 0) | (abs(a) == 1), 1, general);
  const auto is_complex = (a < 0) & (a > -kInfinity<float>)&(floor(b) != b);
  return select(is_complex, NAN, select(is_odd(b), copy_sign(size, a), size));
}
MXL_INLINE Doubles pow(Doubles a, Doubles b) {
  return each_lane([](double x, double y) { return std::pow(x, y); }, a, b);
}

MXL_INLINE Floats hypot(Floats a, Floats b) {
  return in_float64([](Doubles x, Doubles y) { return sqrt(x * x + y * y); }, a, b);
}
MXL_INLINE Doubles hypot(Doubles a, Doubles b) {
  const Doubles square = a * a + b * b;
  const Doubles scale =
      select(square < 1e-290, 0x1p600, select(square > 1e290, 0x1p-600, Doubles(1)));
  return sqrt((a * scale) * (a * scale) + (b * scale) * (b * scale)) / scale;
}

template <class T>
MXL_INLINE Lanes<T> fmod(Lanes<T> a, Lanes<T> b) {
  if constexpr (std::is_same_v<T, float>) {
    // For quotients of this size, float64 makes every step exact.
    if (!any_lane((abs(a) > abs(b) * 0x1p28f) | (abs(b) == kInfinity<T>))) {
      return in_float64([](Doubles x, Doubles y) { return x - trunc(x / y) * y; }, a, b);
    }
  }
  return each_lane([](T x, T y) { return std::fmod(x, y); }, a, b);
}

// log |gamma(x)| for finite x, to about 11 digits: Stirling's series, some steps further out.
MXL_INLINE Doubles rough_lgamma(Doubles x) {
  const Doubles start = select(x < 0, 1 - x, x), z = start + 7, r = 1 / z;
  Doubles steps = start;
  MXL_UNROLL for (int i = 1; i < 7; ++i) steps *= start + i;
  const Doubles series =
      polynomial(r * r, {1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12});
  const Doubles stirling = (z - 0.5) * log(z) - z + 0.5 * std::log(2 * M_PI) + series * r;
  // A negative x is reflected, with sin(pi x) / pi.
  const Doubles fraction = abs(x - floor(x + 0.5)), angle = fraction * M_PI;
  const Doubles sine =
      fraction * polynomial(angle * angle, {-1.0 / 1307674368000, 1.0 / 6227020800, -1.0 / 39916800,
                                            1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1});
  const Doubles result = stirling - log(select(x < 0, steps / sine, steps));
  return select(x < 0, -result, result);
}

MXL_INLINE Floats lgamma(Floats x) {
  const Floats general = in_float64([](Doubles v) { return rough_lgamma(v); }, x);
  return select((x == 1) | (x == 2), 0, select(abs(x) == kInfinity<float>, abs(x), general));
}
MXL_INLINE Doubles lgamma(Doubles x) {
  int sign;
  return each_lane([&](double v) { return lgamma_r(v, &sign); }, x);
}

MXL_INLINE Floats tgamma(Floats x) {
  const Floats size = in_float64([](Doubles v) { return exp(rough_lgamma(v)); }, at_most(x, 40));
  const Floats left = select(floor(x) == x, NAN, select(is_odd(floor(x)), -size, size));
  return select(x < 0, left, copy_sign(size, x));
}
MXL_INLINE Doubles tgamma(Doubles x) {
  return each_lane([](double v) { return std::tgamma(v); }, x);
}

}  // namespace MXL_ISA
}  // namespace mxl
