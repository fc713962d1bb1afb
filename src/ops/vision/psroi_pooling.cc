// The position-sensitive pooling of R-FCN, plain and deformable.
#include "ops/vision/regions.h"

namespace mxl {
namespace {

// Each output channel reads `groups` by `groups` input channels, one for each part of a region.
template <class Self>
struct PositionSensitive : RegionSampler<Self> {
  int64_t channels = 1, groups = 0;

  void channels_attr(Setup& s) {
    s.required("output_dim", channels, "The channels of the output.");
    this->check_count(s, "output_dim", channels, INT32_MAX);
  }
  void bins_attr(Setup& s) {
    s.required("pooled_size", this->bin_rows, "The bins along each side of a region.");
    this->check_count(s, "pooled_size", this->bin_rows);
    s.set(this->bin_columns, this->bin_rows);
  }
  int64_t side() const { return groups == 0 ? this->bin_rows : groups; }

  void infer_shapes(Shapes& s) const override {
    check_feature_map(s);
    s.input(0, s.in().with(1, channels * side() * side()));
    this->infer_pooled(s, channels);
  }

  // Which of a channel's inputs a bin reads.
  int64_t group_of(int64_t row, int64_t column) const {
    return row * side() / this->bin_rows * side() + column * side() / this->bin_rows;
  }

  // Where a region starts along one axis, and how long it is.
  template <class T>
  std::pair<T, T> stretch(T low, T high) const {
    const T start = std::round(low) * T(this->scale), end = (std::round(high) + 1) * T(this->scale);
    return {start, std::max<T>(end - start, 0.1)};
  }
};

struct PsRoiPooling : PositionSensitive<PsRoiPooling> {
  void configure(Setup& s) override {
    declare_inputs(s);
    scale_attr(s);
    channels_attr(s);
    bins_attr(s);
    s.attr("group_size", groups, "The score maps along each side of a region; 0 for pooled_size.");
    check_count(s, "group_size", side());
  }

  template <class T>
  void describe(const Region<T>& region, Samples<T>& bins) const {
    const auto split = [&](T low, T high, int64_t extent) {
      const auto [start, length] = stretch(low, high);
      const T bin = length / bin_rows;
      SmallVector<PixelRange, 8> ranges;
      for (int64_t i = 0; i < bin_rows; ++i) {
        ranges.push_back(PixelRange::covering(i * bin + start, (i + 1) * bin + start, extent));
      }
      return ranges;
    };
    const auto rows = split(region.numbers[1], region.numbers[3], region.height);
    const auto columns = split(region.numbers[0], region.numbers[2], region.width);
    for (int i = 0; i < bin_rows; ++i) {
      for (int j = 0; j < bin_columns; ++j) {
        const int64_t origin = group_of(i, j) * region.height * region.width;
        const T weight = T(1) / (rows[i].size() * columns[j].size());
        for (int64_t y = rows[i].begin; y < rows[i].end; ++y) {
          for (int64_t x = columns[j].begin; x < columns[j].end; ++x)
            bins.add(y, x, weight, origin);
        }
        bins.close();
      }
    }
  }
};

struct DeformablePsRoiPooling : PositionSensitive<DeformablePsRoiPooling> {
  static constexpr int64_t kMostSamples = 1 << 8;
  int64_t part_size = 0, samples = 1;
  double shift_unit = 0;
  bool no_trans = false;

  void configure(Setup& s) override {
    scale_attr(s);
    channels_attr(s);
    s.required("group_size", groups, "The score maps along each side of a region.");
    bins_attr(s);
    s.attr("part_size", part_size, "The shifts along each side of a region; 0 for pooled_size.");
    s.attr("sample_per_part", samples, "The samples along each side of a bin.");
    s.attr("trans_std", shift_unit, "The fraction of a region that a shift of 1 moves a bin by.");
    s.attr("no_trans", no_trans, "Leave out the shifts.");
    check_count(s, "group_size", side());
    check_count(s, "part_size", parts());
    check_count(s, "sample_per_part", samples, kMostSamples);
    declare_inputs(s);
    s.input("trans", !no_trans);
  }

