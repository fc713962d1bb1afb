// ROIPooling and the two kinds of ROIAlign.
#include "ops/vision/regions.h"

namespace mxl {
namespace {

constexpr int64_t kMostSamplesPerSide = 1 << 10;

// The inputs, and the two attributes that these operators begin with.
void configure_bins(RegionOperator& op, Setup& s, Ints& size) {
  op.declare_inputs(s);
  s.required("pooled_size", size, "The bins of a region, (height, width).");
  op.scale_attr(s);
  s.check(size.size() == 2, "pooled_size must have 2 numbers, not ", size);
  for (int64_t side : size) op.check_count(s, "pooled_size", side);
  if (size.size() != 2) return;
  s.set(op.bin_rows, size[0]);
  s.set(op.bin_columns, size[1]);
}

void samples_attr(Setup& s, const char* name, int64_t& samples) {
  s.attr(name, samples, "The samples along each side of a bin; -1 for about one in each pixel.");
  s.check(samples <= kMostSamplesPerSide, name, " must be at most ", kMostSamplesPerSide, ", not ",
          samples);
}

struct RoiPooling : RegionOperator {
  Ints size;

  void configure(Setup& s) override {
    configure_bins(*this, s, size);
    s.output("output");
    s.output("maxidx", false);  // where in its image each maximum lies, or -1
    s.traits.keeps = Keeps::everything;
  }

  void infer_shapes(Shapes& s) const override {
    check_feature_map(s);
    infer_pooled(s, s.in()[1]);
    s.output(1, s.out());
  }
  void infer_dtypes(DTypes& d) const override {
    d.same(0, 0);
    d.output(1, DType::int32);
    if (d.in(1) == DType::unknown) d.input(1, d.in(0));
  }

  // The region's ends are rounded to pixels, and both belong to it.
  template <class T>
  std::vector<PixelRange> split(T low, T high, int64_t bins, int64_t extent) const {
    const int64_t first = std::round(low * T(scale)), last = std::round(high * T(scale));
    const T bin = T(std::max<int64_t>(last - first + 1, 1)) / bins;
    std::vector<PixelRange> ranges(bins);
    for (int64_t i = 0; i < bins; ++i) {
      ranges[i] = PixelRange::covering(i * bin, (i + 1) * bin, extent, first);
    }
    return ranges;
  }

  // The first maximum or NaN of one bin, in several channels at once and without branches.
  template <class T>
  static void pool_bin(const T* image, const Shape& shape, int32_t first_channel, PixelRange rows,
                       PixelRange columns, T* out, int32_t* where, int64_t out_stride) {
    constexpr int kBlock = 16 / sizeof(T);
    using Whole = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
    typedef T Values __attribute__((vector_size(16)));
    typedef Whole Places __attribute__((vector_size(16)));
    const int64_t width = shape[3], plane = shape[2] * width;
    const int count = std::min<int64_t>(kBlock, shape[1] - first_channel);
    const T* planes[kBlock];
    for (int k = 0; k < kBlock; ++k) planes[k] = image + (first_channel + k % count) * plane;
    Values best = Values{} - T(INFINITY);
    Places best_at = Places{} + Whole(rows.begin * width + columns.begin);
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (Whole at = y * width + columns.begin; at < y * width + columns.end; ++at) {
        Values values{};
        _Pragma("GCC unroll 4") for (int k = 0; k < kBlock; ++k) values[k] = planes[k][at];
        const auto is_better = ~(values <= best) & (best == best);
        best = is_better ? values : best;
        best_at = is_better ? Places{} + at : best_at;
      }
    }
    for (int k = 0; k < count; ++k) {
      out[k * out_stride] = best[k];
      where[k * out_stride] = (first_channel + k) * plane + best_at[k];
    }
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Shape& shape = in[0].shape();
    const Array regions = checked_regions(in[0], in[1]);
    const int64_t channels = shape[1], bins = bin_rows * bin_columns;
    out[0].fill(0);
    out[1].fill(-1);
    int32_t* places = out[1].mutable_data<int32_t>();
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* result = out[0].mutable_data<T>();
      parallel_tasks(regions.shape(0), 50 * channels * bins, [&](int64_t r) {
        const T* region = regions.data<T>() + 5 * r;
        const int64_t image = region[0];
        if (image < 0 || image >= shape[0]) return;
        const T* pixels = in[0].data<T>() + image * shape.elements(1, 4);
        const auto all_rows = split(region[2], region[4], bin_rows, shape[2]);
        const auto all_columns = split(region[1], region[3], bin_columns, shape[3]);
        for (int64_t c = 0; c < channels; c += 16 / sizeof(T)) {
          int64_t at = (r * channels + c) * bins;
          for (PixelRange rows : all_rows) {
            for (PixelRange columns : all_columns) {
              if (rows.size() > 0 && columns.size() > 0) {
                pool_bin(pixels, shape, c, rows, columns, result + at, places + at, bins);
              }
              ++at;
            }
          }
        }
      });
    });
  }

  void gradient(Backward& b) const override {
    const Array &result = b.allocate(0), &head = b.head();
    const Array images = b.in(1).converted(DType::int64), places = b.out(1).converted(DType::int32);
    const int64_t count = head.shape(0), channels = head.shape(1), bins = bin_rows * bin_columns;
    const int64_t image_size = result.shape().elements(1, 4);
    result.fill(0);
    visit_float(result.dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* pixels = result.mutable_data<T>();
      const T* heads = head.data<T>();
      const int32_t* place = places.data<int32_t>();
      parallel_for(channels, 8 * count * bins, [&](int64_t begin, int64_t end) {
        for (int64_t r = 0; r < count; ++r) {
          const int64_t first = images.data<int64_t>()[5 * r] * image_size;
          if (first < 0 || first >= result.size()) continue;
          for (int64_t i = (r * channels + begin) * bins; i < (r * channels + end) * bins; ++i) {
            if (place[i] >= 0) pixels[first + place[i]] += heads[i];
          }
        }
      });
    });
  }
};

