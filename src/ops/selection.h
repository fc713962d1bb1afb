// Basic indexing: reading and writing a regular selection of an array's elements.
#pragma once

#include "core/strided.h"
#include "ops/ops.h"

namespace mxl {

struct Selection {
  Shape shape;
  Layout layout;

  // Follows Python's rules. A single element has the shape (1,).
  static Selection of(const Shape& array, Span<mxl_index> index);
  bool is_contiguous() const;
};

// These three are recorded, and are each other's gradients.

// A view if the selection is contiguous.
Array select(const Array& x, const Selection& selection);
// Zeros of `shape`, with `values` at the selection.
Array spread(const Array& values, const Selection& selection, const Shape& shape);
// A copy of `x`, with `values` broadcast over the selection.
Array replaced(const Array& x, const Selection& selection, const Array& values);

// Writes `values`, cast and broadcast, over the selection. The two may overlap.
void write_selection(Array& target, const Selection& selection, const Array& values);

}  // namespace mxl
