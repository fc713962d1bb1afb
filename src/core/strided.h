// Walks over arrays that are seen through strides: broadcasts, slices and transposes.
#pragma once

#include "core/array.h"

namespace mxl {

// Where the elements of some shape lie in an array, counted in elements.
struct Layout {
  int64_t offset = 0;
  int64_t strides[kMaxRank] = {};

  static Layout contiguous(const Shape& shape);
  // A contiguous array of `shape`, stretched to `rank` axes with NumPy's rule.
  static Layout broadcast(const Shape& shape, int rank);
};

constexpr int kMostOperands = 4;

// A two-dimensional piece of a walk, and where each operand has it.
struct Patch {
  struct Operand {
    int64_t offset, row_stride, column_stride;
  };
  int64_t rows, columns;
  Operand operands[kMostOperands];
};

// Covers `shape` with patches, on several threads if the work at this `cost` per element is enough.
// Axes that are adjacent in every layout are merged first, so patches are as large as they can be.
void for_each_patch(const Shape& shape, Span<Layout> layouts, double cost,
                    FunctionRef<void(const Patch&)> body);

// Copies the elements of `shape` between two arrays of one dtype, which must not overlap.
void copy_strided(const Shape& shape, const Array& source, const Layout& from, const Array& target,
                  const Layout& to);

}  // namespace mxl
