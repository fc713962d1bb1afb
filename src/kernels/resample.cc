#include "kernels/resample.h"

#include <algorithm>

#include "kernels/simd.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

constexpr int kQuad = 4;       // channels are filtered four at a time, so buffers need this slack
constexpr int64_t kBand = 64;  // rows of the result in one task

template <class From, class To>
MXL_INLINE void copy_row(const From* in, To* out, int64_t length) {
#pragma omp simd
  for (int64_t i = 0; i < length; ++i) {
    if constexpr (std::is_same_v<To, uint8_t>) {
      out[i] = std::clamp(static_cast<int32_t>(in[i] + From(0.5)), 0, 255);
    } else {
      out[i] = in[i];
    }
  }
}

// The weighted sum of `count` consecutive rows.
template <class Real>
MXL_INLINE void blend_rows(const Real* in, int64_t length, const Real* weights, int64_t count,
                           Real* out) {
  for_each_vector<Real>(length, [&](int64_t i, auto lanes) {
    Lanes<Real> sum = 0;
    if (count == 2) {
      sum = load(in + i, lanes) * weights[0] + load(in + length + i, lanes) * weights[1];
    } else {
      for (int64_t k = 0; k < count; ++k) sum += load(in + k * length + i, lanes) * weights[k];
    }
    store(out + i, sum, lanes);
  });
}

// Two rows at a time. Every run over bytes has at least one row.
MXL_INLINE void blend_rows(const uint8_t* in, int64_t length, const float* weights, int64_t count,
                           float* out) {
  for (int64_t k = 0; k < count; k += 2) {
    const bool is_pair = k + 1 < count;
    const uint8_t *a = in + k * length, *b = is_pair ? a + length : a;
    const float a_weight = weights[k], b_weight = is_pair ? weights[k + 1] : 0;
    if (k == 0) {
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) out[i] = a[i] * a_weight + b[i] * b_weight;
    } else {
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) out[i] += a[i] * a_weight + b[i] * b_weight;
    }
  }
}

// Filters along a row whose pixels are `step` elements apart. A Pixel is one or kQuad elements.
template <class Pixel, class Real>
MXL_INLINE void blend_pixels(const Real* in, int64_t step, const Filter<Real> filter, Real* out) {
  for (int64_t i = 0; i < filter.size; ++i) {
    const TapRun run = filter.runs[i];
    const Real *source = in + run.first * step, *weights = filter.weights + run.weights;
    Pixel sum{};
    const auto add = [&](int64_t k) {
      Pixel pixel;
      std::memcpy(&pixel, source + k * step, sizeof pixel);
      sum += pixel * weights[k];
    };
    if (run.count == 2) {
      add(0), add(1);
    } else if (run.count == 4) {
      add(0), add(1), add(2), add(3);
    } else {
      for (int64_t k = 0; k < run.count; ++k) add(k);
    }
    std::memcpy(out + i * step, &sum, sizeof sum);
  }
}

template <class Real>
MXL_INLINE void blend_columns(const Real* in, int64_t channels, const Filter<Real>& filter,
                              Real* out) {
  typedef Real Quad __attribute__((vector_size(kQuad * sizeof(Real))));
  if (channels == 1) return blend_pixels<Real>(in, 1, filter, out);
  // The last quad spills into the next pixel, so it goes first and is then overwritten.
  for (int64_t c = (channels - 1) / kQuad * kQuad; c >= 0; c -= kQuad) {
    blend_pixels<Quad>(in + c, channels, filter, out + c);
  }
}

bool averages_pairs(const Filter<float>& filter) {
  for (int64_t i = 0; i < filter.size; ++i) {
    const TapRun run = filter.runs[i];
    const float* weights = filter.weights + run.weights;
    if (run.first != 2 * i || run.count != 2 || weights[0] != 0.5f || weights[1] != 0.5f)
      return false;
  }
  return filter.source_size == 2 * filter.size;
}

// Halving bytes needs no floats. `rows` and `width` are the result's, and channels fit a quad.
void halve(const uint8_t* in, uint8_t* out, int64_t rows, int64_t width, int64_t channels) {
  const int64_t length = 2 * width * channels;
  parallel_for(rows, 2 * length, [=](int64_t begin, int64_t end) {
    const Scratch<uint8_t> scratch(length + kQuad);
    uint8_t* const means = scratch.data();
    const int64_t step = channels, count = length - step;
    for (int64_t y = begin; y < end; ++y) {
      const uint8_t *a = in + 2 * y * length, *b = a + length;
#pragma omp simd
      for (int64_t i = 0; i < count; ++i)
        means[i] = (a[i] + a[i + step] + b[i] + b[i + step] + 2) >> 2;
      uint8_t *target = out + y * length / 2, *const last = target + length / 2;
      const uint8_t* source = means;
      for (; last - target >= kQuad; target += step, source += 2 * step)
        std::memcpy(target, source, kQuad);
      for (; target < last; target += step, source += 2 * step) std::memcpy(target, source, step);
    }
  });
}

