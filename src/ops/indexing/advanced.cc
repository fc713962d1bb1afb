// x[key] and x[key] = values, for a key that has arrays in it. mxlite/ndarray/indexing.py takes the
// key apart.
#include "ops/indexing/blocks.h"
#include "ops/selection.h"

namespace mxl {
namespace {

// The arrays of the key are the operator's inputs from `first` on.
struct Key {
  const int first;
  Ints fields, axes;
  int64_t place = 0;

  void declare(Setup& s) {
    const int count =
        s.variadic(nullptr, [&](int i) { return i < first ? Role::data : Role::index; });
    s.required("basic", fields,
               "The key with a whole slice in place of each array, as the fields of mxl_index.");
    s.required("axes", axes, "The axes of that slice's result which the arrays index, in order.");
    s.attr("place", place, "How many of the other axes come before those of the arrays.");
    s.check(fields.size() % 4 == 0, "basic must have four fields for each item");
    s.check(!axes.empty() && axes.size() == count - first, "each array of the key needs an axis");
  }

  struct Parts {
    Selection sliced;
    Ints others;    // its axes that no array indexes
    Shape indices;  // their shapes, broadcast
    Shape result;
  };

  Parts parts(const Shape& shape, FunctionRef<const Shape&(int)> input_shape) const {
    SmallVector<mxl_index, kMaxRank> index;
    for (const int64_t* f = fields.begin(); f < fields.end(); f += 4) {
      index.push_back({f[0], f[1], f[2], f[3]});
    }
    Parts p{Selection::of(shape, index), {}, {}, {}};
    int indexed = 0;
    for (int axis = 0; axis < p.sliced.shape.rank(); ++axis) {
      if (indexed < axes.size() && axes[indexed] == axis) {
        p.indices = broadcast_indices(p.indices, input_shape(first + indexed++));
      } else {
        p.others.push_back(axis);
      }
    }
    require(indexed == axes.size() && place >= 0 && place <= p.others.size(), "axes ", axes,
            " and place ", place, " do not fit the shape ", p.sliced.shape);
    for (int i = 0; i <= p.others.size(); ++i) {
      if (i == place) p.result.append(p.indices);
      if (i < p.others.size()) p.result.push_back(p.sliced.shape[p.others[i]]);
    }
    p.result.checked_elements();
    return p;
  }
  Parts parts(const Inputs& in) const {
    return parts(in[0].shape(), [&](int i) -> const Shape& { return in[i].shape(); });
  }
  Shape result(const Shapes& s) const {
    return parts(s.in(), [&](int i) -> const Shape& { return s.in(i); }).result;
  }

  static Shape broadcast_indices(const Shape& a, const Shape& b) {
    try {
      return broadcast_shapes(a, b);
    } catch (const Error& error) {
      fail(MXL_INDEX_ERROR, "of the arrays in an index, ", error.message);
    }
  }

  Blocks blocks(const Inputs& in) const {
    const Parts p = parts(in);
    const Shape& shape = p.sliced.shape;
    const int64_t* strides = p.sliced.layout.strides;
    Array chosen;
    for (int i = 0; i < axes.size(); ++i) {
      const Array positions = positions_of(in[first + i], shape[axes[i]], Bounds::from_end);
      const Array steps = Blocks::along({1, 1, strides[axes[i]]}, positions).offsets;
      chosen = chosen ? chosen + steps : steps;
    }
    if (p.result.elements() == 0) return {chosen, 0};

    // The first axis repeats the pattern, the last ones make up a block, and the rest are listed.
    Blocks blocks{Array::full({1}, DType::int64, p.sliced.layout.offset)};
    int begin = 0, end = p.others.size();
    if (place > 0) {
      blocks.repeats = shape[p.others[0]];
      blocks.stride = strides[p.others[begin++]];
    }
    for (; end > place; --end) {
      const int axis = p.others[end - 1];
      if (shape[axis] != 1 && strides[axis] != blocks.length) break;
      blocks.length *= shape[axis];
    }
    for (int i = begin; i <= end; ++i) {
      if (i == place) blocks.offsets = sums_of_pairs(blocks.offsets, chosen);
      if (i == end) break;
      const Array steps = Array::empty({shape[p.others[i]]}, DType::int64);
      int64_t* step = steps.mutable_data<int64_t>();
      for (int64_t j = 0; j < steps.size(); ++j) step[j] = j * strides[p.others[i]];
      blocks.offsets = sums_of_pairs(blocks.offsets, steps);
    }
    return blocks;
  }
};

struct AdvancedGet : Lookup {
  Key key{1, {}, {}};

  void configure(Setup& s) override {
    Lookup::configure(s);
    key.declare(s);
  }
  void infer_shapes(Shapes& s) const override { s.output(key.result(s)); }
  Blocks blocks(const Inputs& in) const override { return key.blocks(in); }
};

struct AdvancedSet : Overwrite {
  Key key{2, {}, {}};

  void configure(Setup& s) override {
    Overwrite::configure(s);
    key.declare(s);
  }

  void infer_shapes(Shapes& s) const override {
    check_fits(s.in(1), key.result(s));
    s.same(0, 0);
  }

  Shape values_shape(const Inputs& in) const override { return key.parts(in).result; }
  Blocks blocks(const Inputs& in) const override { return key.blocks(in); }
};

const bool registered[] = {
    define<AdvancedGet>("_getitem", "x[key], given x and the arrays of the key."),
    define<AdvancedSet>("_setitem",
                        "x after x[key] = values, given x, values and the key's arrays."),
};

}  // namespace
}  // namespace mxl
