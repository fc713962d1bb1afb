// Operators that index one axis.
#include "ops/indexing/blocks.h"

namespace mxl {
namespace {

Blocks slices_at(const Shape& shape, int axis, const Array& indices, Bounds bounds) {
  return Blocks::along(shape.around(axis), positions_of(indices, shape[axis], bounds));
}

// One element from each line along the axis, with an index for each line.
Blocks one_of_each_line(const AroundAxis& extents, const Array& indices, Bounds bounds) {
  const int64_t outer = extents.outer, length = extents.length, inner = extents.inner;
  Array positions = positions_of(indices, length, bounds);
  int64_t* offset = positions.mutable_data<int64_t>();
  if (inner == 1) {
#pragma omp simd
    for (int64_t o = 0; o < outer; ++o) offset[o] += o * length;
  } else {
    for (int64_t o = 0; o < outer; ++o) {
      for (int64_t i = 0; i < inner; ++i, ++offset) *offset = (o * length + *offset) * inner + i;
    }
  }
  return {std::move(positions)};
}

// The same for clipped indices into the rows of a matrix, without a table of offsets.
void pick_from_rows(const Array& x, const Array& indices, const Array& out) {
  const Array columns = indices.converted(DType::int32);
  const int64_t length = x.shape().back();
  visit_size(x.dtype(), [&](auto zero) {
    using T = decltype(zero);
    const T* rows = x.data<T>();
    const int32_t* column = columns.data<int32_t>();
    T* picked = out.mutable_data<T>();
    parallel_for(out.size(), 6, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        picked[i] = rows[i * length + std::clamp<int64_t>(column[i], 0, length - 1)];
      }
    });
  });
}

struct LineLookup : Lookup {
  std::optional<int64_t> axis = -1;
  bool wraps = false;

  Blocks blocks(const Inputs& in) const override {
    const Shape& shape = in[0].shape();
    return one_of_each_line(shape.around(shape.axis(*axis)), in[1],
                            wraps ? Bounds::wrap : Bounds::clip);
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Shape& shape = in[0].shape();
    const bool has_rows = shape.axis(*axis) == shape.rank() - 1 && shape.back() > 0;
    const bool fits_int32 = in[1].dtype() != DType::int64 && shape.back() <= INT32_MAX;
    if (wraps || !has_rows || !fits_int32) return Lookup::compute(in, out);
    out[0].allocate(device(in));
    pick_from_rows(in[0], in[1], out[0]);
  }
};

struct Take : Lookup {
  int64_t axis = 0;
  Bounds mode = Bounds::clip;

  void configure(Setup& s) override {
    Lookup::configure(s);
    s.input("a");
    s.index("indices");
    s.attr("axis", axis, "The axis that is indexed.");
    s.choice("mode", mode, "clip raise wrap", "What becomes of an index outside the axis.");
    s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0) || !s.has_rank(1)) return;
    const int along = s.in().axis(axis);
    Shape result = s.in().slice(0, along);
    result.append(s.in(1));
    result.append(s.in().slice(along + 1, s.in().rank()));
    s.output(result);
  }

  Blocks blocks(const Inputs& in) const override {
    return slices_at(in[0].shape(), in[0].shape().axis(axis), in[1], mode);
  }
};

struct Embedding : Lookup {
  int64_t input_dim = 0, output_dim = 0;
  DType dtype = DType::float32;
  bool sparse_grad = false;

  void configure(Setup& s) override {
    Lookup::configure(s);
    s.index("data");
    s.input("weight");
    s.required("input_dim", input_dim, "The number of rows; indices are clipped to them.");
    s.required("output_dim", output_dim, "The length of a row.");
    s.attr("dtype", dtype, "The dtype of the weight, in a graph that gives it none.");
    s.attr("sparse_grad", sparse_grad, "Must be False.");
    s.check(input_dim > 0 && output_dim > 0, "input_dim and output_dim must be positive, not ",
            input_dim, " and ", output_dim);
    if (sparse_grad) fail(MXL_UNSUPPORTED, "sparse gradients are not supported");
    s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.input(1, {input_dim, output_dim});
    if (s.has_rank(0)) s.output(s.in().with_inserted(s.in().rank(), output_dim));
    if (s.in_graph && s.out().rank() > 1) s.input(0, s.out().without(s.out().rank() - 1));
  }

