// Operators that read and write elements by their coordinates on the first few axes. The first axis
// of `indices` runs over those axes, and its other axes over the places.
#include "ops/indexing/blocks.h"

namespace mxl {
namespace {

// The shape of what the indices select from an array of `shape`.
Shape selected_shape(const Shape& shape, const Shape& indices) {
  require(indices.rank() >= 2, "indices must have at least 2 axes, but has the shape ", indices);
  require(indices[0] >= 1 && indices[0] <= shape.rank(), "an array of shape ", shape,
          " cannot take ", indices[0], " coordinates");
  Shape result = indices.without(0);
  result.append(shape.slice(indices[0], shape.rank()));
  return result;
}

Blocks at_coordinates(const Shape& shape, const Array& indices) {
  const int axes = indices.shape(0);
  return Blocks::along({1, shape.elements(0, axes), shape.elements(axes, shape.rank())},
                       flat_positions(shape, indices, Bounds::from_end));
}

struct GatherNd : Lookup {
  void configure(Setup& s) override {
    Lookup::configure(s);
    s.input("data");
    s.index("indices");
  }
  void infer_shapes(Shapes& s) const override { s.output(selected_shape(s.in(), s.in(1))); }
  Blocks blocks(const Inputs& in) const override { return at_coordinates(in[0].shape(), in[1]); }
};

struct ScatterNd : Operator {
  const bool adds;
  Ints shape;
  explicit ScatterNd(bool adds_up) : adds(adds_up) {}

  void configure(Setup& s) override {
    s.input("data");
    s.index("indices");
    s.required("shape", shape, "The shape of the result.");
    s.traits.computes = Computes::any;
  }

  void infer_shapes(Shapes& s) const override {
    Shape(shape).checked_elements();
    s.input(0, selected_shape(Shape(shape), s.in(1)));
    s.output(Shape(shape));
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Shape result(shape);
    const Blocks places = at_coordinates(result, in[1]);
    out[0] = adds ? accumulated(in[0], places, result)
                  : Array::zeros(result, in[0].dtype(), in[0].device());
    if (!adds) write_blocks(in[0], places, out[0]);
  }

  void gradient(Backward& b) const override {
    const Blocks places = at_coordinates(Shape(shape), b.in(1));
    b.give(0, (adds ? gathered : surviving)(b.head(), places, b.in().shape()));
  }
};

struct ScatterSetNd : Overwrite {
  Ints shape;

  void configure(Setup& s) override {
    Overwrite::configure(s);
    s.input("lhs");
    s.input("rhs");
    s.index("indices");
    s.required("shape", shape, "The shape of lhs.");
  }

  void infer_shapes(Shapes& s) const override {
    s.input(0, Shape(shape));
    s.input(1, selected_shape(s.in(), s.in(2)));
    s.same(0, 0);
  }

  Blocks blocks(const Inputs& in) const override { return at_coordinates(in[0].shape(), in[2]); }
};

const bool registered[] = {
    define<GatherNd>("gather_nd", "The slices at the coordinates that indices has in its columns."),
    define<ScatterNd>("scatter_nd", "Zeros, with data written where gather_nd would read.", false),
    define<ScatterNd>("_backward_gather_nd", "Zeros, with data added where gather_nd would read.",
                      true),
    define<ScatterSetNd>("_scatter_set_nd", "lhs, with rhs written where gather_nd would read."),
};

}  // namespace
}  // namespace mxl
