#include "ops/indexing/blocks.h"

#include "kernels/gather.h"
#include "ops/selection.h"

namespace mxl {
namespace {

// Calls visit(place, item) for each block, with its place in an array of `size` elements and its
// number. Equal blocks are visited in order and by one thread, so that writes do not race.
template <class Visit>
void for_each_target(const Blocks& blocks, int64_t size, Visit visit) {
  const int64_t* offsets = blocks.offsets.data<int64_t>();
  const int64_t count = blocks.offsets.size();
  if (blocks.repeats > 1 || blocks.length < 16) {
    parallel_for(blocks.repeats, count * (blocks.length + 4.0), [&](int64_t begin, int64_t end) {
      for (int64_t r = begin; r < end; ++r) {
        const int64_t base = r * blocks.stride, first = r * count;
        for (int64_t i = 0; i < count; ++i) visit(base + offsets[i], first + i);
      }
    });
  } else {
    parallel_for(size, 1.0 * blocks.elements() / size, [&](int64_t begin, int64_t end) {
      for (int64_t i = 0; i < count; ++i) {
        if (offsets[i] >= begin && offsets[i] < end) visit(offsets[i], i);
      }
    });
  }
}

struct BlocksOperator : Operator {
  const Blocks blocks;
  const Shape result;
  BlocksOperator(const Blocks& where, const Shape& shape) : blocks(where), result(shape) {}

  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
  }
  void infer_shapes(Shapes& s) const override { s.output(result); }
};

struct Gather : BlocksOperator {
  using BlocksOperator::BlocksOperator;

  void run(const Inputs& in, const Arrays& out) const override {
    read_blocks(in[0], blocks, out[0]);
  }
  void gradient(Backward& b) const override {
    b.give(0, accumulated(b.head(), blocks, b.in().shape()));
  }
};

struct Accumulate : BlocksOperator {
  using BlocksOperator::BlocksOperator;

  void configure(Setup& s) override {
    BlocksOperator::configure(s);
    s.traits.computes = Computes::numbers;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    out[0].fill(0);
    if (blocks.elements() == 0) return;
    visit_number(out[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const T* terms = in[0].data<T>();
      T* sums = out[0].mutable_data<T>();
      const int64_t length = blocks.length, size = out[0].size();
      if (length == 1) {
        return for_each_target(blocks, size, [=](int64_t at, int64_t i) { sums[at] += terms[i]; });
      }
      for_each_target(blocks, size, [=](int64_t at, int64_t i) {
#pragma omp simd
        for (int64_t j = 0; j < length; ++j) sums[at + j] += terms[i * length + j];
      });
    });
  }

  void gradient(Backward& b) const override {
    b.give(0, gathered(b.head(), blocks, b.in().shape()));
  }
};

// A copy of x with zeros at the blocks.
Array cleared(const Array& x, const Blocks& blocks);

struct Clear : BlocksOperator {
  using BlocksOperator::BlocksOperator;

  void run(const Inputs& in, const Arrays& out) const override {
    out[0].assign(in[0]);
    write_blocks(Array::zeros({1}, in[0].dtype()), blocks, out[0]);
  }
  void gradient(Backward& b) const override { b.give(0, cleared(b.head(), blocks)); }
};

Array cleared(const Array& x, const Blocks& blocks) {
  return invoke(make_op<Clear>("indexing", blocks, x.shape()), {x});
}

Inputs saved_inputs(const Backward& b) {
  Inputs in;
  for (int i = 0; i < b.num_inputs(); ++i) in.push_back(b.in(i));
  return in;
}

// The usual case: a common dtype, and no index outside the axis.
bool convert_quickly(const Array& indices, int64_t extent, int64_t* positions) {
  const auto convert = [&](auto zero) {
    using T = decltype(zero);
    return MXL_KERNEL(positions_within, T)(indices.data<T>(), indices.size(), extent, positions);
  };
  switch (indices.dtype()) {
    case DType::float32: return convert(float{});
    case DType::int32: return convert(int32_t{});
    case DType::int64: return convert(int64_t{});
    default: return false;
  }
}

int64_t bounded(int64_t index, int64_t extent, Bounds bounds) {
  if (index >= 0 && index < extent) return index;
  if (extent > 0 && bounds == Bounds::clip) return index < 0 ? 0 : extent - 1;
  if (extent > 0 && bounds == Bounds::wrap) return (index % extent + extent) % extent;
  if (bounds == Bounds::from_end && index < 0 && index >= -extent) return index + extent;
  fail(MXL_INDEX_ERROR, "index ", index, " is out of range for an axis of length ", extent);
}

// Conversion would turn it into 0.
void refuse_nan(const Array& indices) {
  if (!is_floating(indices.dtype())) return;
  const Array reals = indices.converted(DType::float32);
  const float* first = reals.data<float>();
  if (std::any_of(first, first + reals.size(), [](float x) { return x != x; })) {
    fail(MXL_INDEX_ERROR, "an index is NaN");
  }
}

}  // namespace

Blocks Blocks::along(const AroundAxis& extents, Array positions) {
  int64_t* offsets = positions.mutable_data<int64_t>();
  const int64_t inner = extents.inner;
  for (int64_t i = 0, count = inner == 1 ? 0 : positions.size(); i < count; ++i)
    offsets[i] *= inner;
  return {std::move(positions), inner, extents.outer, extents.length * inner};
}

