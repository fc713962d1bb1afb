// Winograd's convolution. Inputs and weights are transformed into some points for each tile and
// channel, which makes one matrix product for each point; those results are transformed back.
#include <atomic>

#include "kernels/filter_panel.h"
#include "kernels/winograd_tiles.h"

namespace mxl {
namespace {

using V = Lanes<float>;
constexpr int64_t kWidth = kPanelWidth<float>;
constexpr int64_t kLongestSum = 256;
constexpr int kMostTaps = 25, kMostOutputs = 16;

// The packed weights are (panels, points, source channels, panel width).
int64_t panel_size(const ConvolutionShape& shape, const WinogradForm& form) {
  return form.points() * (shape.source_channels() * kWidth + kSkew);
}

void transform_panel(const ConvolutionShape& shape, const WinogradForm& form, const float* weights,
                     int64_t column, float* panel) {
  constexpr int64_t kChannelsAtOnce = 256 / kWidth;
  const int64_t channels = shape.source_channels();
  const int64_t width = panel_width<float>(shape.target_channels() - column);
  float gathered[kMostTaps * kChannelsAtOnce * kWidth];
  const float* taps[kMostTaps];
  for (int64_t first = 0; first < channels; first += kChannelsAtOnce) {
    const Range sources{first, std::min(channels, first + kChannelsAtOnce)};
    const int64_t count = sources.size() * width;
    gather_panel(shape, weights, sources, column, gathered);
    for (int i = 0; i < shape.window.taps(); ++i) taps[i] = gathered + i * count;
    form.from_taps(taps, 0, count, panel + first * width, channels * width + kSkew);
  }
}

// A block's inputs should stay in cache, yet it needs enough tiles to repay reading the weights.
int64_t tiles_at_once(const ConvolutionShape& shape, const WinogradForm& form) {
  const int64_t bytes = form.points() * shape.source_channels() * sizeof(float);
  return std::clamp<int64_t>(kBlockBytes * 3 / 2 / bytes / kTileRows, 5, 8) * kTileRows;
}

class Convolver {
 public:
  Convolver(const ConvolutionShape& shape, int tile, const float* source,
            const WinogradWeights<float>& weights, float* target, const Epilogue<float>& epilogue)
      : shape_(shape),
        tiles_(shape, tile),
        source_(source),
        weights_(weights),
        target_(target),
        epilogue_(epilogue) {}

  bool run() {
    const int64_t panels = ceil_div(tiles_.filters, kWidth), count = tiles_.count;
    const double cost = 1.0 * count * points_ * tiles_.channels * tiles_.filters / 6;
    const int64_t threads = threads_for(cost), at_once = tiles_at_once(shape_, tiles_.form);

    // Threads share whichever is smaller, the inputs or the weights, and divide the other.
    if (!weights_.packed || (count <= at_once && count * 4 < tiles_.filters)) {
      const Scratch<float> inputs(points_ * plane_size(count));
      parallel_for(count, 8.0 * points_ * tiles_.channels, [&](int64_t begin, int64_t end) {
        transform_inputs({begin, end}, &inputs[begin * row_size_], plane_size(count));
      });
      parallel_tasks(panels, cost / panels, [&](int64_t panel) {
        multiply({0, count}, inputs.data(), {panel, panel + 1});
      });
      return is_finite_;
    }
    const int64_t blocks = round_up(ceil_div(count, at_once), threads);
    const int64_t unit = count > at_once ? kTileRows : 1, units = ceil_div(count, unit);
    parallel_tasks(blocks, cost / blocks, [&](int64_t block) {
      const Range own{units * block / blocks * unit,
                      std::min(count, units * (block + 1) / blocks * unit)};
      if (own.size() == 0) return;
      const Scratch<float> inputs(points_ * plane_size(std::min(count, at_once)));
      transform_inputs(own, inputs.data(), plane_size(own.size()));
      multiply(own, inputs.data(), {0, panels});
    });
    return is_finite_;
  }

 private:
  int64_t plane_size(int64_t tiles) const { return tiles * row_size_ + kSkew; }

  void transform_inputs(Range own, float* out, int64_t plane) const {
    for (int64_t t = own.begin; t < own.end; ++t, out += row_size_) {
      tiles_.form.from_inputs(tiles_.inputs(source_, tiles_.place_of(t)).pixels, 0, tiles_.channels,
                              out, plane);
    }
  }

