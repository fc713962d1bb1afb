// The direct convolution. Target pixels that use the same taps (the inside of an image, each edge,
// each phase of a stride) go through the tile together, with one segment for each tap.
#include "kernels/convolution.h"

#include <numeric>
#include <vector>

#include "kernels/filter_panel.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

// Along one axis, which taps each target position uses and where the first of them reads.
struct AxisTaps {
  struct Kind {
    int64_t first_tap, taps;
    int64_t first_target, targets;  // these targets are `target_step` apart
    int64_t first_source;           // and their sources `source_step`
  };

  AxisTaps(const WindowAxis& axis, bool transposed)
      : sources(transposed ? axis.out : axis.in), targets(transposed ? axis.in : axis.out) {
    const int64_t common = transposed ? std::gcd(axis.stride, axis.dilate) : 1;
    tap_step = transposed ? axis.stride / common : 1;
    reach_step = axis.dilate / common;
    (transposed ? target_step : source_step) = axis.stride;
    for (int64_t phase = 0; phase < std::min(target_step, targets); ++phase) {
      for (int64_t target = phase; target < targets; target += target_step) {
        const Kind kind = transposed ? transposed_kind(axis, target) : forward_kind(axis, target);
        if (target > phase && kinds.back().first_tap == kind.first_tap &&
            kinds.back().taps == kind.taps) {
          ++kinds.back().targets;
        } else {
          kinds.push_back(kind);
        }
      }
    }
  }

  static Kind forward_kind(const WindowAxis& axis, int64_t target) {
    const int64_t start = axis.input(target, 0);
    if (start >= 0 && axis.input(target, axis.kernel - 1) < axis.in) {
      return {0, axis.kernel, target, 1, start};
    }
    const int64_t first = start < 0 ? ceil_div(-start, axis.dilate) : 0;
    const int64_t end = std::min(axis.kernel, ceil_div(axis.in - start, axis.dilate));
    return first < end ? Kind{first, end - first, target, 1, axis.input(target, first)}
                       : Kind{0, 0, target, 1, 0};
  }

  // Taps are counted in reverse, as they are packed.
  static Kind transposed_kind(const WindowAxis& axis, int64_t target) {
    Kind kind{0, 0, target, 1, 0};
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t reach = target - axis.input(0, tap);
      if (reach < 0 || reach % axis.stride != 0 || reach / axis.stride >= axis.out) continue;
      kind = {axis.kernel - 1 - tap, kind.taps + 1, target, 1, reach / axis.stride};
    }
    return kind;
  }

  // Which of a kind's targets lie in a range of positions.
  Range within(const Kind& kind, Range range) const {
    const auto first_at = [&](int64_t position) {
      return std::clamp<int64_t>(ceil_div(position - kind.first_target, target_step), 0,
                                 kind.targets);
    };
    return {first_at(range.begin), first_at(range.end)};
  }
  int64_t target(const Kind& kind, int64_t i) const { return kind.first_target + i * target_step; }
  int64_t source(const Kind& kind, int64_t i) const { return kind.first_source + i * source_step; }

  int64_t sources, targets;
  int64_t tap_step, reach_step;  // from one tap in use to the next, in the window and in the source
  int64_t target_step = 1, source_step = 1;
  std::vector<Kind> kinds;
};

// How weights are cut into blocks that fit the cache. A block has either all source channels or
// only one panel, so that each is contiguous.
template <class T>
struct Blocking {
  explicit Blocking(const ConvolutionShape& shape) {
    const int64_t channels = shape.source_channels();
    const int64_t panel_bytes = shape.window.taps() * channels * kPanelWidth<T> * sizeof(T);
    depth = ceil_div(channels, ceil_div(panel_bytes, kBlockBytes));
    width = std::max<int64_t>(1, kBlockBytes / panel_bytes) * kPanelWidth<T>;
    group_size = shape.window.taps() * channels * round_up(shape.target_channels(), kLanes<T>);
  }
  int64_t depth, width, group_size;
};

// Whole images, or some rows of each plane of one image.
struct Region {
  Range images, rows;
};

template <class T>
class Direct {
 public:
  Direct(const ConvolutionShape& shape, const T* source, const T* packed, T* target,
         const Epilogue<T>& epilogue)
      : shape_(shape),
        planes_(shape.window.depth, shape.transposed),
        rows_(shape.window.height, shape.transposed),
        columns_(shape.window.width, shape.transposed),
        source_(source),
        packed_(packed),
        target_(target),
        epilogue_(epilogue),
        blocking_(shape) {}

