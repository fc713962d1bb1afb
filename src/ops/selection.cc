#include "ops/selection.h"

#include "core/turn.h"

namespace mxl {
namespace {

// The first position and the number of positions of a Python slice.
std::pair<int64_t, int64_t> resolve(const mxl_index& range, int64_t step, int64_t extent) {
  const int64_t lowest = step > 0 ? 0 : -1, highest = lowest + extent;
  const auto bound = [&](int64_t given, int64_t open) {
    return given == MXL_OPEN_END ? open
                                 : std::clamp(given < 0 ? given + extent : given, lowest, highest);
  };
  const int64_t start = bound(range.start, step > 0 ? lowest : highest);
  const int64_t stop = bound(range.stop, step > 0 ? highest : lowest);
  const int64_t distance = step > 0 ? stop - start : start - stop;
  if (distance <= 0) return {0, 0};
  return {start, step == 1 ? distance : (distance - 1) / std::abs(step) + 1};
}

Array selected(const Array& x, const Selection& selection) {
  if (selection.is_contiguous()) return x.view(selection.shape, selection.layout.offset);
  Array result = x.empty_like(selection.shape);
  in_turn(result.size(), {x}, kOnlyReads, [&](const Inputs& held) {
    copy_strided(result.shape(), held[0], selection.layout, result,
                 Layout::contiguous(result.shape()));
  });
  return result;
}

void overwrite(const Array& target, const Selection& selection, const Array& values) {
  if (selection.is_contiguous() && values.size() == selection.shape.elements()) {
    target.view(selection.shape, selection.layout.offset).assign(values);
  } else {
    const Array source = values.converted(target.dtype());
    paste(source.overlaps(target) ? source.clone() : source, selection, target);
  }
}

// These are only made by the functions below, for arrays of the shape that the selection is of.
struct SelectionOperator : Operator {
  const Selection selection;
  const Shape result;
  SelectionOperator(const Selection& where, const Shape& shape) : selection(where), result(shape) {}

  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
  }
  void infer_shapes(Shapes& s) const override { s.output(result); }
};

struct Select : SelectionOperator {
  using SelectionOperator::SelectionOperator;

  void compute(const Inputs& in, Arrays& out) const override {
    out[0] = selected(in[0], selection);
  }
  void gradient(Backward& b) const override {
    b.give(0, spread(b.head(), selection, b.in().shape()));
  }
};

struct Spread : SelectionOperator {
  const Scalar background;
  Spread(const Selection& where, const Shape& shape, Scalar value)
      : SelectionOperator(where, shape), background(value) {}

  void run(const Inputs& in, const Arrays& out) const override {
    if (selection.shape.elements() < result.elements()) out[0].fill(background);
    paste(in[0], selection, out[0]);
  }
  void gradient(Backward& b) const override { b.give(0, select(b.head(), selection)); }
};

struct Replace : SelectionOperator {
  using SelectionOperator::SelectionOperator;

  void configure(Setup& s) override {
    SelectionOperator::configure(s);
    s.input("values");
  }
  void run(const Inputs& in, const Arrays& out) const override {
    out[0].assign(in[0]);
    paste(in[1], selection, out[0]);
  }
  void gradient(Backward& b) const override {
    if (b.wants(0)) b.give(0, replaced(b.head(), selection, Array::zeros({1}, b.head().dtype())));
    if (b.wants(1)) b.give(1, select(b.head(), selection));
  }
};

}  // namespace

