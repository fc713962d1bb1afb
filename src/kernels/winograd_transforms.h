// The one-dimensional transforms of Winograd's F(tile, 3), which makes `tile` outputs of a window
// of three from tile + 2 products.
#pragma once

#include "kernels/simd.h"

namespace mxl {
inline namespace MXL_ISA {

template <int tile>
struct Winograd;

// Interpolates at 0, 1, -1 and infinity.
template <>
struct Winograd<2> {
  static constexpr int size = 4;

  template <class V>
  MXL_INLINE static void input(const V* d, V* t) {
    t[0] = d[0] - d[2], t[1] = d[1] + d[2], t[2] = d[2] - d[1], t[3] = d[3] - d[1];
  }
  template <class V>
  MXL_INLINE static void filter(const V* g, V* t) {
    const V even = (g[0] + g[2]) * 0.5, odd = g[1] * 0.5;
    t[0] = g[0], t[1] = even + odd, t[2] = even - odd, t[3] = g[2];
  }
  template <class V>
  MXL_INLINE static void output(const V* m, V* y) {
    y[0] = m[0] + m[1] + m[2], y[1] = m[1] - m[2] + m[3];
  }
};

// Interpolates at 0, p, -p, q, -q and infinity. Points on both sides of 1 have a fraction of the
// rounding error that the usual 1 and 2 have.
template <>
struct Winograd<4> {
  static constexpr int size = 6;
  static constexpr double p = 0.625, q = 1.5, pp = p * p, qq = q * q;

  template <class V>
  MXL_INLINE static void input(const V* d, V* t) {
    const V p_even = d[4] - d[2] * qq, p_odd = d[3] - d[1] * qq;
    const V q_even = d[4] - d[2] * pp, q_odd = d[3] - d[1] * pp;
    t[0] = d[4] - d[2] * (pp + qq) + d[0] * (pp * qq);
    t[1] = p_even + p_odd * p, t[2] = p_even - p_odd * p;
    t[3] = q_even + q_odd * q, t[4] = q_even - q_odd * q;
    t[5] = d[5] - d[3] * (pp + qq) + d[1] * (pp * qq);
  }
  template <class V>
  MXL_INLINE static void filter(const V* g, V* t) {
    constexpr double p_scale = 1 / (2 * pp * (pp - qq)), q_scale = 1 / (2 * qq * (qq - pp));
    const V p_even = g[0] + g[2] * pp, q_even = g[0] + g[2] * qq;
    t[0] = g[0] * (1 / (pp * qq));
    t[1] = (p_even + g[1] * p) * p_scale, t[2] = (p_even - g[1] * p) * p_scale;
    t[3] = (q_even + g[1] * q) * q_scale, t[4] = (q_even - g[1] * q) * q_scale;
    t[5] = g[2];
  }
  template <class V>
  MXL_INLINE static void output(const V* m, V* y) {
    const V p_sum = m[1] + m[2], p_gap = m[1] - m[2], q_sum = m[3] + m[4], q_gap = m[3] - m[4];
    y[0] = m[0] + p_sum + q_sum;
    y[1] = p_gap * p + q_gap * q;
    y[2] = p_sum * pp + q_sum * qq;
    y[3] = m[5] + p_gap * (pp * p) + q_gap * (qq * q);
  }
};

// Applies a transform from `from` to `to` values along both axes of a square: write(i, j, value)
// gets the results for the values that read(i, j) gives.
template <class V, int from, int to, void (*transform)(const V*, V*), class Read, class Write>
MXL_INLINE void transform_square(Read read, Write write) {
  V halfway[to][from], in[from], out[to];
  MXL_UNROLL for (int j = 0; j < from; ++j) {
    MXL_UNROLL for (int i = 0; i < from; ++i) in[i] = read(i, j);
    transform(in, out);
    MXL_UNROLL for (int i = 0; i < to; ++i) halfway[i][j] = out[i];
  }
  MXL_UNROLL for (int i = 0; i < to; ++i) {
    transform(halfway[i], out);
    MXL_UNROLL for (int j = 0; j < to; ++j) write(i, j, out[j]);
  }
}

}  // namespace MXL_ISA
}  // namespace mxl