struct RoiAlign : RegionSampler<RoiAlign> {
  Ints size;
  int64_t sample_ratio = -1;
  bool position_sensitive = false, aligned = false;

  void configure(Setup& s) override {
    configure_bins(*this, s, size);
    samples_attr(s, "sample_ratio", sample_ratio);
    s.attr("position_sensitive", position_sensitive, "Each bin reads channels of its own.");
    s.attr("aligned", aligned, "Pixel centers lie at halves, and regions may be under a pixel.");
  }

  void infer_shapes(Shapes& s) const override {
    check_feature_map(s);
    const int64_t shared = position_sensitive ? bin_rows * bin_columns : 1;
    require(s.in()[1] % shared == 0, "the channels of ", s.in(), " do not divide among ", shared,
            " bins");
    infer_pooled(s, s.in()[1] / shared);
  }

  // A bin's samples form a grid, so a pixel's weight is its row's times its column's.
  template <class T>
  struct AxisWeights {
    struct Entry {
      int64_t pixel;
      T weight;
    };
    SmallVector<Entry, 64> entries;
    SmallVector<int, 16> starts{0};

    void add(int64_t pixel, T weight) {
      for (int i = entries.size() - 1; i >= std::max(starts.back(), entries.size() - 2); --i) {
        if (entries[i].pixel == pixel) return void(entries[i].weight += weight);
      }
      entries.push_back({pixel, weight});
    }
    Span<Entry> of(int bin) const {
      return {entries.data() + starts[bin], starts[bin + 1] - starts[bin]};
    }
  };

  template <class T>
  AxisWeights<T> weigh(T low, T high, int64_t bins, int64_t extent) const {
    const T shift = aligned ? 0.5 : 0, start = low * T(scale) - shift;
    const T length = high * T(scale) - shift - start;
    require(!aligned || length >= 0, "a region ends at ", static_cast<double>(high),
            ", before its start at ", static_cast<double>(low));
    const T bin = (aligned ? length : std::max<T>(length, 1)) / bins;
    const int64_t samples = sample_ratio > 0 ? sample_ratio : std::max<int64_t>(std::ceil(bin), 1);
    AxisWeights<T> result;
    for (int64_t i = 0; i < bins; ++i) {
      const T edge = start + i * bin;
      int64_t begin = 0, end = samples;
      if (samples > kMostSamplesPerSide) {  // skips the part of a huge bin that is far outside
        begin = std::max(0.0, (-2.0 - edge) / bin * samples - 1);
        end = std::min<double>(samples, (extent + 2.0 - edge) / bin * samples + 1);
      }
      for (int64_t k = begin; k < end; ++k) {
        const T position = edge + (k + T(0.5)) * bin / samples;
        const auto near = Neighbours<T>::clamped(position, extent, -1, extent);
        for (int j = 0; j < near.count; ++j) result.add(near.first + j, near.weights[j] / samples);
      }
      result.starts.push_back(result.entries.size());
    }
    return result;
  }

