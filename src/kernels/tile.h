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

// Up to kTileRows rows of a, times any number of panels of b. A row of a is read in `segments`
// runs of `depth` elements, which lets a convolution walk its window without copying it.
template <class T>
struct Strip {
  static constexpr int64_t kOneSegment[] = {0};

  const T* a[kTileRows];
  int rows;
  int64_t a_step = 1;  // from one element of a run to the next
  const int64_t* segment_offsets = kOneSegment;
  int64_t segments = 1, depth;

  const T* b;       // the first panel
  int64_t b_depth;  // how many rows each panel has
  int64_t b_first_row = 0;
  int64_t columns;

  T* c;
  int64_t c_stride;
  bool accumulate = false;
  const Epilogue<T>* epilogue = nullptr;
};

template <class T>
void multiply_strip(const Strip<T>& strip);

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
