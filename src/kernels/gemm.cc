#include "kernels/gemm.h"

#include <algorithm>

#include "kernels/tile.h"
#include "kernels/transpose.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

// A strip of a stays in the first-level cache while a block of b streams from the second.
constexpr int64_t kBlockDepth = 512;
constexpr int64_t kRowsTransposedAtOnce = 8 * kTileRows;

// `n` must end on a whole panel or at the end of the matrix.
template <class T>
void pack_panels(Matrix<T> b, int64_t k, int64_t n, T* packed) {
  constexpr int64_t kRowsAtOnce = 16;  // keeps the reads of a row-major b on a few pages
  const int64_t rows_at_once = b.column_stride == 1 ? kRowsAtOnce : k;
  for (int64_t first = 0; first < k; first += rows_at_once) {
    for (int64_t column = 0; column < n; column += kPanelWidth<T>) {
      const int64_t columns = std::min(kPanelWidth<T>, n - column), width = panel_width<T>(columns);
      T* panel = packed + column * k;
      if (b.column_stride != 1) {
        if (columns < width) std::fill_n(panel, k * width, 0);
        transpose<kIsa>(b.at(0, column), b.column_stride, panel, width, columns, k);
        continue;
      }
      for (int64_t row = first; row < std::min(first + rows_at_once, k); ++row) {
        const T* source = b.at(row, column);
        for_each_vector<T>(columns, [&](int64_t j, auto count) {
          store(panel + row * width + j, load(source + j, count));
        });
      }
    }
  }
}

// Rows of a, times the block of b that `strip` describes.
template <class T>
void multiply_block(Strip<T>& strip, Matrix<T> a, int64_t first_row, int64_t rows, int64_t c_stride,
                    const T* row_bias) {
  strip.a_step = a.column_stride;
  const bool is_long = strip.depth >= 256 && a.column_stride == 1;  // enough to repay prefetching
  for (int64_t row = 0; row < rows; row += strip.rows) {
    strip.rows = strip_rows(rows - row);
    strip.row_bias = row_bias ? row_bias + first_row + row : nullptr;
    for (int r = 0; r < strip.rows; ++r) {
      strip.a[r] = a.at(row + r, 0);
      strip.c_offsets[r] = (first_row + row + r) * c_stride;
    }
    for (int64_t r = row + strip.rows; is_long && r < std::min(rows, row + strip.rows + kTileRows);
         ++r) {
      prefetch(a.at(r, 0), 3 * 64 / sizeof(T));  // the hardware follows from there
      prefetch(strip.c + (first_row + r) * c_stride, strip.columns);
    }
    multiply_strip(strip);
  }
}

template <class T>
void serial_gemm(const Gemm<T>& p) {
  // The depth is cut alike whether b is packed or not, so that both give the same bits.
  const int64_t depth_blocks = std::max<int64_t>(1, ceil_div(p.k, kBlockDepth));
  const int64_t depth = std::max<int64_t>(1, ceil_div(p.k, depth_blocks));
  // A long stride between the elements of a row would thrash the cache.
  const bool transposes_a = p.a.column_stride > 128 && p.n > 2 * kPanelWidth<T>;
  const int64_t block_bytes =
      transposes_a ? 2 * kBlockBytes : kBlockBytes;  // it is redone for each
  // With few rows, fetching b dominates. Whole packed panels lie in a row, and can be prefetched.
  const bool prefetches = p.packed_b && p.m > kTileRows && p.m <= 256 && p.k > 0;
  const int64_t panels = block_bytes / ((prefetches ? p.k : depth) * kPanelWidth<T> * sizeof(T));
  // One strip reads b only once, and a single row is fastest on many panels at a time.
  const int64_t column_blocks = p.packed_b && p.m <= kTileRows
                                    ? 1
                                    : ceil_div(p.n, std::max<int64_t>(1, panels) * kPanelWidth<T>);
  const int64_t width = round_up(ceil_div(p.n, column_blocks), kPanelWidth<T>);
  const int64_t rows_at_once = transposes_a ? kRowsTransposedAtOnce : p.m;
  Scratch<T> b_block, a_block;
  if (!p.packed_b) b_block = Scratch<T>(packed_size<kIsa, T>(depth, std::min(width, p.n)));
  if (transposes_a) a_block = Scratch<T>(rows_at_once * depth);

  Strip<T> strip;
  for (int64_t column = 0; column < p.n; column += width) {
    strip.columns = std::min(width, p.n - column);
    strip.c = p.c + column;
    if (prefetches) strip.prefetch_block(p.packed_b + (column + strip.columns) * p.k, p.m);
    const Epilogue<T> epilogue = p.epilogue.from(column, column);
    for (int64_t block = 0; block < depth_blocks; ++block) {
      const int64_t first = block * depth;
      strip.depth = std::min(depth, p.k - first);
      strip.accumulate = p.accumulate || block > 0;
      strip.b = p.packed_b ? p.packed_b + column * p.k : b_block.data();
      strip.b_depth = p.packed_b ? p.k : strip.depth;
      strip.b_first_row = p.packed_b ? first : 0;
      if (!p.packed_b) {
        pack_panels(p.b.from(first, column), strip.depth, strip.columns, b_block.data());
      }
      strip.epilogue = block == depth_blocks - 1 && !epilogue.is_empty() ? &epilogue : nullptr;
      for (int64_t row = 0; row < p.m; row += rows_at_once) {
        const int64_t rows = std::min(rows_at_once, p.m - row);
        Matrix<T> a = p.a.from(row, first);
        if (transposes_a) {
          transpose<kIsa>(a.data, a.column_stride, a_block.data(), depth, strip.depth, rows);
          a = {a_block.data(), depth, 1};
        }
        multiply_block(strip, a, row, rows, p.c_stride, block == 0 ? p.row_bias : nullptr);
      }
    }
  }
}

