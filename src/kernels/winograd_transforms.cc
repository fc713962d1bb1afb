#include "kernels/winograd_transforms.h"

namespace mxl {
inline namespace MXL_ISA {
namespace {

using V = Lanes<float>;

// Taps and outputs are polynomials, known by their values at pairs of points r and -r, then at
// infinity, and for an even size at 0. Two pairs on both sides of 1 have a fraction of the rounding
// error that the usual 1 and 2 have.
template <int size>
struct Points {
  static constexpr int pairs = (size - 1) / 2, infinity = 2 * pairs, zero = infinity + 1;
  static constexpr bool has_zero = size % 2 == 0;
  static constexpr double roots[] = {pairs == 1 ? 1 : 0.625, 1.5};

  static constexpr double power(int pair, int n) {
    return n == 0 ? 1 : roots[pair] * power(pair, n - 1);
  }

  // Each point takes the inputs times the polynomial that vanishes at all the others.
  MXL_INLINE static void interpolate(const V* d, V* t) {
    const V* e = d + has_zero;
    if constexpr (pairs == 1) {
      t[0] = e[1] + e[0], t[1] = e[1] - e[0], t[infinity] = e[2] - e[0], t[zero] = d[2] - d[0];
    } else {
      constexpr double pp = power(0, 2), qq = power(1, 2);
      MXL_UNROLL for (int i = 0; i < 2; ++i) {
        const V even = e[3] - e[1] * (i ? pp : qq), odd = e[2] - e[0] * (i ? pp : qq);
        t[2 * i] = even + odd * roots[i], t[2 * i + 1] = even - odd * roots[i];
      }
      t[infinity] = e[4] - e[2] * (pp + qq) + e[0] * (pp * qq);
      if constexpr (has_zero) t[zero] = d[4] - d[2] * (pp + qq) + d[0] * (pp * qq);
    }
  }

  // The values of a polynomial of n terms, each over that of the point's own polynomial above.
  template <int n>
  MXL_INLINE static void evaluate(const V* g, V* t) {
    MXL_UNROLL for (int i = 0; i < pairs; ++i) {
      const double gap = pairs == 1 ? 1 : power(i, 2) - power(1 - i, 2);
      const double scale = 1 / (2 * power(i, 1 + has_zero) * gap);
      V even = g[0] * scale, odd = g[1] * (roots[i] * scale);
      MXL_UNROLL for (int j = 2; j < n; ++j)(j % 2 ? odd : even) += g[j] * (power(i, j) * scale);
      t[2 * i] = even + odd, t[2 * i + 1] = has_zero ? even - odd : odd - even;
    }
    t[infinity] = g[n - 1];
    if constexpr (has_zero) t[zero] = g[0] * (pairs == 1 ? -1 : 1 / (power(0, 2) * power(1, 2)));
  }

  // The transpose of evaluating, without the scales.
  template <int n>
  MXL_INLINE static void collect(const V* m, V* y) {
    MXL_UNROLL for (int j = 0; j < n; ++j) {
      const auto pair = [&](int i) {
        return j % 2 ? m[2 * i] - m[2 * i + 1] : m[2 * i] + m[2 * i + 1];
      };
      y[j] = pair(0) * power(0, j);
      if (j == 0 && has_zero) y[j] += m[has_zero ? zero : 0];
      if (j == n - 1) y[j] += m[infinity];
      if constexpr (pairs == 2) y[j] += pair(1) * power(1, j);
    }
  }
};

// Applies a transform from `from` to `to` values along both axes of a square: write(i, value) gets
// the results for the values that read(i) gives, both in row-major order.
template <int from, int to, void (*transform)(const V*, V*), class Read, class Write>
MXL_INLINE void transform_square(Read read, Write write) {
  V halfway[to][from], in[from], out[to];
  MXL_UNROLL for (int j = 0; j < from; ++j) {
    MXL_UNROLL for (int i = 0; i < from; ++i) in[i] = read(i * from + j);
    transform(in, out);
    MXL_UNROLL for (int i = 0; i < to; ++i) halfway[i][j] = out[i];
  }
  MXL_UNROLL for (int i = 0; i < to; ++i) {
    transform(halfway[i], out);
    MXL_UNROLL for (int j = 0; j < to; ++j) write(i * to + j, out[j]);
  }
}

// Steps through planes with one register; the compiler would keep every offset on the stack.
template <class T>
MXL_INLINE T* advance(T*& pointer, int64_t step) {
  T* const old = pointer;
  pointer += step;
  asm("" : "+r"(pointer));
  return old;
}

template <int from, int size, void (*transform)(const V*, V*)>
__attribute__((flatten)) void expand(const float* const* pixels, int64_t first, int64_t count,
                                     float* points, int64_t plane) {
  constexpr int64_t lanes = kLanes<float>;
  int64_t c = 0;
  for (; c + lanes <= count; c += lanes) {
    float* next = points + c;
    transform_square<from, size, transform>([&](int i) { return load(pixels[i] + first + c); },
                                            [&](int, V x) { store(advance(next, plane), x); });
  }
  if (c == count) return;
  float rest[from * from][lanes];
  const float* copies[from * from];
  for (int i = 0; i < from * from; ++i) {
    store(rest[i], load(pixels[i] + first + c, static_cast<int>(count - c)));
    copies[i] = rest[i];
  }
  const volatile Expand again = expand<from, size, transform>;  // so that it is not inlined
  again(copies, 0, lanes, points + c, plane);
}

template <int size, int to>
__attribute__((flatten)) V contract(const float* points, int64_t plane, int64_t count,
                                    float* pixels, int64_t step) {
  V corners = 0;  // every point reaches one of them
  for (int64_t c = 0; c < count; c += kLanes<float>) {
    const float* from = points + c;
    float* next = pixels + c;
    transform_square<size, to, Points<size>::template collect<to>>(
        [&](int i) {
          return load(
              advance(from, i / size < size - 1 ? size * plane : (1 - size * (size - 1)) * plane));
        },
        [&](int i, V x) {
          store(advance(next, step), x);
          if (i / to % (to - 1) == 0 && i % to % (to - 1) == 0) corners += x;
        });
  }
  return corners * 0;
}

template <int tile, int kernel, int size = tile + kernel - 1>
constexpr WinogradForm kForm{tile,
                             kernel,
                             expand<size, size, Points<size>::interpolate>,
                             expand<kernel, size, Points<size>::template evaluate<kernel>>,
                             expand<tile, size, Points<size>::template evaluate<tile>>,
                             contract<size, tile>,
                             contract<size, kernel>};

constexpr WinogradForm kForms[] = {kForm<2, 3>, kForm<3, 3>, kForm<4, 3>, kForm<2, 5>};

}  // namespace

const WinogradForm* winograd_form(int tile, int64_t kernel) {
  for (const WinogradForm& form : kForms) {
    if (form.tile == tile && form.kernel == kernel) return &form;
  }
  return nullptr;
}

}  // namespace MXL_ISA
}  // namespace mxl
