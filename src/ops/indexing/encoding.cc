// Operators that turn one way of writing positions into another.
#include "ops/indexing/blocks.h"
#include "ops/order.h"

namespace mxl {
namespace {

void write_one_hot(const Array& indices, Scalar on, Scalar off, const Array& out) {
  const int64_t depth = out.shape().back(), count = indices.size();
  const Array positions = indices.converted(DType::int64);
  visit_size(out.dtype(), [&](auto hot) {
    using T = decltype(hot);
    on.store(out.dtype(), &hot);
    T* rows = out.mutable_data<T>();
    // A few rows at a time, so that they are still in the cache when they are marked.
    const int64_t group = ceil_div(4096, depth);
    parallel_for(count, depth + 4.0, [&](int64_t row, int64_t end) {
      while (row < end) {
        const int64_t stop = std::min(row + group, end);
        out.view({stop - row, depth}, row * depth).fill(off);
        for (; row < stop; ++row) {
          const int64_t position = positions.data<int64_t>()[row];
          if (position >= 0 && position < depth) rows[row * depth + position] = hot;
        }
      }
    });
  });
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

  void compute(const Inputs& in, Arrays& out) const override {
    const Shape whole = extents();
    const Array flat = flat_positions(whole, in[0], Bounds::refuse);
    out[0] = as_indices(flat, whole.elements(), in[0].dtype());
  }
};

struct Unravel : Raveling {
  void infer_shapes(Shapes& s) const override { s.output(s.in().with_inserted(0, shape.size())); }

  void run(const Inputs& in, const Arrays& out) const override {
    const Shape whole = extents();
    const Array flat = positions_of(in[0], whole.elements(), Bounds::refuse);
    const bool is_small = whole.elements() <= INT32_MAX;
    const Array coordinates = Array::empty(out[0].shape(), is_small ? DType::int32 : DType::int64);
    coordinates.view(flat.shape()).assign(flat);
    // Division of doubles is vectorised, and exact enough for 32 bits.
    is_small ? divide<int32_t, double>(whole, coordinates)
             : divide<int64_t, int64_t>(whole, coordinates);
    out[0].assign(coordinates);
  }

  // The first row holds the positions, and gives up one axis after another to the other rows.
  template <class Whole, class Divided>
  static void divide(const Shape& shape, const Array& coordinates) {
    const int64_t count = coordinates.size() / shape.rank();
    Whole* rest = coordinates.mutable_data<Whole>();
    parallel_for(count, 4 * shape.rank(), [&](int64_t begin, int64_t end) {
      for (int axis = shape.rank() - 1; axis > 0; --axis) {
        const Whole extent = shape[axis];
        Whole* row = rest + axis * count;
#pragma omp simd
        for (int64_t i = begin; i < end; ++i) {
          const Whole quotient = static_cast<Whole>(static_cast<Divided>(rest[i]) / extent);
          row[i] = rest[i] - quotient * extent;
          rest[i] = quotient;
        }
      }
    });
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