template <class T>
Gemm<T> part_of(Gemm<T> p, int64_t row, int64_t row_end, int64_t column, int64_t column_end) {
  const int64_t offset = row * p.c_stride + column;
  p.m = std::min(p.m, row_end) - row;
  p.n = std::min(p.n, column_end) - column;
  p.a = p.a.from(row, 0);
  p.b = p.b.from(0, column);
  p.c += offset;
  p.epilogue = p.epilogue.from(offset, column);
  if (p.packed_b) p.packed_b += column * p.k;
  if (p.row_bias) p.row_bias += row;
  return p;
}

}  // namespace

template <Isa, class T>
void gemm(const Gemm<T>& p) {
  if (p.m == 0 || p.n == 0) return;
  // Reading b once costs about as much as four more rows would.
  const double cost = (p.m + 4.0) * p.n * (p.k + 4.0) / 6;
  const int threads = threads_for(cost);
  if (threads == 1) return serial_gemm(p);

  // Threads that share rows each read all of b, and those that share columns all of a, much of
  // which another thread has just written.
  const int64_t strips = ceil_div(p.m, kTileRows), panels = ceil_div(p.n, kPanelWidth<T>);
  const double b_cost = p.packed_b ? 4 : 16, a_cost = 16;
  const double by_rows = (ceil_div(p.m, threads) + b_cost) * p.n;
  const double by_columns = (ceil_div(panels, threads) * kPanelWidth<T> + a_cost) * p.m;
  // With a transposed, c is mostly a gradient of weights, and the threads that update and use those
  // divide them by rows.
  const bool splits_rows =
      strips >= threads && by_rows < by_columns * (p.a.column_stride == 1 ? 1 : 1.3);

  // A few tasks for each thread even out their speeds, as long as each repays what it reads again.
  const int64_t units = splits_rows ? strips : panels;
  const int64_t fewest_units = splits_rows              ? (p.packed_b ? 8 : 64)
                               : p.a.column_stride == 1 ? 2
                                                        : 16;
  const int64_t rounds =
      std::min<double>({4, 1.0 * units / fewest_units / threads, cost / threads / 2e5});
  const int64_t tasks = std::min(units, threads * std::max<int64_t>(1, rounds));
  parallel_tasks(tasks, cost / tasks, [&](int64_t task) {
    const int64_t begin = units * task / tasks, end = units * (task + 1) / tasks;
    serial_gemm(splits_rows ? part_of(p, p.m * task / tasks, p.m * (task + 1) / tasks, 0, p.n)
                            : part_of(p, 0, p.m, begin * kPanelWidth<T>, end * kPanelWidth<T>));
  });
}
MXL_BUILD_FLOAT_KERNELS(gemm);

template <Isa, class T>
int64_t packed_size(int64_t k, int64_t n) {
  return k * round_up(n, kLanes<T>);
}
MXL_BUILD_FLOAT_KERNELS(packed_size);

template <Isa, class T>
void pack_matrix(Matrix<T> b, int64_t k, int64_t n, T* packed) {
  constexpr int64_t width = kPanelWidth<T>;
  parallel_for(ceil_div(n, width), 2.0 * k * width, [&](int64_t begin, int64_t end) {
    const int64_t column = begin * width;
    pack_panels(b.from(0, column), k, std::min(end * width, n) - column, packed + column * k);
  });
}
MXL_BUILD_FLOAT_KERNELS(pack_matrix);

}  // namespace mxl
