// Operators that repeat an array along some of its axes.
#include "core/strided.h"
#include "ops/reshape.h"

namespace mxl {
namespace {

// Subclasses say which shape the first input is stretched to.
struct Broadcast : Operator {
  void configure(Setup& s) override {
    declare_inputs(s);
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
  }

  virtual void declare_inputs(Setup& s) const { s.input("data"); }

  static void stretch(Shapes& s, const Shape& shape) {
    require(broadcast_shapes(s.in(), shape) == shape, "the shape ", s.in(),
            " cannot be broadcast to ", shape);
    s.output(shape);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Shape& shape = out[0].shape();
    copy_strided(shape, in[0], Layout::broadcast(in[0].shape(), shape.rank()), out[0],
                 Layout::contiguous(shape));
  }

  void gradient(Backward& b) const override { b.give(0, b.head()); }
};

struct BroadcastTo : Broadcast {
  Ints shape;
  const bool has_codes;
  BroadcastTo() : has_codes(true) {}
  explicit BroadcastTo(const Shape& exact) : has_codes(false) { shape.append(exact); }

  void configure(Setup& s) override {
    Broadcast::configure(s);
    s.attr("shape", shape, "The shape of the result; 0 keeps an axis as it is.");
  }

  void infer_shapes(Shapes& s) const override {
    Shape target(shape);
    if (has_codes) s.has_rank(0, target.rank(), target.rank());
    for (int i = 0; has_codes && i < target.rank(); ++i) {
      require(target[i] >= 0, "the shape ", shape, " has a negative extent");
      if (target[i] == 0) target[i] = s.in()[i];
    }
    stretch(s, target);
  }
};

struct BroadcastAxis : Broadcast {
  Ints axes, sizes;

  void configure(Setup& s) override {
    Broadcast::configure(s);
    s.attr("axis", axes, "The axes to repeat, which must have length 1.");
    s.attr("size", sizes, "The new length of each.");
    s.check(axes.size() == sizes.size(), "axis ", axes, " and size ", sizes, " differ in length");
    for (int64_t size : sizes) s.check(size >= 0, "size ", sizes, " has a negative length");
    s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    share_other_extents(s, axes);
    if (!s.has_rank(0)) return;
    for (int i = 0; i < axes.size(); ++i) {
      const int axis = s.in().axis(axes[i]);
      s.input(0, s.in().with(axis, 1));
      s.output(s.out().with(axis, sizes[i]));
    }
  }
};

struct BroadcastLike : Broadcast {
  std::optional<Ints> lhs_axes, rhs_axes;

  void declare_inputs(Setup& s) const override {
    s.input("lhs");
    s.index("rhs");
  }

  void configure(Setup& s) override {
    Broadcast::configure(s);
    s.attr("lhs_axes", lhs_axes, "The axes to repeat. By default, all.");
    s.attr("rhs_axes", rhs_axes, "For each of them, the axis of rhs whose length it takes.");
    const auto count = [](const std::optional<Ints>& axes) { return axes ? axes->size() : -1; };
    s.check(count(lhs_axes) == count(rhs_axes) && count(lhs_axes) != 0,
            "lhs_axes and rhs_axes must list as many axes as each other, and at least one");
  }

  void infer_shapes(Shapes& s) const override {
    if (!lhs_axes) s.has_rank(0, s.in(1).rank(), s.in(1).rank());
    Shape target = s.in(lhs_axes ? 0 : 1);
    for (int i = 0; lhs_axes && i < lhs_axes->size(); ++i) {
      target[target.axis((*lhs_axes)[i])] = s.in(1)[s.in(1).axis((*rhs_axes)[i])];
    }
    stretch(s, target);
  }
};

// x with each run of the elements from `axis` on given `count` times, in some shape.
Array repeat_runs(const Array& x, const Shape& shape, int axis, int64_t count) {
  const int64_t runs = shape.elements(0, axis), length = shape.elements(axis, shape.rank());
  return broadcast_to(reshape(x, {runs, 1, length}), {runs, count, length});
}

struct Tile : Operator {
  Ints reps;

  void configure(Setup& s) override {
    s.input("data");
    s.required("reps", reps, "How many copies go along each axis, aligned with the last axes.");
    for (int64_t count : reps) s.check(count > 0, "reps must be positive, unlike ", reps);
    s.traits.computes = Computes::any;
    s.traits.composite = s.traits.partial_shapes = true;
  }

  Shape with_enough_axes(Shape shape) const {
    while (shape.rank() < reps.size()) shape = shape.with_inserted(0, 1);
    return shape;
  }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0)) return;
    Shape result = with_enough_axes(s.in());
    int64_t* extent = result.end() - reps.size();
    for (int i = 0; i < reps.size(); ++i) extent[i] = extent_product(extent[i], reps[i]);
    s.output(result);
  }

  // From the last axis to the first, so that the largest step copies the longest runs.
  void compute(const Inputs& in, Arrays& out) const override {
    out[0].shape().checked_elements();
    Shape shape = with_enough_axes(in[0].shape());
    Array tiled = in[0];
    for (int i = reps.size() - 1, axis = shape.rank() - 1; i >= 0; --i, --axis) {
      if (reps[i] != 1) tiled = repeat_runs(tiled, shape, axis, reps[i]);
      shape[axis] *= reps[i];
    }
    out[0] = reshape(tiled, shape);
  }
};

struct Repeat : Operator {
  int64_t repeats = 1;
  std::optional<int64_t> axis;

  void configure(Setup& s) override {
    s.input("data");
    s.required("repeats", repeats, "How many times each element is given.");
    s.attr("axis", axis, "The axis to repeat along. By default, the input is flattened.");
    s.check(repeats >= 0, "repeats cannot be negative, as ", repeats, " is");
    s.traits.computes = Computes::any;
    s.traits.composite = s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    if (!axis) return s.output({extent_product(s.in().elements(), repeats)});
    share_other_extents(s, {*axis});
    if (!s.has_rank(0)) return;
    const int along = s.in().axis(*axis);
    s.output(s.in().with(along, extent_product(s.in()[along], repeats)));
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Shape& shape = in[0].shape();
    const int after = axis ? shape.axis(*axis) + 1 : shape.rank();
    out[0] = reshape(repeat_runs(in[0], shape, after, repeats), out[0].shape());
  }
};

const bool registered[] = {
    define<BroadcastAxis>("broadcast_axis broadcast_axes", "Repeats the given axes of length 1."),
    define<BroadcastLike>("broadcast_like", "Repeats axes of length 1 to reach the shape of rhs."),
    define<Tile>("tile", "Repeats the whole array along each axis."),
    define<Repeat>("repeat", "Repeats each element in its place."),
    define<BroadcastTo>("broadcast_to", "Repeats axes of length 1 to reach a shape."),
};

}  // namespace

Array broadcast_to(const Array& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  return invoke(make_op<BroadcastTo>("broadcast_to", shape), {x});
}

}  // namespace mxl