  template <class T>
  void describe(const Region<T>& region, Samples<T>& bins) const {
    const T* box = region.numbers;
    const AxisWeights<T> rows = weigh(box[1], box[3], bin_rows, region.height);
    const AxisWeights<T> columns = weigh(box[0], box[2], bin_columns, region.width);
    for (int i = 0; i < bin_rows; ++i) {
      for (int j = 0; j < bin_columns; ++j) {
        const int64_t origin = position_sensitive ? bins.size() * region.height * region.width : 0;
        for (const auto& y : rows.of(i)) {
          for (const auto& x : columns.of(j))
            bins.add(y.pixel, x.pixel, y.weight * x.weight, origin);
        }
        bins.close();
      }
    }
  }
};

struct RotatedRoiAlign : RegionSampler<RotatedRoiAlign> {
  static constexpr double kMostSamples = 1 << 24, kRadiansPerDegree = 3.14159265358979323846 / 180;
  Ints size;
  int64_t sampling_ratio = -1;

  void configure(Setup& s) override {
    configure_bins(*this, s, size);
    samples_attr(s, "sampling_ratio", sampling_ratio);
  }

  void infer_shapes(Shapes& s) const override {
    check_feature_map(s);
    infer_pooled(s, s.in()[1], 6);
  }

  template <class T>
  void describe(const Region<T>& region, Samples<T>& bins) const {
    const T* box = region.numbers;
    const T center_x = box[0] * T(scale), center_y = box[1] * T(scale);
    const T width = std::max<T>(box[2] * T(scale), 1), height = std::max<T>(box[3] * T(scale), 1);
    const T cosine = std::cos(box[4] * kRadiansPerDegree),
            sine = std::sin(box[4] * kRadiansPerDegree);
    const T bin_height = height / bin_rows, bin_width = width / bin_columns;
    const int64_t down = sampling_ratio > 0 ? sampling_ratio : int64_t(std::ceil(bin_height));
    const int64_t across = sampling_ratio > 0 ? sampling_ratio : int64_t(std::ceil(bin_width));
    require(1.0 * down * across * bin_rows * bin_columns <= kMostSamples,
            "a region may have at most 2^24 samples, but each of its bins has ", down, " by ",
            across);
    const auto near = [](T position, int64_t extent) {
      return Neighbours<T>::clamped(position, extent, -1, extent);
    };
    for (int64_t bin = 0; bin < bin_rows * bin_columns; ++bin) {
      const T top = bin / bin_columns * bin_height - height / 2;
      const T left = bin % bin_columns * bin_width - width / 2;
      for (int64_t i = 0; i < down; ++i) {
        const T y = top + (i + T(0.5)) * bin_height / down;
        for (int64_t j = 0; j < across; ++j) {
          const T x = left + (j + T(0.5)) * bin_width / across;
          bins.add_point(near(y * cosine - x * sine + center_y, region.height),
                         near(x * cosine + y * sine + center_x, region.width),
                         T(1) / (down * across));
        }
      }
      bins.close();
    }
  }
};

const bool registered[] = {
    define<RoiPooling>("ROIPooling",
                       "The maximum of each bin of each region. A region is a row of (image, left, "
                       "top, right, bottom); one in no image of the batch gives zeros."),
    define<RoiAlign>("_contrib_ROIAlign",
                     "The mean of bilinear samples in each bin of each region. A region is a row "
                     "of (image, left, top, right, bottom); a negative image gives zeros."),
    define<RotatedRoiAlign>("_contrib_RROIAlign",
                            "ROIAlign for rotated regions: rows of (image, x, y, width, height, "
                            "angle), with the center first and the angle in degrees."),
};

}  // namespace
}  // namespace mxl
