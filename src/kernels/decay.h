#pragma once

#include "kernels/simd_math.h"

namespace mxl {
inline namespace MXL_ISA {

// e to the power rate * x, for a positive rate and x up to 0. It takes half the work of exp: it
// cannot overflow, gives zero for most subnormals, and may err as much as rounding x did already.
struct FloatDecay {
  Floats binary_rate, lowest;
  explicit FloatDecay(float rate) : binary_rate(rate * M_LOG2E), lowest(-127 / binary_rate) {}

  Floats operator()(Floats x) const {
    const Floats power = at_least(x, lowest) * binary_rate;
    const Floats shifter = 0x1.8p23f + 127;  // leaves a biased exponent in the low bits
    const Floats shifted = power + shifter, f = power - (shifted - shifter), square = f * f;
    // A minimax fit of 2^f, within 1e-7, grouped so that few steps wait for each other.
    const Floats upper =
        (f * 0.00132647272 + 0.00967151281) * square + (f * 0.0555073374 + 0.240222421);
    return (upper * square + (f * 0.693146978 + 1)) * Floats::from_bits(shifted.bits() << 23);
  }
};

struct DoubleDecay {
  double rate;
  Doubles operator()(Doubles x) const { return exp(x * rate); }
};

template <class T>
using Decay = std::conditional_t<std::is_same_v<T, float>, FloatDecay, DoubleDecay>;

template <class T>
MXL_INLINE Lanes<T> exp_of_negative(Lanes<T> x) {
  return Decay<T>{1}(x);
}

}  // namespace MXL_ISA
}  // namespace mxl