  void run() const {
    const bool depthwise = shape_.is_depthwise();
    const int64_t blocks = depthwise ? 1 : ceil_div(shape_.target_channels(), blocking_.width);
    const int64_t groups = depthwise ? 1 : shape_.groups, tasks_per_region = groups * blocks;
    const double cost =
        shape_.multiplications() / (depthwise ? 3 : 6) +
        1.0 * shape_.batch * shape_.target_pixels() * shape_.groups * shape_.target_channels();

    // A region has enough pixels to repay reading the weights, and few enough to stay in cache.
    // Of small images it takes several, so that their corners fill the tile too.
    const int64_t whole_images =
        shape_.target_pixels() <= 256 ? kTileRows * shape_.target_pixels() : 0;
    const int64_t pixels = std::max<int64_t>(blocks > 1 ? 512 : 384, whole_images),
                  threads = threads_for(cost);
    int64_t image_parts = ceil_div(shape_.batch * shape_.target_pixels(), pixels);
    if (image_parts * tasks_per_region % threads != 0) image_parts = round_up(image_parts, threads);
    const int64_t most_row_parts = round_up(ceil_div(rows_.targets, 2 * kTileRows), threads);
    const int64_t row_parts =
        std::min({ceil_div(image_parts, shape_.batch), most_row_parts, rows_.targets});
    image_parts = std::min(image_parts, shape_.batch);
    const auto part = [](int64_t total, int64_t parts, int64_t i) {
      return Range{total * i / parts, total * (i + 1) / parts};
    };

    const int64_t tasks = image_parts * row_parts * tasks_per_region;
    parallel_tasks(tasks, cost / tasks, [&](int64_t task) {
      const Scratch<Segment> segments(shape_.window.taps() * kShortestSegment);
      const int64_t index = task / tasks_per_region;
      const Region region{part(shape_.batch, image_parts, index / row_parts),
                          part(rows_.targets, row_parts, index % row_parts)};
      depthwise ? run_depthwise(region, segments.data())
                : run_block(region, task / blocks % groups, task % blocks * blocking_.width,
                            segments.data());
    });
  }

 private:
  using Kind = AxisTaps::Kind;

  void run_depthwise(Region region, Segment* segments) const {
    Strip<T> strip;
    strip.b = packed_;
    strip.columns = shape_.groups;
    strip.c = target_;
    strip.epilogue = &epilogue_;
    for_each_kind(region, source_, 1, false, segments, strip, multiply_depthwise<T>);
  }

  void run_block(Region region, int64_t group, int64_t column, Segment* segments) const {
    const int64_t channels = shape_.source_channels(), taps = shape_.window.taps();
    const int64_t first_column = group * shape_.target_channels() + column;
    const Epilogue<T> epilogue = epilogue_.from(first_column, first_column);
    Strip<T> strip;
    strip.b_depth = taps * channels;
    strip.b = packed_ + group * blocking_.group_size + column * strip.b_depth;
    strip.columns = std::min(blocking_.width, shape_.target_channels() - column);
    strip.c = target_ + first_column;
    for (int64_t first = 0; first < channels; first += blocking_.depth) {
      const int64_t depth = std::min(blocking_.depth, channels - first);
      strip.b_first_row = first * taps;
      strip.accumulate = first > 0;
      strip.epilogue = first + depth == channels ? &epilogue : nullptr;
      if (shape_.groups * blocking_.group_size * sizeof(T) > 2 * kBlockBytes) {
        strip.prefetch_block(
            strip.b + (first + depth) * taps * round_up(strip.columns, kLanes<T>),
            region.images.size() * planes_.targets * region.rows.size() * columns_.targets);
      }
      // Neighbouring taps make one segment if nothing lies between them, in a or in b.
      const bool merges =
          depth == shape_.groups * channels && columns_.tap_step == 1 && columns_.reach_step == 1;
      for_each_kind(region, source_ + group * channels + first, depth, merges, segments, strip,
                    multiply_strip<T>);
    }
  }

  template <class Multiply>
  void for_each_kind(Region region, const T* source, int64_t depth, bool merges, Segment* segments,
                     Strip<T>& strip, Multiply multiply) const {
    strip.segments = segments;
    for (const Kind& plane : planes_.kinds) {
      for (const Kind& row : rows_.kinds) {
        const Range rows = rows_.within(row, region.rows);
        if (rows.size() == 0) continue;
        for (const Kind& column : columns_.kinds) {
          strip.depth = merges ? depth * column.taps : depth;
          const int64_t runs = merges ? std::min<int64_t>(column.taps, 1) : column.taps;
          strip.num_segments = list_segments(plane, row, column, runs, depth, segments);
          if (!shape_.is_depthwise()) split_if_short(strip, segments);
          multiply_kind({region.images, rows}, plane, row, column, source, strip, multiply);
        }
      }
    }
  }

