// The gradient of a convolution's weights: for each tap, the input's pixels, transposed, times
// those of the head. The tile's rows are input channels, and its segments are lines of pixels.
#include <vector>

#include "kernels/convolution.h"
#include "kernels/partial_sums.h"
#include "kernels/tile.h"
#include "kernels/transpose.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

// For one tap and some lines of the output: the runs of pixels for which the tap is not in padding.
struct Runs {
  std::vector<Segment> segments;
  int64_t length;

  // `b_row` counts pixels from the first line; `a_offset` counts elements of the input.
  void list(const Window& w, int64_t tap, Range lines, int64_t pixel_size) {
    const int64_t x = tap % w.width.kernel, y = tap / w.width.kernel % w.height.kernel;
    const int64_t z = tap / w.width.kernel / w.height.kernel;
    const Range columns = w.width.outputs_of(x);
    length = columns.size();
    segments.clear();
    int64_t row = lines.begin % w.height.out, plane = lines.begin / w.height.out % w.depth.out;
    int64_t image = lines.begin / w.height.out / w.depth.out;
    for (int64_t line = 0; line < lines.size() && length > 0; ++line) {
      const int64_t from_plane = w.depth.input(plane, z), from_row = w.height.input(row, y);
      if (from_plane >= 0 && from_plane < w.depth.in && from_row >= 0 && from_row < w.height.in) {
        const int64_t from = (image * w.depth.in + from_plane) * w.height.in + from_row;
        segments.push_back({(from * w.width.in + w.width.input(columns.begin, x)) * pixel_size,
                            line * w.width.out + columns.begin});
      }
      if (++row < w.height.out) continue;
      row = 0;
      if (++plane == w.depth.out) plane = 0, ++image;
    }
  }
};

bool is_padded(const Window& w) { return w.depth.pad || w.height.pad || w.width.pad; }

// With few channels, the rows of a tile span several taps, which must then have the same runs.
bool spans_taps(const ConvolutionShape& shape) {
  return shape.channels < 2 * kTileRows && !is_padded(shape.window) && !shape.is_depthwise();
}

// Adds up `lines` into sums laid out as (channels, taps, columns), for some of one group's filters.
template <class T>
void sum_lines(const ConvolutionShape& shape, const T* input, const T* head, Range lines,
               int64_t columns, T* sums) {
  const Window& w = shape.window;
  const int64_t taps = w.taps(), pixel_size = shape.groups * shape.channels;
  const int64_t head_size = shape.groups * shape.filters;
  const int64_t pixels_at_once = std::min<int64_t>(512, kBlockBytes / (columns * sizeof(T)));
  const int64_t chunks = ceil_div(lines.size(), std::max<int64_t>(1, pixels_at_once / w.width.out));
  const int64_t lines_at_once = ceil_div(lines.size(), chunks);
  const Scratch<T> packed(packed_size<kIsa, T>(lines_at_once * w.width.out, columns));

  const bool spans = spans_taps(shape);
  const int64_t rows = spans ? shape.channels * taps : shape.channels;
  std::vector<int64_t> a_offsets(rows);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t tap = spans ? row % taps : 0, line = tap / w.width.kernel;
    const int64_t z = line / w.height.kernel * w.depth.dilate,
                  y = line % w.height.kernel * w.height.dilate;
    const int64_t pixel =
        (z * w.height.in + y) * w.width.in + tap % w.width.kernel * w.width.dilate;
    a_offsets[row] = pixel * pixel_size + (spans ? row / taps : row);
  }

  Runs runs;
  Strip<T> strip;
  strip.a_step = w.width.stride * pixel_size;
  strip.b = packed.data();
  strip.columns = columns;
  for (int64_t line = lines.begin; line < lines.end; line += lines_at_once) {
    const Range chunk{line, std::min(lines.end, line + lines_at_once)};
    strip.b_depth = chunk.size() * w.width.out;
    pack_matrix<kIsa, T>({head + line * w.width.out * head_size, head_size, 1}, strip.b_depth,
                         columns, packed.data());
    strip.accumulate = line > lines.begin;
    for (int64_t tap = 0; tap < (spans ? 1 : taps); ++tap) {
      runs.list(w, tap, chunk, pixel_size);
      strip.num_segments = runs.segments.size();
      strip.depth = runs.length;
      if (strip.depth < kShortestSegment) runs.segments.resize(strip.num_segments * strip.depth);
      strip.segments = runs.segments.data();
      split_if_short(strip, runs.segments.data());
      strip.c = sums + tap * columns;
      for (int64_t row = 0; row < rows; row += strip.rows) {
        strip.rows = strip_rows(rows - row);
        for (int r = 0; r < strip.rows; ++r) {
          strip.a[r] = input + a_offsets[row + r];
          strip.c_offsets[r] = (row + r) * (spans ? 1 : taps) * columns;
        }
        multiply_strip(strip);
      }
    }
  }
}

