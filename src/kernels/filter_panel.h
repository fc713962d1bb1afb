#pragma once

#include "kernels/convolution.h"
#include "kernels/tile.h"
#include "kernels/transpose.h"

namespace mxl {
inline namespace MXL_ISA {

// Lays out part of one group's weights as (taps, `sources`, panel width), for the panel of target
// channels that starts at `column`. For a transposed convolution the taps are reversed.
template <class T>
void gather_panel(const ConvolutionShape& shape, const T* weights, Range sources, int64_t column,
                  T* panel) {
  const int64_t taps = shape.window.taps(), filter_size = shape.channels * taps;
  const int64_t columns = std::min(kPanelWidth<T>, shape.target_channels() - column);
  const int64_t width = panel_width<T>(columns), tap_size = sources.size() * width;
  if (columns < width) std::fill_n(panel, taps * tap_size, 0);
  const auto copy_row = [&](const T* from, T* to) {
    for_each_vector<T>(columns,
                       [&](int64_t j, auto count) { store(to + j, load(from + j, count)); });
  };

  if (shape.transposed) {
    for (int64_t i = 0; i < sources.size(); ++i) {
      const T* filter = weights + (sources.begin + i) * filter_size + column * taps;
      T* last_tap = panel + (taps - 1) * tap_size + i * width;
      taps == 1 ? copy_row(filter, last_tap)
                : transpose<kIsa>(filter, taps, last_tap, -tap_size, columns, taps);
    }
    return;
  }
  const T* filters = weights + column * filter_size + sources.begin * taps;
  if (taps == 1)
    return transpose<kIsa>(filters, filter_size, panel, width, columns, sources.size());
  constexpr int64_t kRowsAtOnce = 64;
  T rows[kRowsAtOnce * kPanelWidth<T>];
  for (int64_t done = 0, tap = 0, i = 0; done < sources.size() * taps; done += kRowsAtOnce) {
    const int64_t count = std::min(kRowsAtOnce, sources.size() * taps - done);
    transpose<kIsa>(filters + done, filter_size, rows, width, columns, count);
    for (int64_t row = 0; row < count; ++row) {
      copy_row(rows + row * width, panel + tap * tap_size + i * width);
      if (++tap == taps) tap = 0, ++i;
    }
  }
}

// Of the weights that gather_panel reads for all sources.
inline GradualFetch panel_fetch(const ConvolutionShape& shape, const float* weights, int64_t column,
                                int64_t steps) {
  const int64_t taps = shape.window.taps(), filter_size = shape.channels * taps;
  const int64_t columns = std::min(kPanelWidth<float>, shape.target_channels() - column);
  if (columns <= 0) return {};
  if (shape.transposed)
    return {weights + column * taps, shape.filters, columns * taps, filter_size, steps};
  return {weights + column * filter_size, 1, columns * filter_size, 0, steps};
}

}  // namespace MXL_ISA
}  // namespace mxl
