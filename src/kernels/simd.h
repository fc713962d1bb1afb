// Lanes<T>: one vector register of the instruction set that this file is being built for.
// Only kernels/*.cc include this; the rest of the library sees their headers.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "platform/isa.h"

#define MXL_INLINE inline __attribute__((always_inline))
#define MXL_UNROLL _Pragma("GCC unroll 32")

// Emits this instruction set's build of `template <Isa, class T> name`.
#define MXL_BUILD_KERNEL(name, T) template decltype(name<kIsa, T>) name<kIsa, T>
#define MXL_BUILD_FLOAT_KERNELS(name) \
  MXL_BUILD_KERNEL(name, float);      \
  MXL_BUILD_KERNEL(name, double)

namespace mxl {
inline namespace MXL_ISA {  // keeps each build's helpers apart at link time

constexpr Isa kIsa = Isa::MXL_ISA;
constexpr int kVectorBytes = kIsa == Isa::avx512 ? 64 : kIsa == Isa::avx2 ? 32 : 16;
#ifdef __x86_64__
constexpr int kRegisters = kIsa == Isa::avx512 ? 32 : 16;
#else
constexpr int kRegisters = 32;
#endif

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T>
struct Lanes {
  using Element = T;
  using Integer = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  typedef T Native __attribute__((vector_size(kVectorBytes)));
  typedef Integer Bits __attribute__((vector_size(kVectorBytes)));

  // The result of a comparison. As a number it is 1 or 0.
  struct Mask {
    Bits bits;
    MXL_INLINE friend Mask operator&(Mask a, Mask b) { return {a.bits & b.bits}; }
    MXL_INLINE friend Mask operator|(Mask a, Mask b) { return {a.bits | b.bits}; }
    MXL_INLINE friend Mask operator^(Mask a, Mask b) { return {a.bits ^ b.bits}; }
    MXL_INLINE friend Lanes select(Mask mask, Lanes yes, Lanes no) {
      return mask.bits ? yes.v : no.v;
    }
  };

  Native v;

  Lanes() = default;
  MXL_INLINE Lanes(Native native) : v(native) {}
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  MXL_INLINE Lanes(Number value) : v(static_cast<T>(value) - Native{}) {}
  MXL_INLINE Lanes(Mask mask) : v((Native)(mask.bits & Lanes(1).bits())) {}

  // GCC turns a maximum with a constant into a comparison and a blend.
  MXL_INLINE Native disguised() const {
    Native copy = v;
#ifdef __x86_64__
    asm("" : "+v"(copy));
#endif
    return copy;
  }
  MXL_INLINE Bits bits() const { return (Bits)v; }
  MXL_INLINE static Lanes from_bits(Bits bits) { return (Native)bits; }

  MXL_INLINE friend Lanes operator-(Lanes a) { return -a.v; }
  MXL_INLINE friend Lanes operator+(Lanes a, Lanes b) { return a.v + b.v; }
  MXL_INLINE friend Lanes operator-(Lanes a, Lanes b) { return a.v - b.v; }
  MXL_INLINE friend Lanes operator*(Lanes a, Lanes b) { return a.v * b.v; }
  MXL_INLINE friend Lanes operator/(Lanes a, Lanes b) { return a.v / b.v; }
  MXL_INLINE Lanes& operator+=(Lanes b) { return *this = *this + b; }
  MXL_INLINE Lanes& operator*=(Lanes b) { return *this = *this * b; }
  MXL_INLINE friend Mask operator==(Lanes a, Lanes b) { return {(Bits)(a.v == b.v)}; }
  MXL_INLINE friend Mask operator!=(Lanes a, Lanes b) { return {(Bits)(a.v != b.v)}; }
  MXL_INLINE friend Mask operator<(Lanes a, Lanes b) { return {(Bits)(a.v < b.v)}; }
  MXL_INLINE friend Mask operator<=(Lanes a, Lanes b) { return {(Bits)(a.v <= b.v)}; }
  MXL_INLINE friend Mask operator>(Lanes a, Lanes b) { return b < a; }
  MXL_INLINE friend Mask operator>=(Lanes a, Lanes b) { return b <= a; }

  // One instruction each. A NaN in `x` is passed on; one in `bound` is not.
  MXL_INLINE friend Lanes at_least(Lanes x, Lanes bound) {
    const Native b = bound.disguised();
    return x.v < b ? b : x.v;
  }
  MXL_INLINE friend Lanes at_most(Lanes x, Lanes bound) {
    const Native b = bound.disguised();
    return b < x.v ? b : x.v;
  }
  // A NaN on either side is passed on.
  MXL_INLINE friend Lanes maximum(Lanes a, Lanes b) { return select(b != b, b, at_least(a, b)); }
  MXL_INLINE friend Lanes minimum(Lanes a, Lanes b) { return select(b != b, b, at_most(a, b)); }
};

// True in the first `count` lanes.
template <class T>
MXL_INLINE typename Lanes<T>::Mask first_lanes(int count) {
  typename Lanes<T>::Bits positions{};
  MXL_UNROLL for (int i = 0; i < kLanes<T>; ++i) positions[i] = i;
  return {positions < static_cast<typename Lanes<T>::Integer>(count)};
}

template <class T>
MXL_INLINE Lanes<T> load(const T* source) {
  typedef T Unaligned __attribute__((vector_size(kVectorBytes), aligned(sizeof(T))));
  return typename Lanes<T>::Native(*reinterpret_cast<const Unaligned*>(source));
}

template <class T>
MXL_INLINE void store(T* target, Lanes<T> x) {
  typedef T Unaligned __attribute__((vector_size(kVectorBytes), aligned(sizeof(T))));
  *reinterpret_cast<Unaligned*>(target) = x.v;
}

// Reads only the first `count` elements, 0 to kLanes<T>; the other lanes are zero.
template <class T>
MXL_INLINE Lanes<T> load(const T* source, int count) {
  using Native = typename Lanes<T>::Native;
#ifdef __AVX512F__
  return (Native)_mm512_maskz_loadu_epi32((1u << count * sizeof(T) / 4) - 1, source);
#else
#ifdef __AVX2__
  if constexpr (kVectorBytes == 32) {
    return (Native)_mm256_maskload_epi32(reinterpret_cast<const int*>(source),
                                         (__m256i)first_lanes<T>(count).bits);
  }
#endif
  Native x{};
  MXL_UNROLL for (int i = 0; i < kLanes<T>; ++i) {
    if (i < count) x[i] = source[i];
  }
  return x;
#endif
}

// Writes only the first `count` elements, 0 to kLanes<T>.
template <class T>
MXL_INLINE void store(T* target, Lanes<T> x, int count) {
#ifdef __AVX512F__
  _mm512_mask_storeu_epi32(target, (1u << count * sizeof(T) / 4) - 1, (__m512i)x.v);
#else
  // AVX2's masked store is microcoded on AMD, and slower than these few moves.
  if (count == kLanes<T>) return store(target, x);
  T elements[kLanes<T>];
  store(elements, x);
  int done = 0;
  MXL_UNROLL for (int piece = kLanes<T> / 2; piece > 0; piece /= 2) {
    if (!(count & piece)) continue;
    std::memcpy(target + done, elements + done, piece * sizeof(T));
    done += piece;
  }
#endif
}

// Calls body(i, count) for each vector of `n` elements. `count` is a constant except in the last
// call, so that load(p + i, count) and store(p + i, x, count) are plain moves before it.
template <class T, class Body>
MXL_INLINE void for_each_vector(int64_t n, Body body) {
  int64_t i = 0;
  for (; i + kLanes<T> <= n; i += kLanes<T>) body(i, std::true_type{});
  if (i < n) body(i, static_cast<int>(n - i));
}
template <class T>
MXL_INLINE Lanes<T> load(const T* source, std::true_type) {
  return load(source);
}
template <class T>
MXL_INLINE void store(T* target, Lanes<T> x, std::true_type) {
  store(target, x);
}
// `x` in the first `count` lanes and `rest` in the others.
template <class T, class Count>
MXL_INLINE Lanes<T> padded(Lanes<T> x, [[maybe_unused]] Count count, Lanes<T> rest) {
  if constexpr (std::is_same_v<Count, int>) return select(first_lanes<T>(count), x, rest);
  return x;
}

// Combines all lanes, pairwise, with combine(Lanes, Lanes).
template <class T, class Combine>
MXL_INLINE T fold_lanes(Lanes<T> x, Combine combine) {
  MXL_UNROLL for (int half = kLanes<T> / 2; half > 0; half /= 2) {
    typename Lanes<T>::Native partner{};
    MXL_UNROLL for (int i = 0; i < kLanes<T>; ++i) partner[i] = x.v[i ^ half];
    x = combine(x, Lanes<T>(partner));
  }
  return x.v[0];
}

template <class T>
MXL_INLINE T sum_lanes(Lanes<T> x) {
  return fold_lanes(x, [](Lanes<T> a, Lanes<T> b) { return a + b; });
}

// Applies a scalar function, for formulas that have no vector form.
template <class Function, class T, class... More>
MXL_INLINE Lanes<T> each_lane(Function function, Lanes<T> x, More... more) {
  _Pragma("GCC unroll 1") for (int i = 0; i < kLanes<T>; ++i) {
    x.v[i] = function(x.v[i], more.v[i]...);
  }
  return x;
}

}  // namespace MXL_ISA
}  // namespace mxl
