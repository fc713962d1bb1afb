#include "kernels/color.h"

#include <algorithm>

#include "kernels/resample.h"
#include "kernels/simd.h"

namespace mxl {
namespace {

// By value, unlike std::min and std::max, whose references keep loops from being vectorised.
template <class Real>
MXL_INLINE Real lesser(Real a, Real b) {
  return a < b ? a : b;
}
template <class Real>
MXL_INLINE Real greater(Real a, Real b) {
  return a > b ? a : b;
}

template <class T>
MXL_INLINE T saturated(PixelReal<T> x) {
  if constexpr (std::is_same_v<T, uint8_t>) return greater(int32_t(lesser(x, 255.f)), 0);
  return x;
}

template <class T>
MXL_INLINE PixelReal<T> gray(const T* rgb) {
  using Real = PixelReal<T>;
  return rgb[0] * Real(kGrayWeights[0]) + rgb[1] * Real(kGrayWeights[1]) +
         rgb[2] * Real(kGrayWeights[2]);
}

// From 0 to 1, how much a primary color is missing from a hue that is this many sixths from it.
template <class Real>
MXL_INLINE Real absence(Real sixths) {
  const Real apart = std::abs(sixths), around = std::abs(apart - 6);
  const Real distance = lesser(apart, lesser(around, std::abs(around - 6)));
  return lesser<Real>(1, greater<Real>(0, distance - 1));
}

}  // namespace

template <Isa, class T>
void tint(const T* in, T* out, int64_t pixels, int channels, const Tint& change) {
  using Real = PixelReal<T>;
  const Real gain = change.gain, gray_gain = change.gray_gain;
  const Real red = change.offsets[0], green = change.offsets[1], blue = change.offsets[2];
  if (channels == 1 || (gray_gain == 0 && red == green && red == blue)) {
#pragma omp simd
    for (int64_t i = 0; i < pixels * channels; ++i) out[i] = saturated<T>(in[i] * gain + red);
    return;
  }
#pragma omp simd
  for (int64_t i = 0; i < pixels; ++i) {
    const Real mixed = gray(in + 3 * i) * gray_gain, shared = gray_gain == 0 ? 0 : mixed;
    out[3 * i] = saturated<T>(in[3 * i] * gain + (shared + red));
    out[3 * i + 1] = saturated<T>(in[3 * i + 1] * gain + (shared + green));
    out[3 * i + 2] = saturated<T>(in[3 * i + 2] * gain + (shared + blue));
  }
}

// The largest and the smallest channel keep their values. The hue is counted in sixths of a turn.
template <Isa, class T>
void turn_hue(const T* in, T* out, int64_t pixels, double turns) {
  using Real = PixelReal<T>;
  const Real shift = 6 * (turns - std::floor(turns)), rounding = std::is_integral_v<T> ? 0.5 : 0;
#pragma omp simd
  for (int64_t i = 0; i < pixels; ++i) {
    const Real r = in[3 * i], g = in[3 * i + 1], b = in[3 * i + 2];
    const Real top = greater(r, greater(g, b)), range = top - lesser(r, lesser(g, b));
    const Real lean = top == r ? g - b : top == g ? b - r + 2 * range : r - g + 4 * range;
    const Real hue = lean / (range > 0 ? range : 1) + shift;
    out[3 * i] = saturated<T>(top + rounding - range * absence(hue));
    out[3 * i + 1] = saturated<T>(top + rounding - range * absence(hue - 2));
    out[3 * i + 2] = saturated<T>(top + rounding - range * absence(hue - 4));
  }
}

template <Isa, class T>
double mean_gray(const T* in, int64_t pixels, int channels) {
  // Element i of a block always belongs to the channel i % 3.
  constexpr int64_t kBlock = 192, kBlocksPerCarry = 64;
  const int64_t size = pixels * channels;
  double totals[3] = {};
  int64_t done = 0;
  while (done + kBlock <= size) {
    PixelReal<T> sums[kBlock] = {};
    for (int n = 0; n < kBlocksPerCarry && done + kBlock <= size; ++n, done += kBlock) {
#pragma omp simd
      for (int i = 0; i < kBlock; ++i) sums[i] += in[done + i];
    }
    for (int i = 0; i < kBlock; ++i) totals[i % 3] += sums[i];
  }
  for (; done < size; ++done) totals[done % 3] += in[done];
  double total = 0;
  for (int c = 0; c < 3; ++c) total += totals[c] * (channels == 3 ? kGrayWeights[c] : 1);
  return total / pixels;
}

template <Isa, class T>
void to_unit_planes(const T* in, float* out, int64_t pixels, int64_t channels, int64_t plane_size) {
  constexpr PixelReal<T> kWhite = 255;
  if (channels == 1) {
#pragma omp simd
    for (int64_t i = 0; i < pixels; ++i) out[i] = in[i] / kWhite;
  } else if (channels == 3) {
#pragma omp simd
    for (int64_t i = 0; i < pixels; ++i) {
      out[i] = in[3 * i] / kWhite;
      out[plane_size + i] = in[3 * i + 1] / kWhite;
      out[2 * plane_size + i] = in[3 * i + 2] / kWhite;
    }
  } else {
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t i = 0; i < pixels; ++i) out[c * plane_size + i] = in[i * channels + c] / kWhite;
    }
  }
}

template <Isa, class T>
void standardize(const T* in, T* out, int64_t count, T mean, T deviation) {
  for_each_vector<T>(count, [&](int64_t i, auto lanes) {
    store(out + i, (load(in + i, lanes) - mean) / deviation, lanes);
  });
}

#define MXL_BUILD_PIXEL_KERNELS(name) \
  MXL_BUILD_FLOAT_KERNELS(name);      \
  MXL_BUILD_KERNEL(name, uint8_t)
MXL_BUILD_PIXEL_KERNELS(tint);
MXL_BUILD_PIXEL_KERNELS(turn_hue);
MXL_BUILD_PIXEL_KERNELS(mean_gray);
MXL_BUILD_PIXEL_KERNELS(to_unit_planes);
MXL_BUILD_FLOAT_KERNELS(standardize);

}  // namespace mxl