Array positions_of(const Array& indices, int64_t extent, Bounds bounds) {
  Array result = Array::empty(indices.shape(), DType::int64);
  int64_t* positions = result.mutable_data<int64_t>();
  if (convert_quickly(indices, extent, positions)) return result;
  if (bounds == Bounds::refuse || bounds == Bounds::from_end) refuse_nan(indices);
  result.assign(indices);
  parallel_for(result.size(), 4, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) positions[i] = bounded(positions[i], extent, bounds);
  });
  return result;
}

Array flat_positions(const Shape& shape, const Array& coordinates, Bounds bounds) {
  const int axes = coordinates.shape(0);
  const int64_t count = coordinates.size() / axes;
  const Array flat = positions_of(coordinates.view({count}), shape[0], bounds);
  int64_t* sums = flat.mutable_data<int64_t>();
  constexpr int64_t kPiece = 2048;  // stays in the cache from one axis to the next
  parallel_tasks(ceil_div(count, kPiece), 3.0 * kPiece * (axes - 1), [&](int64_t piece) {
    const int64_t first = piece * kPiece, some = std::min(kPiece, count - first);
    for (int axis = 1; axis < axes; ++axis) {
      const int64_t extent = shape[axis];
      const Array next =
          positions_of(coordinates.view({some}, axis * count + first), extent, bounds);
      const int64_t* terms = next.data<int64_t>();
      for (int64_t i = 0; i < some; ++i) sums[first + i] = sums[first + i] * extent + terms[i];
    }
  });
  return flat;
}

Array sums_of_pairs(const Array& outer, const Array& inner) {
  if (outer.size() == 1 && *outer.data<int64_t>() == 0) return inner;
  return outer.view({outer.size(), 1}) + inner.view({inner.size()});
}

void read_blocks(const Array& source, const Blocks& blocks, const Array& target) {
  if (blocks.elements() == 0) return;
  const int64_t count = blocks.offsets.size(), length = blocks.length;
  visit_size(source.dtype(), [&](auto zero) {
    using T = decltype(zero);
    T* written = target.mutable_data<T>();
    parallel_for(blocks.repeats * count, length + 3.0, [&](int64_t item, int64_t end) {
      for (int64_t r = item / count, first = item % count; item < end; ++r, first = 0) {
        const int64_t some = std::min(count - first, end - item);
        MXL_KERNEL(gather, T)(source.data<T>() + r * blocks.stride,
                              blocks.offsets.data<int64_t>() + first, some, length,
                              written + item * length);
        item += some;
      }
    });
  });
}

void write_blocks(const Array& values, const Blocks& blocks, const Array& target) {
  if (blocks.elements() == 0) return;
  visit_size(target.dtype(), [&](auto zero) {
    using T = decltype(zero);
    const T* from = values.data<T>();
    T* to = target.mutable_data<T>();
    const int64_t length = blocks.length, step = values.size() == 1 ? 0 : length;
    for_each_target(blocks, target.size(), [=](int64_t at, int64_t i) {
      if (length == 1) {
        to[at] = from[i * step];
      } else if (step == 0) {
        const T value = *from;
#pragma omp simd
        for (int64_t j = 0; j < length; ++j) to[at + j] = value;
      } else {
        std::copy_n(from + i * step, length, to + at);
      }
    });
  });
}

Array gathered(const Array& x, const Blocks& blocks, const Shape& shape) {
  return invoke(make_op<Gather>("indexing", blocks, shape), {x});
}

Array accumulated(const Array& values, const Blocks& blocks, const Shape& shape) {
  return invoke(make_op<Accumulate>("indexing", blocks, shape), {values});
}

Array surviving(const Array& head, const Blocks& blocks, const Shape& shape) {
  const Array all = gathered(head, blocks, shape);
  if (blocks.elements() == 0) return all;
  const int64_t count = blocks.offsets.size(), length = blocks.length;
  const Array lost = blocks.offsets.empty_like();
  int64_t* lost_offsets = lost.mutable_data<int64_t>();
  int64_t num_lost = 0;
  std::vector<bool> is_written(head.size() / length + 1);
  for (int64_t i = count - 1; i >= 0; --i) {
    auto written = is_written[blocks.offsets.data<int64_t>()[i] / length];
    if (written) lost_offsets[num_lost++] = i * length;
    written = true;
  }
  if (num_lost == 0) return all;
  return cleared(all, {lost.view({num_lost}), length, blocks.repeats, count * length});
}

// Indices are checked even if the result is empty.
void Lookup::compute(const Inputs& in, Arrays& out) const {
  out[0].allocate(in[table()].device());
  read_blocks(in[table()], blocks(in), out[0]);
}

void Lookup::gradient(Backward& b) const {
  b.give(table(), accumulated(b.head(), blocks(saved_inputs(b)), b.in(table()).shape()));
}

void Overwrite::configure(Setup& s) {
  s.traits.computes = Computes::any;
  s.traits.in_place = true;
}

void Overwrite::compute(const Inputs& in, Arrays& out) const {
  const Blocks written = blocks(in);
  if (!out[0]) out[0].allocate(device(in));
  Array source = in[values()];
  if (source.size() != 1 && source.size() != written.elements()) {
    const Array given = std::move(source);
    source = given.empty_like(values_shape(in));
    paste(given, Selection::whole(source.shape()), source);
  } else if (source.overlaps(out[0])) {
    source = source.clone();
  }
  out[0].assign(in[0]);
  write_blocks(source, written, out[0]);
}

void Overwrite::gradient(Backward& b) const {
  const Inputs in = saved_inputs(b);
  const Blocks written = blocks(in);
  if (b.wants(0)) b.give(0, cleared(b.head(), written));
  if (b.wants(values())) b.give(values(), surviving(b.head(), written, values_shape(in)));
}

}  // namespace mxl
