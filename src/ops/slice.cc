// Operators that read or write a regular selection of their input.
#include "ops/reshape.h"
#include "ops/selection.h"

namespace mxl {
namespace {

// The attributes begin, end and step: a Python slice for each of the first axes.
struct Ranges {
  OptionalInts begin, end, step;

  void declare(Setup& s) {
    s.required("begin", begin, "The first position on each of the first axes, or None.");
    s.required("end", end, "The position after the last on each, or None.");
    s.attr("step", step, "The distance between positions on each, or None for 1.");
    s.check(begin.size() == end.size() && (step.empty() || step.size() == begin.size()),
            "begin, end and step must have one length, not ", begin.size(), ", ", end.size(),
            " and ", step.size());
  }

  std::optional<int64_t> step_of(int axis) const {
    return step.empty() ? std::nullopt : step[axis];
  }

  Selection of(const Shape& shape) const {
    SmallVector<mxl_index, kMaxRank> index;
    for (int i = 0; i < begin.size(); ++i) {
      index.push_back({MXL_RANGE, begin[i].value_or(MXL_OPEN_END), end[i].value_or(MXL_OPEN_END),
                       step_of(i).value_or(1)});
    }
    return Selection::of(shape, index);
  }
};

struct Slicing : Operator {
  virtual Selection selection(const Shape& in, const Shape& out) const = 0;

  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = true;
  }
  void compute(const Inputs& in, Arrays& out) const override {
    out[0] = select(in[0], selection(in[0].shape(), out[0].shape()));
  }
  void gradient(Backward& b) const override {
    b.give(0, spread(b.head(), selection(b.in().shape(), b.out().shape()), b.in().shape()));
  }
};

struct Slice : Slicing {
  Ranges ranges;

  void configure(Setup& s) override {
    Slicing::configure(s);
    ranges.declare(s);
  }

  void infer_shapes(Shapes& s) const override {
    if (s.in().is_known()) return s.output(ranges.of(s.in()).shape);
    Ints cut;
    for (int i = 0; i < ranges.begin.size(); ++i) {
      const bool is_whole = !ranges.begin[i].value_or(0) && !ranges.end[i];
      if (!is_whole || ranges.step_of(i).value_or(1) != 1) cut.push_back(i);
    }
    share_other_extents(s, cut);
    if (!s.has_rank(0)) return;
    Shape known = s.in();
    std::replace(known.begin(), known.end(), kUnknown, int64_t{1});
    Shape result = ranges.of(known).shape;
    for (int i = 0; i < known.rank(); ++i) {
      if (s.in()[i] == kUnknown) result[i] = kUnknown;
    }
    s.output(result);
  }

  Selection selection(const Shape& in, const Shape&) const override { return ranges.of(in); }
};

struct SliceAxis : Slicing {
  int64_t axis = 0, begin = 0;
  std::optional<int64_t> end;

  void configure(Setup& s) override {
    Slicing::configure(s);
    s.required("axis", axis, "The axis to cut.");
    s.required("begin", begin, "The first position; a negative one counts from the end.");
    s.attr("end", end, "The position after the last, or None for all the rest.");
  }

  Selection selection(const Shape& in, const Shape&) const override {
    const int along = in.axis(axis);
    const int64_t extent = in[along], stop = end.value_or(extent);
    const int64_t first = begin < 0 ? begin + extent : begin;
    const int64_t last = stop < 0 ? stop + extent : stop;
    require(0 <= first && (first < last || extent == 0) && 0 <= last && last <= extent &&
                first <= extent,
            "the positions from ", begin, " up to ", stop, " are not a range of axis ", axis,
            " of the shape ", in);
    return Selection::whole(in).narrowed(along, first, last - first);
  }

  void infer_shapes(Shapes& s) const override {
    share_other_extents(s, {axis});
    if (s.has_rank(0) && s.in()[s.in().axis(axis)] != kUnknown) {
      s.output(selection(s.in(), {}).shape);
    }
  }
};

struct SliceLike : Slicing {
  Ints axes;

  void configure(Setup& s) override {
    Slicing::configure(s);
    s.index("shape_like");
    s.attr("axes", axes, "The axes to cut, numbered as those of data. By default, all.");
  }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0) || !s.has_rank(1)) return;
    const Shape &data = s.in(0), &like = s.in(1);
    if (axes.empty()) s.has_rank(1, data.rank(), data.rank());
    Shape result = axes.empty() ? like : data;
    for (int64_t axis : axes) result[data.axis(axis)] = like[like.axis(data.axis(axis))];
    for (int i = 0; i < data.rank(); ++i) {
      require(result[i] <= data[i] || data[i] == kUnknown, "the shape ", data,
              " cannot be cut to the larger shape ", result);
    }
    s.output(result);
  }

  Selection selection(const Shape& in, const Shape& out) const override {
    return {out, Layout::contiguous(in)};
  }
};

