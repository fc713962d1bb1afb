// Winograd's convolution. Inputs and weights are transformed into `points` values for each tile and
// channel, which makes one matrix product for each point; those results are transformed back.
#include <atomic>

#include "kernels/filter_panel.h"
#include "kernels/winograd_transforms.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

using V = Lanes<float>;
constexpr int64_t kWidth = kPanelWidth<float>;
constexpr int64_t kSkew = 16;  // keeps the planes of the points out of each other's cache sets

// One axis, with the roles of a transposed convolution already exchanged.
struct Extent {
  Extent(const WindowAxis& axis, bool transposed, int tile)
      : source(transposed ? axis.out : axis.in),
        target(transposed ? axis.in : axis.out),
        pad(transposed ? 2 - axis.pad : axis.pad),
        tiles(ceil_div(target, tile)) {}
  int64_t source, target, pad, tiles;
};

// The packed weights are (panels, points, source channels, panel width).
template <int tile>
void transform_filters(const ConvolutionShape& shape, const float* weights, float* packed) {
  constexpr int size = Winograd<tile>::size;
  constexpr int64_t kChannelsAtOnce = 16;
  const int64_t channels = shape.source_channels();
  const int64_t panels = ceil_div(shape.target_channels(), kWidth);
  parallel_tasks(panels, 2.0 * size * size * channels * kWidth, [&](int64_t panel) {
    const int64_t column = panel * kWidth,
                  width = panel_width<float>(shape.target_channels() - column);
    float taps[9 * kChannelsAtOnce * kWidth];
    for (int64_t first = 0; first < channels; first += kChannelsAtOnce) {
      const Range sources{first, std::min(channels, first + kChannelsAtOnce)};
      gather_panel(shape, weights, sources, column, taps);
      const int64_t count = sources.size() * width, point_size = channels * width + kSkew;
      float* target = packed + panel * size * size * (channels * kWidth + kSkew) + first * width;
      for (int64_t at = 0; at < count; at += kLanes<float>) {
        transform_square<V, 3, size, Winograd<tile>::filter>(
            [&](int i, int j) { return load(taps + (i * 3 + j) * count + at); },
            [&](int i, int j, V x) { store(target + (i * size + j) * point_size + at, x); });
      }
    }
  });
}

template <int tile>
class Convolver {
 public:
  Convolver(const ConvolutionShape& shape, const float* source, const float* packed, float* target,
            const Epilogue<float>& epilogue)
      : rows_(shape.window.height, shape.transposed, tile),
        columns_(shape.window.width, shape.transposed, tile),
        channels_(shape.source_channels()),
        filters_(shape.target_channels()),
        tiles_(shape.batch * rows_.tiles * columns_.tiles),
        source_(source),
        packed_(packed),
        target_(target),
        epilogue_(epilogue),
        zeros_(padded_channels_) {
    std::fill_n(zeros_.data(), padded_channels_, 0);
  }

  bool run() {
    const int64_t panels = ceil_div(filters_, kWidth);
    const double cost = 1.0 * tiles_ * points * channels_ * filters_ / 6;
    const int64_t threads = threads_for(cost);
    // A block's inputs should stay in cache, yet it needs enough tiles to repay reading the
    // weights.
    const int64_t fitting = kBlockBytes * 3 / 2 / (points * channels_ * sizeof(float));
    const int64_t at_once = std::clamp<int64_t>(fitting / kTileRows, 5, 8) * kTileRows;

    if (tiles_ <= at_once) {  // threads share the tiles' inputs, and divide the weights
      const Scratch<float> inputs(points * plane_size(tiles_));
      parallel_for(tiles_, 8.0 * points * channels_, [&](int64_t begin, int64_t end) {
        for (int64_t t = begin; t < end; ++t)
          transform_input(t, &inputs[t * padded_channels_], plane_size(tiles_));
      });
      parallel_tasks(panels, cost / panels, [&](int64_t panel) {
        multiply({0, tiles_}, inputs.data(), {panel, panel + 1});
      });
      return is_finite_;
    }
    const int64_t blocks = round_up(ceil_div(tiles_, at_once), threads);
    const int64_t strips = ceil_div(tiles_, kTileRows);
    parallel_tasks(blocks, cost / blocks, [&](int64_t block) {
      const Range tiles{strips * block / blocks * kTileRows,
                        std::min(tiles_, strips * (block + 1) / blocks * kTileRows)};
      if (tiles.size() == 0) return;
      const Scratch<float> inputs(points * plane_size(at_once));
      for (int64_t t = 0; t < tiles.size(); ++t) {
        transform_input(tiles.begin + t, &inputs[t * padded_channels_], plane_size(tiles.size()));
      }
      multiply(tiles, inputs.data(), {0, panels});
    });
    return is_finite_;
  }

