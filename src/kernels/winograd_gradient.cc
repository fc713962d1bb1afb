// The gradient of a convolution's weights by Winograd's method: for each point, the transformed
// inputs of all tiles, transposed, times the transformed head. The results are transformed to taps.
#include <atomic>

#include "kernels/partial_sums.h"
#include "kernels/tile.h"
#include "kernels/transpose.h"
#include "kernels/winograd_tiles.h"

namespace mxl {
namespace {

constexpr int64_t kWidth = kPanelWidth<float>;
constexpr int64_t kTilesAtOnce = 128;
// The products of this many channels and filters stay in cache until they have become taps.
constexpr int64_t kGroup = 48, kColumns = std::max<int64_t>(32, kWidth);

// The sum over some tiles, for some filters.
class TileSum {
 public:
  TileSum(const Tiles& tiles, Range filters, int64_t most_tiles)
      : tiles_(tiles),
        filters_(filters),
        inputs_(round_up(tiles.channels, kGroup) * points_ * (most_tiles | 1)),
        heads_(round_up(filters.size(), kWidth) * points_ * (most_tiles | 1)) {}

  // False if a result is not finite.
  bool run(const float* input, const float* head, Range own, bool adds, float* weights) {
    transform(input, head, own);
    Lanes<float> poison = 0;
    for (int64_t column = 0; column < filters_.size(); column += kColumns) {
      const int64_t columns = std::min(kColumns, filters_.size() - column);
      for (int64_t first = 0; first < tiles_.channels; first += kGroup) {
        const int64_t rows = std::min(kGroup, tiles_.channels - first);
        float* const target = weights + (column * tiles_.channels + first) * taps_;
        multiply(first, rows, column, columns,
                 {target, columns, rows * taps_, tiles_.channels * taps_,
                  points_ * ceil_div(rows, kTileRows)});
        for (int64_t row = 0; row < rows; ++row) {
          poison += tiles_.form.to_taps(&products_[row * kColumns], kPlane, columns,
                                        &sums_[row * taps_ * kColumns], kColumns);
        }
        write(rows * taps_, columns, adds, target);
      }
    }
    return sum_lanes(poison) == 0;
  }

 private:
  static constexpr int64_t kPlane = kGroup * kColumns + kSkew;

  // Both are laid out as (groups of channels or panels of filters, points, tiles, width).
  void transform(const float* input, const float* head, Range own) {
    count_ = own.size();
    depth_ = count_ | 1;  // an odd number keeps the points out of each other's cache sets
    for (int64_t t = 0; t < count_; ++t) {
      const Tiles::Place place = tiles_.place_of(own.begin + t);
      const Tiles::Square inputs = tiles_.inputs(input, place), heads = tiles_.outputs(head, place);
      for (int64_t c = 0; c < tiles_.channels; c += kGroup) {
        tiles_.form.from_inputs(inputs.pixels, c, std::min(kGroup, tiles_.channels - c),
                                &inputs_[c * points_ * depth_ + t * kGroup], depth_ * kGroup);
      }
      for (int64_t c = 0; c < filters_.size(); c += kWidth) {
        const int64_t left = filters_.size() - c, width = panel_width<float>(left);
        tiles_.form.from_outputs(heads.pixels, filters_.begin + c, std::min(kWidth, left),
                                 &heads_[c * points_ * depth_ + t * width], depth_ * width);
      }
    }
  }

  void multiply(int64_t first, int64_t rows, int64_t column, int64_t columns,
                GradualFetch target) const {
    Strip<float> strip;
    strip.a_step = kGroup;
    strip.depth = count_;
    strip.b_depth = points_ * depth_;
    strip.b = &heads_[column * strip.b_depth];
    strip.columns = round_up(columns, kLanes<float>);
    for (int point = 0; point < points_; ++point) {
      strip.b_first_row = point * depth_;
      strip.c = &products_[point * kPlane];
      multiply_rows(strip, &inputs_[(first * points_ + point * kGroup) * depth_], 1, rows, kColumns,
                    target);
    }
  }

  // Turns the sums, which have a column for each filter, into parts of the filters.
  void write(int64_t length, int64_t columns, bool adds, float* weights) const {
    const int64_t stride = tiles_.channels * taps_;
    if (!adds) return transpose<kIsa>(sums_.data(), kColumns, weights, stride, length, columns);
    transpose<kIsa>(sums_.data(), kColumns, products_.data(), length, length, columns);
    for (int64_t i = 0; i < columns; ++i) {
      add_into(weights + i * stride, &products_[i * length], length);
    }
  }

  const Tiles& tiles_;
  const Range filters_;
  const int points_ = tiles_.form.points(), taps_ = tiles_.form.kernel * tiles_.form.kernel;
  const Scratch<float> inputs_, heads_;
  const Scratch<float> products_{points_ * kPlane}, sums_{kGroup * taps_ * kColumns};
  int64_t count_ = 0, depth_ = 0;
};

}  // namespace

template <Isa, class T>
bool winograd_filter_gradient(const ConvolutionShape& shape, const T* input, const T* head,
                              T* weights) {
  const double each = kVectorBytes * 0.3;  // turning the sums of one point into weights
  const int tile =
      cheapest_tile(shape, [&](int points, double products) { return products + points * each; });
  if (tile == 0) return false;
  const Tiles tiles(shape, tile);
  const int64_t filter_size = shape.channels * shape.window.taps();
  const double cost = 1.0 * tiles.count * tiles.form.points() * shape.channels * shape.filters / 6;

  // Each block of filters transforms the inputs again, and each share of the tiles has sums of its
  // own. Threads divide whichever makes less extra work.
  const int64_t panels = ceil_div(shape.filters, kWidth), threads = threads_for(cost);
  const bool divides_filters = shape.filters >= tiles.count && panels >= 2 * threads;
  const int64_t blocks =
      std::min(panels, round_up(ceil_div(shape.filters, 256), divides_filters ? threads : 1));
  std::atomic<bool> is_finite{true};
  parallel_tasks(blocks, divides_filters ? cost / blocks : 0, [&](int64_t block) {
    const Range filters{panels * block / blocks * kWidth,
                        std::min(shape.filters, panels * (block + 1) / blocks * kWidth)};
    const auto sum = [&](Range own, float* sums) {
      const int64_t chunks = ceil_div(own.size(), kTilesAtOnce);
      const auto edge = [&](int64_t i) { return own.begin + own.size() * i / chunks; };
      TileSum part(tiles, filters, ceil_div(own.size(), chunks));
      for (int64_t i = 0; i < chunks; ++i) {
        if (!part.run(input, head, {edge(i), edge(i + 1)}, i > 0, sums)) is_finite = false;
      }
    };
    sum_in_parts<float>(tiles.count, cost / blocks, weights + filters.begin * filter_size,
                        filters.size() * filter_size, sum);
  });
  return is_finite;
}
MXL_BUILD_KERNEL(winograd_filter_gradient, float);

}  // namespace mxl