struct Reverse : Slicing {
  Ints axes;

  void configure(Setup& s) override {
    Slicing::configure(s);
    s.required("axis", axes, "The axes to reverse.");
  }

  void infer_shapes(Shapes& s) const override {
    s.all_same();
    if (s.in().is_known()) selection(s.in(), {});
  }

  Selection selection(const Shape& in, const Shape&) const override {
    SmallVector<mxl_index, kMaxRank> index(in.rank(), {MXL_RANGE, MXL_OPEN_END, MXL_OPEN_END, 1});
    for (int64_t axis : axes) {
      require(std::exchange(index[in.axis(axis)].step, -1) == 1, "an axis is repeated in ", axes);
    }
    return Selection::of(in, index);
  }
};

struct Diag : Operator {
  int64_t k = 0, axis1 = 0, axis2 = 1;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("k", k, "Which diagonal: 0 is the main one, and positive ones are above it.");
    s.attr("axis1", axis1, "The axis of the rows.");
    s.attr("axis2", axis2, "The axis of the columns.");
    s.check(k > INT32_MIN && k <= INT32_MAX, "there is no diagonal ", k);
    s.traits.computes = Computes::any;
    s.traits.composite = true;
  }

  Selection diagonal(const Shape& shape, int rows, int columns) const {
    require(rows != columns, "axis1 and axis2 must differ");
    const Layout whole = Layout::contiguous(shape);
    Selection result;
    const auto add_axis = [&](int64_t extent, int64_t stride) {
      result.layout.strides[result.shape.rank()] = stride;
      result.shape.push_back(extent);
    };
    for (int i = 0; i < shape.rank(); ++i) {
      if (i != rows && i != columns) add_axis(shape[i], whole.strides[i]);
    }
    const int64_t row = k < 0 ? -k : 0, column = k > 0 ? k : 0;
    const int64_t length = std::min(shape[rows] - row, shape[columns] - column);
    require(length >= 0, "the shape ", shape, " has no diagonal ", k);
    add_axis(length, whole.strides[rows] + whole.strides[columns]);
    result.layout.offset = row * whole.strides[rows] + column * whole.strides[columns];
    return result;
  }
  Selection diagonal(const Shape& shape) const {
    return diagonal(shape, shape.axis(axis1), shape.axis(axis2));
  }

  void infer_shapes(Shapes& s) const override {
    s.output(s.in().rank() == 1 ? Shape(2, s.in()[0] + std::abs(k)) : diagonal(s.in()).shape);
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Shape result = out[0].shape();
    out[0] = in[0].rank() == 1 ? spread(in[0], diagonal(result, 0, 1), result)
                               : select(in[0], diagonal(in[0].shape()));
  }
};

struct SliceAssign : Operator {
  const bool has_scalar;
  Scalar scalar = 0;
  Ranges ranges;
  explicit SliceAssign(bool of_scalar) : has_scalar(of_scalar) {}

  void configure(Setup& s) override {
    s.input(has_scalar ? "data" : "lhs");
    has_scalar ? s.attr("scalar", scalar, "The value to write.") : s.input("rhs");
    ranges.declare(s);
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
    s.traits.in_place = true;
  }

  void infer_shapes(Shapes& s) const override {
    const Shape selected = ranges.of(s.in()).shape;
    if (!has_scalar) s.input(1, selected);
    s.same(0, 0);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array values = has_scalar               ? Array::full({1}, out[0].dtype(), scalar)
                         : in[1].overlaps(out[0]) ? in[1].clone()
                                                  : in[1];
    out[0].assign(in[0]);
    paste(values, ranges.of(out[0].shape()), out[0]);
  }

  void gradient(Backward& b) const override {
    const Selection written = ranges.of(b.in().shape());
    if (b.wants(0)) b.give(0, replaced(b.head(), written, Array::zeros({1}, b.head().dtype())));
    if (!has_scalar && b.wants(1)) b.give(1, select(b.head(), written));
  }
};

const bool registered[] = {
    define<Slice>("slice crop", "The elements that a Python slice of each axis selects."),
    define<SliceAxis>("slice_axis", "A range of positions along one axis."),
    define<SliceLike>("slice_like", "The first positions of each axis, as many as shape_like has."),
    define<Reverse>("reverse flip", "Reverses the order of the elements along some axes."),
    define<Diag>("diag", "A diagonal of each matrix, or the matrix that has a vector as diagonal."),
    define<SliceAssign>("_slice_assign _crop_assign", "lhs, with rhs in place of a slice.", false),
    define<SliceAssign>("_slice_assign_scalar _crop_assign_scalar",
                        "The input, with a number throughout a slice.", true),
};

}  // namespace
}  // namespace mxl
