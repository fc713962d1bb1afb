// Operators that turn one way of writing positions into another.
#include "ops/indexing/blocks.h"

namespace mxl {
namespace {

void write_one_hot(const Array& indices, Scalar on, Scalar off, const Array& out) {
  const int64_t depth = out.shape().back(), count = indices.size();
  const Array positions = indices.converted(DType::int64);
  const Array offsets = Array::empty({count}, DType::int64);
  int64_t* hot = offsets.mutable_data<int64_t>();
  int64_t num_hot = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t position = positions.data<int64_t>()[i];
    if (position >= 0 && position < depth) hot[num_hot++] = i * depth + position;
  }
  out.fill(off);
  write_blocks(Array::full({1}, out.dtype(), on), {offsets.view({num_hot})}, out);
}

struct OneHot : Operator {
  int64_t depth = 0;
  Scalar on_value = 1, off_value = 0;
  DType dtype = DType::float32;

  void configure(Setup& s) override {
    s.index("indices");
    s.required("depth", depth, "The length of the new last axis.");
    s.attr("on_value", on_value, "The value at each index.");
    s.attr("off_value", off_value, "The value everywhere else.");
    s.attr("dtype", dtype, "The dtype of the result.");
    s.check(depth >= 0, "depth cannot be negative, as ", depth, " is");
    s.traits.computes = Computes::any;
    s.traits.zero_gradient = s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    if (s.has_rank(0)) s.output(s.in().with_inserted(s.in().rank(), depth));
  }
  void infer_dtypes(DTypes& d) const override { d.output(dtype); }
  void run(const Inputs& in, const Arrays& out) const override {
    write_one_hot(in[0], on_value, off_value, out[0]);
  }
};

struct OneHotLike : Operator {
  void configure(Setup& s) override {
    s.index("lhs");
    s.input("rhs");
    s.traits.computes = Computes::any;
    s.traits.zero_gradient = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(1, 2, 2);
    s.input(0, {s.in(1)[0]});
    s.same(1, 0);
  }
  void run(const Inputs& in, const Arrays& out) const override {
    write_one_hot(in[0], 1, 0, out[0]);
  }
};

// The base of the two conversions between coordinates and flat positions in an array of `shape`.
struct Raveling : Operator {
  Ints shape;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("shape", shape, "The shape that is indexed. Its first extent may be -1, for any.");
    s.check(!shape.empty(), "a shape is needed");
    s.traits.computes = Computes::any;
    s.traits.zero_gradient = true;
  }

  // With an open first extent made as large as it can be.
  Shape extents() const {
    Shape result(shape);
    if (result[0] == -1) {
      const int64_t rest = result.without(0).checked_elements();
      result[0] = (int64_t{1} << 56) / std::max<int64_t>(rest, 1);
    }
    result.checked_elements();
    return result;
  }
};

struct Ravel : Raveling {
  void infer_shapes(Shapes& s) const override {
    s.input(0, {shape.size(), kUnknown});
    s.output({s.in()[1]});
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array flat = flat_positions(extents(), in[0], Bounds::refuse);
    out[0].assign(flat);
    const Array held = out[0].converted(DType::int64);
    const int64_t *exact = flat.data<int64_t>(), *end = exact + flat.size();
    const int64_t* changed = std::mismatch(exact, end, held.data<int64_t>()).first;
    if (changed == end) return;
    fail(MXL_VALUE_ERROR, out[0].dtype(), " cannot hold the position ", *changed,
         " exactly; convert the coordinates with astype('int64')");
  }
};

struct Unravel : Raveling {
  void infer_shapes(Shapes& s) const override { s.output(s.in().with_inserted(0, shape.size())); }

  void run(const Inputs& in, const Arrays& out) const override {
    const Shape whole = extents();
    const Array flat = positions_of(in[0], whole.elements(), Bounds::refuse);
    const Array last = flat.empty_like();
    int64_t *rest = flat.mutable_data<int64_t>(), *coordinates = last.mutable_data<int64_t>();
    const int64_t count = flat.size();
    for (int axis = whole.rank() - 1; axis > 0; --axis) {
      parallel_for(count, 16, [=, extent = whole[axis]](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t position = rest[i];
          rest[i] = position / extent;
          coordinates[i] = position % extent;
        }
      });
      out[0].view({count}, axis * count).assign(last);
    }
    out[0].view({count}).assign(flat);
  }
};

struct IndexArray : Operator {
  std::optional<Ints> axes;

  void configure(Setup& s) override {
    s.index("data");
    s.attr("axes", axes, "The axes whose coordinates are given. By default, all.");
    s.traits.computes = Computes::any;
    s.traits.zero_gradient = true;
  }

  Ints chosen(const Shape& shape) const {
    Ints result;
    for (int i = 0; i < (axes ? axes->size() : shape.rank()); ++i) {
      result.push_back(axes ? shape.axis((*axes)[i]) : i);
    }
    return result;
  }

  void infer_shapes(Shapes& s) const override {
    s.output(s.in().with_inserted(s.in().rank(), chosen(s.in()).size()));
  }
  void infer_dtypes(DTypes& d) const override { d.output(DType::int64); }

  void run(const Inputs& in, const Arrays& out) const override {
    const Shape& shape = in[0].shape();
    const Ints given = chosen(shape);
    int64_t* written = out[0].mutable_data<int64_t>();
    parallel_for(shape.elements(), 4 * given.size(), [&](int64_t begin, int64_t end) {
      Shape at = shape;
      for (int64_t i = shape.rank() - 1, rest = begin; i >= 0; rest /= shape[i--]) {
        at[i] = rest % shape[i];
      }
      for (int64_t* next = written + begin * given.size(); begin < end; ++begin) {
        for (int64_t axis : given) *next++ = at[axis];
        for (int i = shape.rank() - 1; i >= 0 && ++at[i] == shape[i]; --i) at[i] = 0;
      }
    });
  }
};

const bool registered[] = {
    define<OneHot>("one_hot", "A vector for each index that marks it, if it is within the depth."),
    define<OneHotLike>("_onehot_encode", "One-hot rows for the indices lhs, shaped like rhs."),
    define<Ravel>("_ravel_multi_index ravel_multi_index",
                  "The flat position for each column of coordinates."),
    define<Unravel>("_unravel_index unravel_index",
                    "The coordinates for each flat position, along a new first axis."),
    define<IndexArray>("_contrib_index_array",
                       "The coordinates of each element, along a new last axis."),
};

}  // namespace
}  // namespace mxl
