// What the operators that pool regions of interest share.
#pragma once

#include "ops/vision/samples.h"

namespace mxl {

// The inputs are a feature map and rows that each hold an image's position and a region in it.
// The output has `bin_rows` by `bin_columns` bins for each region and channel.
struct RegionOperator : Operator {
  static constexpr int64_t kMostBins = 1 << 15;  // along one side
  double scale = 1;
  int64_t bin_rows = 1, bin_columns = 1;

  void declare_inputs(Setup& s) {
    s.input("data");
    s.index("rois");
  }
  void scale_attr(Setup& s) {
    s.required("spatial_scale", scale, "What takes the regions to the feature map's pixels.");
  }
  static void check_count(Setup& s, const char* name, int64_t count, int64_t most = kMostBins) {
    s.check(count > 0 && count <= most, name, " must be from 1 to ", most, ", not ", count);
  }

  void infer_pooled(Shapes& s, int64_t channels, int64_t numbers = 5) const {
    s.input(1, {kUnknown, numbers});
    s.output({s.in(1)[0], channels, bin_rows, bin_columns});
  }
  void infer_dtypes(DTypes& d) const override {
    d.all_same();
    if (d.in(1) == DType::unknown) d.input(1, d.in(0));
  }

  // The regions in the data's dtype. Refuses coordinates that cannot be rounded to integers.
  Array checked_regions(const Array& data, const Array& regions) const {
    const Array converted = regions.converted(data.dtype());
    visit_float(data.dtype(), [&](auto zero) {
      const auto* values = converted.data<decltype(zero)>();
      for (int64_t i = 0, count = regions.size(); i < count; ++i) {
        require(std::abs(values[i]) * std::max(std::abs(scale), 1.0) < 1e9,
                "regions must be finite, and below 1e9 when scaled, but one holds ",
                static_cast<double>(values[i]));
      }
    });
    return converted;
  }
};

// An operator whose bins are weighted sums of pixels. `Self` provides
//   template <class T> void describe(const Region<T>& region, Samples<T>& bins) const;
// which closes one sample for each bin. A region whose image is negative is padding, and gives 0.
template <class Self>
struct RegionSampler : RegionOperator {
  template <class T>
  struct Region {
    const T* numbers;  // after the image
    const T* shifts;   // of the third input, for this region and group
    int64_t height, width;
  };

  // How the arrays of one call are divided. An output channel reads `input_stride` elements, and
  // each group of channels has its own shifts.
  template <class T>
  struct Pooling {
    const Self& op;
    const Array &data, regions, shifts;
    const int64_t count, channels, bins, groups, group_size, input_stride;

    Pooling(const Self& self, const Array& x, const Array& rois, const Array& trans,
            const Shape& out)
        : op(self),
          data(x),
          regions(self.checked_regions(x, rois)),
          shifts(trans),
          count(out[0]),
          channels(out[1]),
          bins(out.elements(2, 4)),
          groups(trans ? trans.shape(1) / 2 : 1),
          group_size(channels / groups),
          input_stride(x.shape().elements(1, 4) / channels) {}

    // Fills `samples`, and gives the offset in the data of the group's first channel.
    int64_t describe(int64_t r, int64_t group, Samples<T>& samples) const {
      const T* row = regions.template data<T>() + r * regions.shape(1);
      const int64_t image = row[0];
      require(image < data.shape(0), "a region is in image ", image, " of ", data.shape(0));
      samples.clear();
      if (image < 0) {
        while (samples.size() < bins) samples.close();
        return 0;
      }
      const T* own_shifts = shifts ? shifts.template data<T>() + shifts_at(r, group) : nullptr;
      op.describe(Region<T>{row + 1, own_shifts, data.shape(2), data.shape(3)}, samples);
      return (image * channels + group * group_size) * input_stride;
    }
    int64_t shifts_at(int64_t r, int64_t group) const {
      return (r * groups + group) * 2 * shifts.shape().elements(2, 4);
    }
    template <class U>
    Channels<U> pixels(U* first) const {
      return {first, input_stride, group_size};
    }
    template <class U>
    Channels<U> pooled(U* out, int64_t r, int64_t group) const {
      return {out + (r * channels + group * group_size) * bins, bins, group_size};
    }
  };

  template <class T>
  Pooling<T> pooling(const Backward& b) const {
    return {static_cast<const Self&>(*this), b.in(0), b.in(1),
            b.num_inputs() > 2 ? b.in(2) : Array(), b.out().shape()};
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const Pooling<T> p(static_cast<const Self&>(*this), in[0], in[1],
                         in.size() > 2 ? in[2] : Array(), out[0].shape());
      T* result = out[0].mutable_data<T>();
      parallel_tasks(p.count * p.groups, 50 * (p.group_size + 10) * p.bins, [&](int64_t task) {
        const int64_t r = task / p.groups, group = task % p.groups;
        Samples<T> samples(in[0].shape(3));
        const int64_t first = p.describe(r, group, samples);
        samples.gather(p.pixels(in[0].data<T>() + first), p.pooled(result, r, group));
      });
    });
  }

  // Regions overlap, so threads divide the channels instead.
  void gradient(Backward& b) const override {
    if (!b.wants(0)) return;
    const Array &result = b.allocate(0), &head = b.head();
    result.fill(0);
    visit_float(result.dtype(), [&](auto zero) {
      using T = decltype(zero);
      const Pooling<T> p = pooling<T>(b);
      T* pixels = result.mutable_data<T>();
      parallel_for(p.group_size, 50 * p.count * p.groups * p.bins, [&](int64_t begin, int64_t end) {
        Samples<T> samples(result.shape(3));
        for (int64_t task = 0; task < p.count * p.groups; ++task) {
          const int64_t r = task / p.groups, group = task % p.groups;
          const int64_t first = p.describe(r, group, samples);
          samples.scatter(p.pooled(head.data<T>(), r, group).part(begin, end),
                          p.pixels(pixels + first).part(begin, end));
        }
      });
    });
  }
};

// The pixels from `begin` up to `end` along one axis.
struct PixelRange {
  int64_t begin, end;

  // Those within the map that a bin touches.
  template <class T>
  static PixelRange covering(T low, T high, int64_t size, int64_t origin = 0) {
    const auto inside = [&](T edge) {
      return std::clamp<int64_t>(origin + int64_t(edge), 0, size);
    };
    return {inside(std::floor(low)), inside(std::ceil(high))};
  }
  int64_t size() const { return std::max<int64_t>(end - begin, 0); }
};

}  // namespace mxl