 private:
  static constexpr int size = Winograd<tile>::size, points = size * size;

  struct Place {
    int64_t image, row, column;  // of the tile's first output
  };

  int64_t plane_size(int64_t tiles) const { return tiles * padded_channels_ + kSkew; }

  Place place_of(int64_t index) const {
    const int64_t line = index / columns_.tiles;
    return {line / rows_.tiles, line % rows_.tiles * tile, index % columns_.tiles * tile};
  }

  __attribute__((noinline, flatten)) void transform_input(int64_t index, float* out,
                                                          int64_t plane) const {
    const Place place = place_of(index);
    const float* pixels[size][size];
    for (int i = 0; i < size; ++i) {
      const int64_t y = place.row - rows_.pad + i, line = place.image * rows_.source + y;
      MXL_UNROLL for (int j = 0; j < size; ++j) {
        const int64_t x = place.column - columns_.pad + j;
        const bool inside = y >= 0 && y < rows_.source && x >= 0 && x < columns_.source;
        pixels[i][j] = inside ? source_ + (line * columns_.source + x) * channels_ : zeros_.data();
      }
    }
    for_each_vector<float>(channels_, [&](int64_t c, auto count) {
      transform_square<V, size, size, Winograd<tile>::input>(
          [&](int i, int j) { return load(pixels[i][j] + c, count); },
          [&](int i, int j, V x) { store(out + (i * size + j) * plane + c, x); });
    });
  }

  void multiply(Range tiles, const float* inputs, Range panels) {
    const int64_t plane = plane_size(tiles.size()), product_plane = tiles.size() * kWidth + kSkew;
    const Scratch<float> products(points * product_plane);
    const Scratch<Place> places(tiles.size());
    for (int64_t t = 0; t < tiles.size(); ++t) places[t] = place_of(tiles.begin + t);
    Strip<float> strip;
    strip.depth = strip.b_depth = channels_;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const int64_t column = panel * kWidth;
      strip.columns = panel_width<float>(filters_ - column);
      const int64_t point_size = channels_ * strip.columns + kSkew;
      strip.b = packed_ + panel * points * (channels_ * kWidth + kSkew);
      for (int point = 0; point < points; ++point, strip.b += point_size) {
        strip.c = products.data() + point * product_plane;
        strip.prefetch_block(strip.b + point_size, tiles.size());
        for (int64_t t = 0; t < tiles.size(); t += strip.rows) {
          strip.rows = strip_rows(tiles.size() - t);
          MXL_UNROLL for (int r = 0; r < kTileRows; ++r) {
            strip.a[r] = inputs + point * plane + (t + r) * padded_channels_;
            strip.c_offsets[r] = (t + r) * kWidth;
          }
          multiply_strip(strip);
        }
      }
      V poison = 0;
      for (int64_t t = 0; t < tiles.size(); ++t) {
        poison += transform_output(places[t], column, &products[t * kWidth], product_plane);
      }
      if (sum_lanes(poison) != 0) is_finite_ = false;
    }
  }

  // The result is zero unless some output is not finite.
  __attribute__((noinline, flatten)) V transform_output(Place place, int64_t column,
                                                        const float* products,
                                                        int64_t plane) const {
    const int rows = std::min<int64_t>(tile, rows_.target - place.row);
    const int columns = std::min<int64_t>(tile, columns_.target - place.column);
    const int64_t line = place.image * rows_.target + place.row;
    const int64_t first = (line * columns_.target + place.column) * filters_ + column;
    const Epilogue<float> epilogue = epilogue_;
    const int64_t pixel = filters_, line_size = columns_.target * filters_;
    float* const target = target_;
    V poison = 0;
    for_each_vector<float>(std::min(kWidth, filters_ - column), [&](int64_t c, auto count) {
      V results[tile][tile];
      transform_square<V, size, tile, Winograd<tile>::output>(
          [&](int i, int j) { return load(products + (i * size + j) * plane + c); },
          [&](int i, int j, V x) { results[i][j] = x; });
      for (int i = 0; i < rows; ++i) {
        V line_poison = 0;
        for (int j = 0; j < columns; ++j) {
          const int64_t offset = first + i * line_size + j * pixel + c;
          line_poison += results[i][j] * 0;
          store(target + offset, finish(results[i][j], epilogue, offset, column + c, count), count);
        }
        poison += line_poison;
      }
    });
    return poison;
  }

  const Extent rows_, columns_;
  const int64_t channels_, filters_, tiles_;
  const int64_t padded_channels_ = round_up(channels_, kLanes<float>);
  const float *source_, *packed_;
  float* target_;
  const Epilogue<float>& epilogue_;
  const Scratch<float> zeros_;
  std::atomic<bool> is_finite_{true};
};

}  // namespace