  int64_t list_segments(const Kind& plane, const Kind& row, const Kind& column, int64_t runs,
                        int64_t depth, Segment* segments) const {
    const Window& window = shape_.window;
    int64_t count = 0;
    for (int64_t z = 0; z < plane.taps; ++z) {
      for (int64_t y = 0; y < row.taps; ++y) {
        const int64_t line = z * planes_.reach_step * rows_.sources + y * rows_.reach_step;
        const int64_t tap_line = (plane.first_tap + z * planes_.tap_step) * window.height.kernel +
                                 row.first_tap + y * rows_.tap_step;
        for (int64_t x = 0; x < runs; ++x) {
          segments[count++] = {
              (line * columns_.sources + x * columns_.reach_step) * source_pixel_,
              (tap_line * window.width.kernel + column.first_tap + x * columns_.tap_step) * depth};
        }
      }
    }
    return count;
  }

  // Here the region's rows are counted within their kind.
  template <class Multiply>
  void multiply_kind(Region region, const Kind& plane, const Kind& row, const Kind& column,
                     const T* source, Strip<T>& strip, Multiply multiply) const {
    int64_t left = region.images.size() * plane.targets * region.rows.size() * column.targets;
    const int64_t a_step = columns_.source_step * source_pixel_;
    const int64_t c_step = columns_.target_step * target_pixel_;
    int filled = 0;
    strip.rows = strip_rows(left);
    for (int64_t image = region.images.begin; image < region.images.end; ++image) {
      for (int64_t z = 0; z < plane.targets; ++z) {
        const int64_t from_plane = image * planes_.sources + planes_.source(plane, z);
        const int64_t to_plane = image * planes_.targets + planes_.target(plane, z);
        for (int64_t y = region.rows.begin; y < region.rows.end; ++y) {
          const int64_t from = from_plane * rows_.sources + rows_.source(row, y);
          const int64_t to = to_plane * rows_.targets + rows_.target(row, y);
          int64_t a = (from * columns_.sources + column.first_source) * source_pixel_;
          int64_t c = (to * columns_.targets + column.first_target) * target_pixel_;
          for (int64_t x = column.targets; x > 0; --x, a += a_step, c += c_step) {
            strip.a[filled] = source + a;
            strip.c_offsets[filled] = c;
            if (++filled < strip.rows) continue;
            multiply(strip);
            left -= std::exchange(filled, 0);
            strip.rows = strip_rows(left);
          }
        }
      }
    }
  }

  const ConvolutionShape& shape_;
  const AxisTaps planes_, rows_, columns_;
  const T *source_, *packed_;
  T* target_;
  const Epilogue<T>& epilogue_;
  const Blocking<T> blocking_;
  const int64_t source_pixel_ = shape_.groups * shape_.source_channels();
  const int64_t target_pixel_ = shape_.groups * shape_.target_channels();
};

}  // namespace

template <Isa, class T>
int64_t packed_filters_size(const ConvolutionShape& shape) {
  return shape.groups *
         (shape.is_depthwise() ? shape.window.taps() : Blocking<T>(shape).group_size);
}
MXL_BUILD_FLOAT_KERNELS(packed_filters_size);

template <Isa, class T>
void pack_filters(const ConvolutionShape& shape, const T* weights, T* packed) {
  const int64_t taps = shape.window.taps(), channels = shape.source_channels();
  if (shape.is_depthwise()) {
    const int64_t first = shape.transposed ? (taps - 1) * shape.groups : 0;
    return transpose<kIsa>(weights, taps, packed + first,
                           shape.transposed ? -shape.groups : shape.groups, shape.groups, taps);
  }
  const Blocking<T> blocking(shape);
  const int64_t panels = ceil_div(shape.target_channels(), kPanelWidth<T>);
  const double cost = 3.0 * taps * channels * kPanelWidth<T>;
  parallel_for(shape.groups * panels, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t group = task / panels, column = task % panels * kPanelWidth<T>;
      const int64_t width = panel_width<T>(shape.target_channels() - column);
      T* panel = packed + group * blocking.group_size + column * taps * channels;
      for (int64_t first = 0; first < channels; first += blocking.depth) {
        gather_panel(shape, weights + group * shape.filters * shape.channels * taps,
                     {first, std::min(channels, first + blocking.depth)}, column,
                     panel + first * taps * width);
      }
    }
  });
}
MXL_BUILD_FLOAT_KERNELS(pack_filters);

template <Isa, class T>
void convolve(const ConvolutionShape& shape, const T* source, const T* packed, T* target,
              const Epilogue<T>& epilogue) {
  Direct<T>(shape, source, packed, target, epilogue).run();
}
MXL_BUILD_FLOAT_KERNELS(convolve);

}  // namespace mxl