Selection Selection::of(const Shape& array, Span<mxl_index> index) {
  int indexed = 0, ellipses = 0;
  for (const mxl_index& item : index) {
    require(item.kind >= MXL_AT && item.kind <= MXL_ELLIPSIS, "an index has no valid kind");
    indexed += item.kind == MXL_AT || item.kind == MXL_RANGE;
    ellipses += item.kind == MXL_ELLIPSIS;
  }
  if (ellipses > 1) fail(MXL_INDEX_ERROR, "an index can have only one ellipsis");
  if (indexed > array.rank()) {
    fail(MXL_INDEX_ERROR, "an array of shape ", array, " cannot take ", indexed, " indices");
  }

  const Layout whole = Layout::contiguous(array);
  Selection result;
  int axis = 0;
  const auto add_axis = [&](int64_t extent, int64_t stride) {
    result.shape.push_back(extent);
    result.layout.strides[result.shape.rank() - 1] = stride;
  };
  const auto keep_axes = [&](int count) {
    for (; count > 0; --count, ++axis) add_axis(array[axis], whole.strides[axis]);
  };
  for (const mxl_index& item : index) {
    if (item.kind == MXL_AT) {
      const int64_t extent = array[axis];
      if (item.start < -extent || item.start >= extent) {
        fail(MXL_INDEX_ERROR, "index ", item.start, " is out of range for axis ", axis,
             " of length ", extent);
      }
      result.layout.offset += (item.start + (item.start < 0 ? extent : 0)) * whole.strides[axis++];
    } else if (item.kind == MXL_RANGE) {
      const int64_t step = item.step == MXL_OPEN_END ? 1 : item.step;
      require(step != 0, "the step of a slice cannot be 0");
      const auto [start, count] = resolve(item, step, array[axis]);
      result.layout.offset += start * whole.strides[axis];
      add_axis(count, step * whole.strides[axis++]);
    } else if (item.kind == MXL_NEW_AXIS) {
      add_axis(1, 0);
    } else {
      require(item.kind == MXL_ELLIPSIS, "there is no kind of index numbered ", item.kind);
      keep_axes(array.rank() - indexed);
    }
  }
  keep_axes(array.rank() - axis);
  if (result.shape.rank() == 0) add_axis(1, 0);
  if (result.shape.elements() == 0) result.layout.offset = 0;
  return result;
}

Selection Selection::narrowed(int axis, int64_t start, int64_t count) const {
  Selection result = *this;
  result.shape[axis] = count;
  result.layout.offset += start * layout.strides[axis];
  return result;
}

bool Selection::is_contiguous() const {
  int64_t stride = 1;
  for (int i = shape.rank() - 1; i >= 0; stride *= shape[i--]) {
    if (shape[i] != 1 && layout.strides[i] != stride) return false;
  }
  return true;
}

Array select(const Array& x, const Selection& selection) {
  if (!is_recorded({x})) return selected(x, selection);
  return invoke(make_op<Select>("indexing", selection, selection.shape), {x});
}

const Selection* selection_of(const Operator& op) {
  const auto* select = dynamic_cast<const Select*>(&op);
  return select ? &select->selection : nullptr;
}

Array spread(const Array& values, const Selection& selection, const Shape& shape,
             Scalar background) {
  return invoke(make_op<Spread>("indexing", selection, shape, background), {values});
}

Array replaced(const Array& x, const Selection& selection, const Array& values) {
  check_fits(values.shape(), selection.shape);
  return invoke(make_op<Replace>("assignment", selection, x.shape()), {x, values});
}

void paste(const Array& values, const Selection& selection, const Array& target) {
  copy_strided(selection.shape, values, Layout::broadcast(values.shape(), selection.shape.rank()),
               target, selection.layout);
}

void check_fits(const Shape& values, const Shape& selection) {
  for (int i = 1; i <= values.rank(); ++i) {
    const int64_t extent = values[values.rank() - i];
    require(extent == 1 || (i <= selection.rank() && extent == selection[selection.rank() - i]),
            "values of shape ", values, " cannot be broadcast to the selection's shape ",
            selection);
  }
}

void write_selection(Array& target, const Selection& selection, const Array& values) {
  check_write(target, {values});
  check_fits(values.shape(), selection.shape);
  if (is_recorded({values})) {
    Array result = replaced(target, selection, cast(values, target.dtype()));
    target.assign(result);
    target.origin = std::move(result.origin);
  } else {
    const auto is_target = [](int i) { return i == 0; };
    in_turn(selection.shape.elements(), {target, values}, is_target,
            [&](const Inputs& held) { overwrite(held[0], selection, held[1]); });
  }
  target.storage().finish_write();
}

}  // namespace mxl