// The sums are laid out as (taps, channels).
template <class T>
void sum_depthwise_lines(const ConvolutionShape& shape, const T* input, const T* head, Range lines,
                         T* sums) {
  const Window& w = shape.window;
  const int64_t channels = shape.groups, step = w.width.stride * channels;
  const int64_t lines_at_once = std::max<int64_t>(1, 8192 / (w.width.out * channels));
  std::fill_n(sums, w.taps() * channels, 0);
  Runs runs;
  for (int64_t line = lines.begin; line < lines.end; line += lines_at_once) {
    for (int64_t tap = 0; tap < w.taps(); ++tap) {
      runs.list(w, tap, {line, std::min(lines.end, line + lines_at_once)}, channels);
      for_each_vector<T>(channels, [&](int64_t c, auto count) {
        Lanes<T> even = 0, odd = 0;
        for (const Segment& run : runs.segments) {
          const T *x = input + run.a_offset + c,
                  *g = head + (line * w.width.out + run.b_row) * channels + c;
          for (int64_t i = 0; i < runs.length; ++i) {
            even += load(x + i * step, count) * load(g + i * channels, count);
            std::swap(even, odd);
          }
        }
        T* total = sums + tap * channels + c;
        store(total, load(total, count) + (even + odd), count);
      });
    }
  }
}

// Copies the input into a frame of zeros, and takes the padding out of the shape.
template <class T>
Scratch<T> add_padding(ConvolutionShape& shape, const T* input) {
  const Window old = shape.window;
  Window& w = shape.window;
  for (int i = 0; i < 3; ++i) w.axis(i).in += 2 * std::exchange(w.axis(i).pad, 0);
  const int64_t pixel = shape.groups * shape.channels, image_size = w.in_pixels() * pixel;
  Scratch<T> padded(shape.batch * image_size);
  parallel_tasks(shape.batch, image_size, [&](int64_t image) {
    T* target = padded.data() + image * image_size;
    const T* source = input + image * old.in_pixels() * pixel;
    std::fill_n(target, image_size, 0);
    for (int64_t z = 0; z < old.depth.in; ++z) {
      for (int64_t y = 0; y < old.height.in; ++y, source += old.width.in * pixel) {
        const int64_t line = (z + old.depth.pad) * w.height.in + y + old.height.pad;
        std::copy_n(source, old.width.in * pixel,
                    target + (line * w.width.in + old.width.pad) * pixel);
      }
    }
  });
  return padded;
}

// One matrix product. Threads divide the pixels, unless the result is the larger part.
template <class T>
void pointwise_gradient(const ConvolutionShape& shape, const T* input, const T* head, T* weights) {
  const int64_t m = shape.filters, n = shape.channels,
                pixels = shape.batch * shape.window.in_pixels();
  const bool divides_pixels = pixels * (m + n) > 4 * m * n;
  sum_in_parts<T>(pixels, divides_pixels ? shape.multiplications() / 6 : 0, weights, m * n,
                  [&](Range own, T* sums) {
                    gemm<kIsa, T>({m,
                                   n,
                                   own.size(),
                                   {head + own.begin * m, 1, m},
                                   {input + own.begin * n, n, 1},
                                   sums,
                                   n});
                  });
}

}  // namespace

template <Isa, class T>
void filter_gradient(const ConvolutionShape& given, const T* input, const T* head, T* weights) {
  ConvolutionShape shape = given;
  const Window& w = shape.window;
  const int64_t lines = shape.batch * w.depth.out * w.height.out, taps = w.taps();
  if (shape.is_depthwise()) {
    const Scratch<T> sums(taps * shape.groups);
    sum_in_parts<T>(
        lines, shape.multiplications(), sums.data(), taps * shape.groups,
        [&](Range part, T* out) { sum_depthwise_lines(shape, input, head, part, out); });
    return transpose<kIsa>(sums.data(), shape.groups, weights, taps, taps, shape.groups);
  }
  if (shape.is_pointwise() && shape.groups == 1 && shape.channels >= kPanelWidth<T>) {
    return pointwise_gradient(shape, input, head, weights);
  }
  Scratch<T> padded;
  if (shape.channels < 2 * kTileRows && is_padded(w) && w.width.pad < w.width.in) {
    padded = add_padding(shape, input);
    input = padded.data();
  }

  // Sums for a block of filters stay in cache. Threads share the blocks if there are enough of
  // them, and otherwise the lines of each.
  const int64_t filter_size = shape.channels * taps;
  const int64_t panels = 2 * kBlockBytes / (filter_size * kPanelWidth<T> * sizeof(T));
  const int64_t width = std::clamp<int64_t>(panels, 2, 8) * kPanelWidth<T>;
  const int64_t blocks = ceil_div(shape.filters, width), tasks = shape.groups * blocks;
  const double cost = shape.multiplications() / 6 / tasks;
  const auto run_block = [&](int64_t task) {
    const int64_t group = task / blocks, column = task % blocks * width;
    const int64_t columns = std::min(width, shape.filters - column),
                  filter = group * shape.filters + column;
    const Scratch<T> sums(filter_size * columns);
    sum_in_parts<T>(lines, cost, sums.data(), filter_size * columns, [&](Range part, T* out) {
      sum_lines(shape, input + group * shape.channels, head + filter, part, columns, out);
    });
    transpose<kIsa>(sums.data(), columns, weights + filter * filter_size, filter_size, filter_size,
                    columns);
  };
  const int64_t shared = threads_for(cost * tasks) > 1 ? tasks % max_threads() : 0;
  parallel_tasks(tasks - shared, cost, run_block);
  for (int64_t task = tasks - shared; task < tasks; ++task) run_block(task);
}
MXL_BUILD_FLOAT_KERNELS(filter_gradient);

}  // namespace mxl
