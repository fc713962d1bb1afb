// The register tile: the inner loop of every matrix product and convolution.
#pragma once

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

// A run of a row of a, and the rows of b that it meets.
struct Segment {
  int64_t a_offset, b_row;
};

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

// Two middling strips are faster than a full one and a very short one.
inline int strip_rows(int64_t left) {
  return left <= kTileRows ? left : left < 2 * kTileRows ? (left + 1) / 2 : kTileRows;
}

template <class T>
void multiply_strip(const Strip<T>& strip);

// Each column on its own: a segment is `columns` elements of a, times one row of an unpacked b.
template <class T>
void multiply_depthwise(Strip<T>& strip);

// Applies an epilogue to the vector at `column`, `offset` elements into the result.
template <class T, class Count>
MXL_INLINE Lanes<T> finish(Lanes<T> x, const Epilogue<T>& epilogue, int64_t offset, int64_t column,
                           Count count) {
  if (epilogue.scale) x *= load(epilogue.scale + column, count);
  if (epilogue.bias) x += load(epilogue.bias + column, count);
  if (epilogue.addend) x += load(epilogue.addend + offset, count);
  if (epilogue.slope) x = select(x < 0, x * load(epilogue.slope + column, count), x);
  return at_most(at_least(x, epilogue.low), epilogue.high);
}

}  // namespace MXL_ISA
}  // namespace mxl
