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
  static Selection whole(const Shape& array) { return {array, Layout::contiguous(array)}; }
  // Only `count` positions of an axis, from `start` on. The caller makes sure that they exist.
  Selection narrowed(int axis, int64_t start, int64_t count) const;
  bool is_contiguous() const;
};

// These three are recorded, and are each other's gradients.

// A view if the selection is contiguous.
Array select(const Array& x, const Selection& selection);
// An array of `shape` that has `values` at the selection, and `background` elsewhere.
Array spread(const Array& values, const Selection& selection, const Shape& shape,
             Scalar background = 0);
// A copy of `x`, with `values` broadcast over the selection.
Array replaced(const Array& x, const Selection& selection, const Array& values);

// Broadcasts `values` over the selection of a target that has their dtype and does not overlap
// them.
void paste(const Array& values, const Selection& selection, const Array& target);
// Raises unless an assignment can broadcast values of this shape over the selected shape.
void check_fits(const Shape& values, const Shape& selection);
// What a recorded select() took; null for any other operator.
const Selection* selection_of(const Operator& op);

// Writes `values`, cast and broadcast, over the selection. The two may overlap.
void write_selection(Array& target, const Selection& selection, const Array& values);

}  // namespace mxl
