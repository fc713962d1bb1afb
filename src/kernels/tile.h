// The register tile: the inner loop of every matrix product and convolution.
#pragma once

#include <utility>

#include "kernels/gemm.h"
#include "kernels/simd.h"

namespace mxl {
inline namespace MXL_ISA {

// The accumulators, one row of b and one element of a just fill the registers.
constexpr int kTileRows = 6;
constexpr int kTileVectors = kRegisters == 32 ? 4 : 2;
template <class T>
constexpr int64_t kPanelWidth = kTileVectors * kLanes<T>;

// A packed matrix is a sequence of panels of kPanelWidth columns, each stored row by row. The last
// one is only as many whole vectors wide as it needs, and padded with zeros.
template <class T>
constexpr int64_t panel_width(int64_t columns_left) {
  return columns_left >= kPanelWidth<T> ? kPanelWidth<T>
                                        : (columns_left + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
}

// How much of b should be worked on at once, to stay in the second-level cache beside the next
// block.
constexpr int64_t kBlockBytes = kRegisters == 32 ? 320 << 10 : 160 << 10;

template <class T>
MXL_INLINE void prefetch(const T* data, int64_t count) {
  for (int64_t i = 0; i < count; i += 64 / sizeof(T)) __builtin_prefetch(data + i, 0, 2);
}

// A run of a row of a, and the rows of b that it meets.
struct Segment {
  int64_t a_offset, b_row;
};

// Shorter runs are quicker as so many segments of one element.
constexpr int64_t kShortestSegment = 12;

// Up to kTileRows rows of a, times any number of panels of b. A row of a is read in segments of
// `depth` elements, which lets a convolution walk its window without copying it.
template <class T>
struct Strip {
  static constexpr Segment kWholeRow{0, 0};

  const T* a[kTileRows];
  int rows;
  int64_t a_step = 1;  // from one element of a segment to the next
  const Segment* segments = &kWholeRow;
  int64_t num_segments = 1, depth;

  const T* b;       // the first panel
  int64_t b_depth;  // how many rows each panel has
  int64_t b_first_row = 0;
  int64_t columns;

  T* c;
  int64_t c_offsets[kTileRows];  // of each row, in c and in the epilogue's addend
  bool accumulate = false;
  const T* row_bias = nullptr;  // one for each row
  const Epilogue<T>* epilogue = nullptr;

  // Weights that come from memory are fetched while the block before them is being used: this
  // address moves on by `prefetch_step` bytes for each row of a panel that is read.
  mutable uintptr_t prefetch = reinterpret_cast<uintptr_t>(&kWholeRow);
  int64_t prefetch_step = 0;

  // Spreads the fetch over a use of the present block for `total_rows` rows of a.
  void prefetch_block(const T* next, int64_t total_rows) {
    const int64_t strips = (total_rows + kTileRows - 1) / kTileRows;
    prefetch = reinterpret_cast<uintptr_t>(next);
    prefetch_step = (kPanelWidth<T> * sizeof(T) + strips - 1) / strips;
  }
};

// `segments` are the strip's own, and have room for the result.
template <class T>
void split_if_short(Strip<T>& strip, Segment* segments) {
  const int64_t depth = strip.depth;
  if (depth < 2 || depth >= kShortestSegment) return;
  for (int64_t run = strip.num_segments - 1; run >= 0; --run) {
    const Segment first = segments[run];
    for (int64_t i = 0; i < depth; ++i) {
      segments[run * depth + i] = {first.a_offset + i * strip.a_step, first.b_row + i};
    }
  }
  strip.num_segments *= std::exchange(strip.depth, 1);
}

// Two middling strips are faster than a full one and a very short one.
inline int strip_rows(int64_t left) {
  return left <= kTileRows ? left : left < 2 * kTileRows ? (left + 1) / 2 : kTileRows;
}

template <class T>
void multiply_strip(const Strip<T>& strip);

// Fetches evenly spaced runs of memory a few lines at a time, so that arithmetic hides the wait.
class GradualFetch {
 public:
  GradualFetch() = default;
  GradualFetch(const float* first, int64_t runs, int64_t length, int64_t stride, int64_t steps)
      : run_(first),
        runs_(runs),
        length_(length),
        stride_(stride),
        lines_per_step_(runs * (length / kLine + 1) / steps + 1) {}

  void step() {
    for (int64_t i = 0; i < lines_per_step_ && runs_ > 0; ++i) {
      __builtin_prefetch(run_ + done_, 0, 2);
      if ((done_ += kLine) > length_) done_ = 0, run_ += stride_, --runs_;
    }
  }

 private:
  static constexpr int64_t kLine = 64 / sizeof(float);
  const float* run_ = nullptr;
  int64_t runs_ = 0, length_ = 0, stride_ = 0, lines_per_step_ = 0, done_ = 0;
};

// Strip after strip, for evenly spaced rows of a and of c.
template <class T>
MXL_INLINE void multiply_rows(Strip<T>& strip, const T* a, int64_t a_stride, int64_t rows,
                              int64_t c_stride, GradualFetch& fetch) {
  for (int64_t row = 0; row < rows; row += strip.rows) {
    fetch.step();
    strip.rows = strip_rows(rows - row);
    MXL_UNROLL for (int r = 0; r < kTileRows; ++r) {
      strip.a[r] = a + (row + r) * a_stride;
      strip.c_offsets[r] = (row + r) * c_stride;
    }
    multiply_strip(strip);
  }
}

// Each column on its own: a segment is `columns` elements of a, times one row of an unpacked b.
template <class T>
void multiply_depthwise(Strip<T>& strip);

// Applies an epilogue to vectors of the same columns.
template <class T>
class Finisher {
 public:
  template <class Count>
  MXL_INLINE Finisher(const Epilogue<T>& e, int64_t column, Count count)
      : scale_(e.scale ? load(e.scale + column, count) : 1),
        bias_(e.bias ? load(e.bias + column, count) : -0.0),
        slope_(e.slope ? load(e.slope + column, count) : 1),
        low_(e.low),
        high_(e.high),
        addend_(e.addend),
        has_slope_(e.slope) {}

  // For the vector that lies `offset` elements into the result.
  template <class Count>
  MXL_INLINE Lanes<T> operator()(Lanes<T> x, int64_t offset, Count count) const {
    x = x * scale_ + bias_;
    if (addend_) x += load(addend_ + offset, count);
    if (has_slope_) x = select(x < 0, x * slope_, x);
    return at_most(at_least(x, low_), high_);
  }

 private:
  Lanes<T> scale_, bias_, slope_, low_, high_;
  const T* addend_;
  bool has_slope_;
};

}  // namespace MXL_ISA
}  // namespace mxl