  void multiply(Range own, const float* inputs, Range panels) {
    const int64_t count = own.size(), size = panel_size(shape_, tiles_.form);
    const int64_t plane = plane_size(count), product_plane = count * kWidth + kSkew;
    const Scratch<float> products(points_ * product_plane), made(weights_.packed ? 0 : size);
    const Scratch<Tiles::Place> places(count);
    for (int64_t t = 0; t < count; ++t) places[t] = tiles_.place_of(own.begin + t);
    Strip<float> strip;
    strip.b_depth = tiles_.channels;
    // The transforms magnify rounding errors, which grow with the length of a sum.
    const int64_t depth = ceil_div(strip.b_depth, ceil_div(strip.b_depth, kLongestSum));
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const int64_t column = panel * kWidth;
      GradualFetch next;
      if (!weights_.packed) {
        transform_panel(shape_, tiles_.form, weights_.plain, column, made.data());
        const int64_t strips =
            points_ * ceil_div(strip.b_depth, depth) * ceil_div(count, kTileRows);
        next = panel_fetch(shape_, weights_.plain, column + kWidth, strips);
      }
      strip.columns = panel_width<float>(tiles_.filters - column);
      strip.b = weights_.packed ? weights_.packed + panel * size : made.data();
      const int64_t point_size = tiles_.channels * strip.columns + kSkew;
      for (int point = 0; point < points_; ++point, strip.b += point_size) {
        strip.c = products.data() + point * product_plane;
        strip.prefetch_block(strip.b + point_size, count);
        for (int64_t first = 0; first < strip.b_depth; first += depth) {
          strip.b_first_row = first;
          strip.depth = std::min(depth, strip.b_depth - first);
          strip.accumulate = first > 0;
          multiply_rows(strip, inputs + point * plane + first, row_size_, count, kWidth, next);
        }
      }
      write_outputs(places.data(), count, column, products.data(), product_plane);
    }
  }

  __attribute__((noinline)) void write_outputs(const Tiles::Place* places, int64_t tiles,
                                               int64_t column, const float* products,
                                               int64_t plane) {
    const int tile = tiles_.form.tile;
    const int64_t filters = tiles_.filters, height = tiles_.rows.target,
                  width = tiles_.columns.target;
    float* const target = target_;
    float results[kMostOutputs * kWidth];
    V poison = 0;
    for (const Tiles::Place* place = places; place < places + tiles; ++place, products += kWidth) {
      const int64_t count = std::min(kWidth, filters - column);
      poison += tiles_.form.to_outputs(products, plane, count, results, kWidth);
      const int rows = std::min<int64_t>(tile, height - place->row);
      const int columns = std::min<int64_t>(tile, width - place->column);
      const int64_t first = (place->image * height + place->row) * width + place->column;
      for_each_vector<float>(count, [&](int64_t c, auto lanes) {
        const Finisher<float> finish(epilogue_, column + c, lanes);
        for (int i = 0; i < rows; ++i) {
          int64_t offset = (first + i * width) * filters + column + c;
          const float* result = results + i * tile * kWidth + c;
          for (int j = 0; j < columns; ++j, offset += filters, result += kWidth) {
            store(target + offset, finish(load(result), offset, lanes), lanes);
          }
        }
      });
    }
    if (sum_lanes(poison) != 0) is_finite_ = false;
  }

  const ConvolutionShape& shape_;
  const Tiles tiles_;
  const int points_ = tiles_.form.points();
  const int64_t row_size_ = round_up(tiles_.channels, kLanes<float>);
  const float* source_;
  const WinogradWeights<float> weights_;
  float* target_;
  const Epilogue<float>& epilogue_;
  std::atomic<bool> is_finite_{true};
};

}  // namespace

template <Isa, class T>
int winograd_tile(const ConvolutionShape& shape, bool weights_used_once) {
  // A weight that comes from memory takes as long as a dozen multiplications, and so does making
  // one. Fetching overlaps the arithmetic only in part.
  const double each = kVectorBytes * 0.4;
  return cheapest_tile(shape, [&](int weights, double products) {
    if (weights_used_once) return products + weights * each;
    return std::max(products, weights * each) + std::min(products, weights * each) / 2;
  });
}
MXL_BUILD_KERNEL(winograd_tile, float);

template <Isa, class T>
bool winograd_can_stream(const ConvolutionShape& shape, int tile) {
  return Tiles(shape, tile).count * 2 <= shape.target_channels();
}
MXL_BUILD_KERNEL(winograd_can_stream, float);

template <Isa, class T>
int64_t winograd_filters_size(const ConvolutionShape& shape, int tile) {
  return ceil_div(shape.target_channels(), kWidth) *
         panel_size(shape, *winograd_form(tile, shape.window.width.kernel));
}
MXL_BUILD_KERNEL(winograd_filters_size, float);

template <Isa, class T>
void winograd_filters(const ConvolutionShape& shape, int tile, const T* weights, T* packed) {
  const WinogradForm& form = *winograd_form(tile, shape.window.width.kernel);
  const int64_t size = panel_size(shape, form);
  parallel_tasks(ceil_div(shape.target_channels(), kWidth), 2.0 * size, [&](int64_t panel) {
    transform_panel(shape, form, weights, panel * kWidth, packed + panel * size);
  });
}
MXL_BUILD_KERNEL(winograd_filters, float);

template <Isa, class T>
bool winograd(const ConvolutionShape& shape, int tile, const T* source, WinogradWeights<T> weights,
              T* target, const Epilogue<T>& epilogue) {
  return Convolver(shape, tile, source, weights, target, epilogue).run();
}
MXL_BUILD_KERNEL(winograd, float);

}  // namespace mxl