template <Isa, class T>
int winograd_tile(const ConvolutionShape& shape, bool weights_used_once) {
  const Window& w = shape.window;
  const auto fits = [](const WindowAxis& a) {
    return a.kernel == 3 && a.stride == 1 && a.dilate == 1;
  };
  const int64_t channels = shape.source_channels(), filters = shape.target_channels();
  const bool is_flat =
      w.depth.kernel == 1 && w.depth.in == 1 && w.depth.out == 1 && w.depth.pad == 0;
  if (!fits(w.height) || !fits(w.width) || !is_flat || shape.groups > 1) return 0;
  if (channels < 16 || filters < 16 || shape.multiplications() < 2e6) return 0;

  // Costs are in multiplications for each pair of a channel and a filter. A weight that comes from
  // memory takes as long as a dozen of them; making one takes longer still.
  const double fetch = kVectorBytes * 0.4, make = weights_used_once ? 1.5 * kVectorBytes : 0;
  const auto useful_taps = [](const WindowAxis& a) {
    return a.outputs_of(0).size() + a.outputs_of(1).size() + a.outputs_of(2).size();
  };
  double best =
      std::max(1.0 * shape.batch * useful_taps(w.height) * useful_taps(w.width), 9 * fetch) +
      9 * make;
  int choice = 0;
  for (int tile : {2, 4}) {
    const double tiles = 1.0 * shape.batch * Extent(w.height, shape.transposed, tile).tiles *
                         Extent(w.width, shape.transposed, tile).tiles;
    const double transforms = 1.1 + 16.0 / channels + 16.0 / filters;
    const double cost = (tile + 2) * (tile + 2) * (std::max(tiles * transforms, fetch) + make);
    if (cost < best) best = cost, choice = tile;
  }
  return choice;
}
MXL_BUILD_KERNEL(winograd_tile, float);

template <Isa, class T>
int64_t winograd_filters_size(const ConvolutionShape& shape, int tile) {
  return ceil_div(shape.target_channels(), kWidth) * (tile + 2) * (tile + 2) *
         (shape.source_channels() * kWidth + kSkew);
}
MXL_BUILD_KERNEL(winograd_filters_size, float);

template <Isa, class T>
void winograd_filters(const ConvolutionShape& shape, int tile, const T* weights, T* packed) {
  (tile == 2 ? transform_filters<2> : transform_filters<4>)(shape, weights, packed);
}
MXL_BUILD_KERNEL(winograd_filters, float);

template <Isa, class T>
bool winograd(const ConvolutionShape& shape, int tile, const T* source, const T* packed, T* target,
              const Epilogue<T>& epilogue) {
  return tile == 2 ? Convolver<2>(shape, source, packed, target, epilogue).run()
                   : Convolver<4>(shape, source, packed, target, epilogue).run();
}
MXL_BUILD_KERNEL(winograd, float);

}  // namespace mxl