  int64_t parts() const { return part_size == 0 ? bin_rows : part_size; }
  int64_t part_of(int64_t bin) const {
    return bin / bin_rows * parts() / bin_rows * parts() + bin % bin_rows * parts() / bin_rows;
  }

  void infer_shapes(Shapes& s) const override {
    PositionSensitive::infer_shapes(s);
    if (no_trans) return;
    s.input(2, {s.in(1)[0], kUnknown, parts(), parts()});
    const int64_t shifts = s.in(2)[1];
    require(shifts > 0 && shifts % 2 == 0 && channels % (shifts / 2) == 0,
            "trans needs an x and a y for each of some classes that divide output_dim=", channels,
            ", but has the shape ", s.in(2));
  }

  template <class T>
  void describe(const Region<T>& region, Samples<T>& bins) const {
    // The samples of bin i along one axis that are in the map.
    const auto locate = [&](int axis, int64_t i, int64_t part, int64_t extent) {
      const auto [start, length] = stretch(region.numbers[axis], region.numbers[axis + 2]);
      const T shift = region.shifts ? region.shifts[axis * parts() * parts() + part] : 0;
      const T bin = length / bin_rows;
      const T edge = i * bin + (start - T(0.5)) + shift * T(shift_unit) * length;
      SmallVector<Neighbours<T>, 4> found;
      for (int64_t k = 0; k < samples; ++k) {
        const auto near =
            Neighbours<T>::clamped(edge + k * (bin / samples), extent, -0.5, extent - 0.5);
        if (near.count > 0) found.push_back(near);
      }
      return found;
    };
    for (int64_t bin = 0; bin < bin_rows * bin_columns; ++bin) {
      const int64_t i = bin / bin_columns, j = bin % bin_columns;
      const auto rows = locate(1, i, part_of(bin), region.height);
      const auto columns = locate(0, j, part_of(bin), region.width);
      const int64_t origin = group_of(i, j) * region.height * region.width;
      for (const auto& y : rows) {
        for (const auto& x : columns)
          bins.add_point(y, x, T(1) / (rows.size() * columns.size()), origin);
      }
      bins.close();
    }
  }

  void gradient(Backward& b) const override {
    PositionSensitive::gradient(b);
    if (no_trans || !b.wants(2)) return;
    const Array &result = b.allocate(2), &head = b.head();
    result.fill(0);
    visit_float(result.dtype(), [&](auto zero) {
      using T = decltype(zero);
      const Pooling<T> p = pooling<T>(b);
      T* all_shifts = result.mutable_data<T>();
      parallel_tasks(p.count * p.groups, 50 * (p.group_size + 10) * p.bins, [&](int64_t task) {
        const int64_t r = task / p.groups, group = task % p.groups;
        Samples<T> bins(p.data.shape(3), true);
        const T* pixels = p.data.template data<T>() + p.describe(r, group, bins);
        const auto slopes = bins.slopes(p.pixels(pixels), p.pooled(head.data<T>(), r, group));
        const T* box = p.regions.template data<T>() + 5 * r + 1;
        const T x_unit = shift_unit * stretch(box[0], box[2]).second;
        const T y_unit = shift_unit * stretch(box[1], box[3]).second;
        T* shifts = all_shifts + p.shifts_at(r, group);
        for (int64_t bin = 0; bin < p.bins; ++bin) {
          shifts[part_of(bin)] += slopes[bin].x * x_unit;
          shifts[parts() * parts() + part_of(bin)] += slopes[bin].y * y_unit;
        }
      });
    });
  }
};

const bool registered[] = {
    define<PsRoiPooling>("_contrib_PSROIPooling",
                         "The mean of each bin of each region, each bin in a score map of its own. "
                         "A region is a row of (image, left, top, right, bottom)."),
    define<DeformablePsRoiPooling>("_contrib_DeformablePSROIPooling",
                                   "PSROIPooling by bilinear samples, in bins that trans shifts."),
};

}  // namespace
}  // namespace mxl
