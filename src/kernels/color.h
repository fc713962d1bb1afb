// Loops over the pixels of images, on the calling thread. T is float, double or uint8_t.
#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

constexpr double kGrayWeights[3] = {0.299, 0.587, 0.114};  // ITU-R BT.601

// Each channel becomes gain * itself + gray_gain * the pixel's gray + its offset.
struct Tint {
  double gain = 1, gray_gain = 0, offsets[3] = {};
};

// For 1 or 3 channels; with one, there is no gray term. Bytes are truncated and saturated.
template <Isa, class T>
void tint(const T* in, T* out, int64_t pixels, int channels, const Tint& change);

// Moves RGB pixels this many times around the color wheel.
template <Isa, class T>
void turn_hue(const T* in, T* out, int64_t pixels, double turns);

// For 1 or 3 channels.
template <Isa, class T>
double mean_gray(const T* in, int64_t pixels, int channels);

// Splits pixels into planes that are `plane_size` apart, and divides by 255.
template <Isa, class T>
void to_unit_planes(const T* in, float* out, int64_t pixels, int64_t channels, int64_t plane_size);

// out = (in - mean) / deviation, for floats.
template <Isa, class T>
void standardize(const T* in, T* out, int64_t count, T mean, T deviation);

}  // namespace mxl
