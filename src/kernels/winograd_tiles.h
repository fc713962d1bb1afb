// How Winograd's convolution and its gradient cut images into tiles, and when they pay.
#pragma once

#include "kernels/convolution.h"
#include "kernels/winograd_transforms.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
inline namespace MXL_ISA {

constexpr int64_t kSkew = 16;  // keeps the planes of the points out of each other's cache sets

// One axis, with the roles of a transposed convolution already exchanged.
struct TiledAxis {
  TiledAxis(const WindowAxis& axis, bool transposed, int tile)
      : source(transposed ? axis.out : axis.in),
        target(transposed ? axis.in : axis.out),
        pad(transposed ? axis.kernel - 1 - axis.pad : axis.pad),
        tiles(ceil_div(target, tile)) {}
  int64_t source, target, pad, tiles;
};

class Tiles {
 public:
  struct Place {
    int64_t image, row, column;  // of a tile's first output
  };
  // The pixels of a square, in row-major order. Those outside the image are zeros.
  struct Square {
    const float* pixels[WinogradForm::kMostPoints];
  };

  Tiles(const ConvolutionShape& shape, int tile)
      : form(*winograd_form(tile, shape.window.width.kernel)),
        rows(shape.window.height, shape.transposed, tile),
        columns(shape.window.width, shape.transposed, tile),
        channels(shape.source_channels()),
        filters(shape.target_channels()),
        count(shape.batch * rows.tiles * columns.tiles),
        zeros_(std::max(channels, filters)) {
    std::fill_n(zeros_.data(), std::max(channels, filters), 0);
  }

  Place place_of(int64_t index) const {
    const int64_t line = index / columns.tiles;
    return {line / rows.tiles, line % rows.tiles * form.tile, index % columns.tiles * form.tile};
  }
  Square inputs(const float* source, Place place) const {
    return square(source + place.image * rows.source * columns.source * channels, rows.source,
                  columns.source, channels, place.row - rows.pad, place.column - columns.pad,
                  form.size());
  }
  Square outputs(const float* target, Place place) const {
    return square(target + place.image * rows.target * columns.target * filters, rows.target,
                  columns.target, filters, place.row, place.column, form.tile);
  }

  const WinogradForm& form;
  const TiledAxis rows, columns;
  const int64_t channels, filters, count;

 private:
  Square square(const float* image, int64_t height, int64_t width, int64_t depth, int64_t top,
                int64_t left, int size) const {
    Square result;
    const float** next = result.pixels;
    for (int64_t y = top; y < top + size; ++y) {
      const uint64_t inside = y >= 0 && y < height ? width : 0;
      for (int64_t x = left, at = (y * width + x) * depth; x < left + size; ++x, at += depth) {
        *next++ = static_cast<uint64_t>(x) < inside ? image + at : zeros_.data();
      }
    }
    return result;
  }

  const Scratch<float> zeros_;
};

// The tile with the lowest cost(points, products), or 0 if the direct method's is lowest. Costs
// are in multiplications for each pair of a channel and a filter, and `products` is the part of
// that which the arithmetic takes, with the transforms of the images.
template <class Cost>
int cheapest_tile(const ConvolutionShape& shape, Cost cost) {
  const Window& w = shape.window;
  const auto fits = [&](const WindowAxis& a) {
    return a.kernel == w.width.kernel && a.stride == 1 && a.dilate == 1;
  };
  const int64_t channels = shape.source_channels(), filters = shape.target_channels();
  const bool is_flat =
      w.depth.kernel == 1 && w.depth.in == 1 && w.depth.out == 1 && w.depth.pad == 0;
  if (!fits(w.height) || !fits(w.width) || !is_flat || shape.groups > 1) return 0;
  if (channels < 12 || filters < 12 || shape.multiplications() < 1e6) return 0;
  if (!winograd_form(2, w.width.kernel)) return 0;

  const auto useful_taps = [](const WindowAxis& a) {
    double total = 0;
    for (int64_t tap = 0; tap < a.kernel; ++tap) total += a.outputs_of(tap).size();
    return total;
  };
  double best = cost(w.taps(), shape.batch * useful_taps(w.height) * useful_taps(w.width));
  int choice = 0;
  for (int tile = 2; const WinogradForm* form = winograd_form(tile, w.width.kernel); ++tile) {
    const double tiles = 1.0 * shape.batch * TiledAxis(w.height, shape.transposed, tile).tiles *
                         TiledAxis(w.width, shape.transposed, tile).tiles;
    const double transforms = 1.1 + 16.0 / channels + 16.0 / filters;
    const double own = cost(form->points(), form->points() * tiles * transforms);
    if (own < best) best = own, choice = tile;
  }
  return choice;
}

}  // namespace MXL_ISA
}  // namespace mxl