  void infer_dtypes(DTypes& d) const override {
    d.same(1, 0);
    if (d.in(1) != DType::unknown) return;
    d.input(1, dtype);
    d.output(dtype);
  }

  int table() const override { return 1; }
  Blocks blocks(const Inputs& in) const override {
    return slices_at(in[1].shape(), 0, in[0], Bounds::clip);
  }
};

struct Pick : LineLookup {
  bool keepdims = false;

  void configure(Setup& s) override {
    Lookup::configure(s);
    s.input("data");
    s.index("index");
    s.attr("axis", axis, "The axis that is indexed.");
    s.attr("keepdims", keepdims, "Keep that axis, with length 1.");
    s.choice("mode", wraps, "clip wrap", "What becomes of an index outside the axis.");
    s.check(axis.has_value(), "an axis is needed");
    s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0)) return;
    const int along = s.in().axis(*axis);
    const Shape kept = s.in().with(along, 1), dropped = s.in().without(along).or_scalar();
    s.input(1, s.in(1).rank() == kept.rank() ? kept : dropped);
    s.output(keepdims ? kept : dropped);
  }
};

struct BatchTake : LineLookup {
  void configure(Setup& s) override {
    Lookup::configure(s);
    s.input("a");
    s.index("indices");
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 2);
    require(s.in().elements(0, s.in().rank() - 1) == s.in(1).elements(), "the shape ", s.in(),
            " needs an index for each row, not indices of shape ", s.in(1));
    s.output(s.in(1));
  }
};

struct BooleanMask : Lookup {
  int64_t axis = 0;

  void configure(Setup& s) override {
    Lookup::configure(s);
    s.input("data");
    s.index("index");
    s.attr("axis", axis, "The axis that the mask runs along.");
    s.traits.dynamic = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.output(s.in().with(s.in().axis(axis), kUnknown));
  }

  Blocks blocks(const Inputs& in) const override {
    const AroundAxis extents = in[0].shape().around(in[0].shape().axis(axis));
    require(in[1].shape() == Shape{extents.length}, "index must have the shape ",
            Shape{extents.length}, ", not ", in[1].shape());
    const Array mask = in[1].converted(DType::boolean);
    const Array positions = Array::empty(mask.shape(), DType::int64);
    int64_t* kept = positions.mutable_data<int64_t>();
    int64_t count = 0;
    for (int64_t i = 0; i < extents.length; ++i) {
      kept[count] = i;
      count += mask.data<uint8_t>()[i] != 0;
    }
    return Blocks::along(extents, positions.view({count}));
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Blocks kept = blocks(in);
    out[0] = in[0].empty_like(in[0].shape().with(in[0].shape().axis(axis), kept.offsets.size()));
    read_blocks(in[0], kept, out[0]);
  }
};

struct IndexCopy : Overwrite {
  void configure(Setup& s) override {
    Overwrite::configure(s);
    s.input("old_tensor");
    s.index("index_vector");
    s.input("new_tensor");
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 1);
    s.has_rank(1, 1, 1);
    s.input(2, s.in().with(0, s.in(1)[0]));
    s.same(0, 0);
  }

  int values() const override { return 2; }
  Blocks blocks(const Inputs& in) const override {
    return slices_at(in[0].shape(), 0, in[1], Bounds::refuse);
  }
};

struct FillElement : Overwrite {
  void configure(Setup& s) override {
    Overwrite::configure(s);
    s.input("lhs");
    s.input("mhs");
    s.index("rhs");
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 2, 2);
    for (int i : {1, 2}) s.input(i, {s.in()[0]});
    s.same(0, 0);
  }

  Blocks blocks(const Inputs& in) const override {
    return one_of_each_line(in[0].shape().around(1), in[2], Bounds::refuse);
  }
};

const bool registered[] = {
    define<Take>("take", "The slices at the given positions of an axis."),
    define<Embedding>("Embedding", "The row of the weight for each index."),
    define<Pick>("pick choose_element_0index", "One element from each line along an axis."),
    define<BatchTake>("batch_take", "One element from each row; indices are clipped."),
    define<BooleanMask>("_contrib_boolean_mask", "The slices of an axis where index is not 0."),
    define<IndexCopy>("_contrib_index_copy", "old_tensor, with the given rows replaced."),
    define<FillElement>("fill_element_0index", "lhs, with mhs[i] in column rhs[i] of each row i."),
};

}  // namespace
}  // namespace mxl
