// Indexing by arrays. Every such operator turns its indices into Blocks, and then either reads or
// writes those.
#pragma once

#include "ops/ops.h"

namespace mxl {

// Runs of adjacent elements of an array. Any two are either the same or do not overlap.
struct Blocks {
  Array offsets;       // int64, never written once they are made: where each block begins
  int64_t length = 1;  // of a block
  // The whole pattern is repeated, each time this many elements further on.
  int64_t repeats = 1, stride = 0;

  // The given positions of an axis. Takes over the storage of `positions`.
  static Blocks along(const AroundAxis& extents, Array positions);
  int64_t elements() const { return repeats * offsets.size() * length; }
};

// What becomes of an index outside its axis.
enum class Bounds {
  clip,
  refuse,
  wrap,
  from_end,  // as in Python: negative ones count from the end, and any beyond that is refused
};

// The indices, of any dtype, as new int64 positions on an axis of this extent.
Array positions_of(const Array& indices, int64_t extent, Bounds bounds);
// The same for the first few axes of `shape` taken as one. `coordinates` has a row for each.
Array flat_positions(const Shape& shape, const Array& coordinates, Bounds bounds);
// Each of the int64 offsets `outer` plus each of `inner`.
Array sums_of_pairs(const Array& outer, const Array& inner);

// Copies the blocks of `source` into `target`, one after another.
void read_blocks(const Array& source, const Blocks& blocks, const Array& target);
// The reverse; `values` may also be a single element. Of equal blocks, the last one counts.
void write_blocks(const Array& values, const Blocks& blocks, const Array& target);

// These are recorded. `shape` is that of the result.

// The blocks of x.
Array gathered(const Array& x, const Blocks& blocks, const Shape& shape);
// Zeros, with `values` added at the blocks.
Array accumulated(const Array& values, const Blocks& blocks, const Shape& shape);
// The gradient of the values of write_blocks(): as gathered(), but zero where they did not count.
Array surviving(const Array& head, const Blocks& blocks, const Shape& shape);

// The base of operators whose output is blocks of one input.
struct Lookup : Operator {
  virtual Blocks blocks(const Inputs& in) const = 0;
  virtual int table() const { return 0; }

  void configure(Setup& s) override { s.traits.computes = Computes::any; }
  void compute(const Inputs& in, Arrays& out) const override;
  void gradient(Backward& b) const override;
};

// The base of operators whose output is their first input, with another written over blocks of it.
struct Overwrite : Operator {
  virtual Blocks blocks(const Inputs& in) const = 0;
  virtual int values() const { return 1; }
  // The shape that the values are broadcast to.
  virtual Shape values_shape(const Inputs& in) const { return in[values()].shape(); }

  void configure(Setup& s) override;
  void compute(const Inputs& in, Arrays& out) const override;
  void gradient(Backward& b) const override;
};

}  // namespace mxl