// Filtering along a row is the dear step, so it is done on whichever side has fewer rows.
template <class T>
class BandFilter {
  using Real = PixelReal<T>;

 public:
  BandFilter(int64_t channels, const Filter<Real>& rows, const Filter<Real>& columns)
      : channels_(channels),
        in_length_(columns.source_size * channels),
        out_length_(columns.size * channels),
        rows_(rows),
        columns_(columns),
        in_row_(in_length_ + kQuad),
        out_row_(out_length_ + kQuad) {
    std::fill_n(in_row_.data() + in_length_, kQuad, 0);
  }

  void rows_first(const T* in, T* out, int64_t begin, int64_t end) {
    for (int64_t y = begin; y < end; ++y) {
      const TapRun run = rows_.runs[y];
      blend_rows(in + run.first * in_length_, in_length_, rows_.weights + run.weights, run.count,
                 in_row_.data());
      if constexpr (std::is_same_v<T, Real>) {
        if (channels_ == 1) {
          blend_columns(in_row_.data(), 1, columns_, out + y * out_length_);
          continue;
        }
      }
      blend_columns(in_row_.data(), channels_, columns_, out_row_.data());
      copy_row(out_row_.data(), out + y * out_length_, out_length_);
    }
  }

  void columns_first(const T* in, T* out, int64_t begin, int64_t end) {
    int64_t top = rows_.source_size, bottom = 0;
    for (int64_t y = begin; y < end; ++y) {
      top = std::min(top, rows_.runs[y].first);
      bottom = std::max(bottom, rows_.runs[y].first + rows_.runs[y].count);
    }
    if (bottom - top > band_rows_) {
      band_rows_ = bottom - top;
      band_ = Scratch<Real>(band_rows_ * out_length_ + kQuad);
    }
    for (int64_t y = top; y < bottom; ++y) {
      copy_row(in + y * in_length_, in_row_.data(), in_length_);
      blend_columns(in_row_.data(), channels_, columns_, band_.data() + (y - top) * out_length_);
    }
    for (int64_t y = begin; y < end; ++y) {
      const TapRun run = rows_.runs[y];
      const Real* source = band_.data() + (run.first - top) * out_length_;
      const Real* weights = rows_.weights + run.weights;
      if constexpr (std::is_same_v<T, Real>) {
        blend_rows(source, out_length_, weights, run.count, out + y * out_length_);
      } else {
        blend_rows(source, out_length_, weights, run.count, out_row_.data());
        copy_row(out_row_.data(), out + y * out_length_, out_length_);
      }
    }
  }

 private:
  const int64_t channels_, in_length_, out_length_;
  const Filter<Real> rows_, columns_;
  Scratch<Real> in_row_, out_row_, band_;
  int64_t band_rows_ = 0;
};

}  // namespace

template <Isa, class T>
void resample(const T* in, T* out, int64_t images, int64_t channels,
              const Filter<PixelReal<T>>& rows, const Filter<PixelReal<T>>& columns) {
  if constexpr (std::is_same_v<T, uint8_t>) {
    if (channels <= kQuad && averages_pairs(rows) && averages_pairs(columns)) {
      return halve(in, out, images * rows.size, columns.size, channels);
    }
  }
  const int64_t in_size = rows.source_size * columns.source_size * channels;
  const int64_t out_size = rows.size * columns.size * channels, bands = ceil_div(rows.size, kBand);
  parallel_for(images * bands, 4.0 * (in_size + out_size) / bands, [&](int64_t begin, int64_t end) {
    BandFilter<T> filter(channels, rows, columns);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / bands, top = task % bands * kBand;
      const int64_t bottom = std::min(top + kBand, rows.size);
      if (rows.size > rows.source_size) {
        filter.columns_first(in + image * in_size, out + image * out_size, top, bottom);
      } else {
        filter.rows_first(in + image * in_size, out + image * out_size, top, bottom);
      }
    }
  });
}
MXL_BUILD_FLOAT_KERNELS(resample);
MXL_BUILD_KERNEL(resample, uint8_t);

}  // namespace mxl
