// Operators that sort, or find the largest or smallest elements.
#include "ops/order.h"

#include <cstring>

#include "kernels/order.h"

namespace mxl {
namespace {

Array as_numbers(const Array& x) {
  return x.converted(working_dtype(Computes::numbers, x.dtype()));
}

struct ArgExtreme : Operator {
  const Reduction reduction;
  std::optional<int64_t> axis;
  bool keepdims = false;
  explicit ArgExtreme(Reduction kind) : reduction(kind) {}

  void configure_data(Setup& s) {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.zero_gradient = s.traits.partial_shapes = true;
  }

  void configure(Setup& s) override {
    configure_data(s);
    s.attr("axis", axis, "The axis to search; by default, the flattened array.");
    s.attr("keepdims", keepdims, "Keep the searched axes, with length 1.");
  }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0)) return;
    if (!axis) return s.output(Shape(keepdims ? s.in().rank() : 1, 1));
    const int searched = s.in().axis(*axis);
    s.output(keepdims ? s.in().with(searched, 1) : s.in().without(searched).or_scalar());
  }

  void run(const Inputs& in, const Arrays& out) const override {
    require(in[0].size() > 0, "an empty axis has no extreme; the shape is ", in[0].shape());
    const Array x = as_numbers(in[0]), extremes = x.empty_like(out[0].shape());
    const Array positions = Array::empty(out[0].shape(), DType::int64);
    const AroundAxis extents = around(x.shape(), axis);
    visit_number(x.dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* values = extremes.mutable_data<T>();
      MXL_KERNEL(reduce, T)(reduction, x.data<T>(), extents, values);
      MXL_KERNEL(locate, T)(x.data<T>(), extents, values, positions.mutable_data<int64_t>());
    });
    out[0].assign(as_indices(positions, extents.length, out[0].dtype()));
  }
};

struct ArgmaxChannel : ArgExtreme {
  ArgmaxChannel() : ArgExtreme(Reduction::max) { axis = 1; }
  void configure(Setup& s) override { configure_data(s); }
};

// The outputs are the values and then the indices, or only the indices, or only the mask.
struct Ordering : Operator {
  enum class Result { indices, value, both, mask } result;
  std::optional<int64_t> axis = -1;
  int64_t k = 0;
  bool ascending;
  DType dtype = DType::float32;
  Ordering(Result kind, bool is_ascend) : result(kind), ascending(is_ascend) {}

  bool has_values() const { return result == Result::value || result == Result::both; }

  void configure_data(Setup& s) {
    s.input("data");
    s.attr("axis", axis, "The axis to sort along; None for the flattened array.");
  }
  void direction_attr(Setup& s) { s.attr("is_ascend", ascending, "Put the smallest first."); }
  void dtype_attr(Setup& s) { s.attr("dtype", dtype, "The dtype of the indices."); }
  void configure_outputs(Setup& s) {
    s.output(has_values() ? "output0" : "output");
    if (has_values()) s.output("output1", result == Result::both);
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::outputs;
    s.traits.zero_gradient = !has_values();
  }

  Shape sorted_shape(const Shape& shape) const {
    const int64_t length = around(shape, axis).length, count = k > 0 ? k : length;
    require(count <= length, "k is ", k, ", but there are only ", length, " elements to pick from");
    require(length <= INT32_MAX, "at most ", INT32_MAX, " elements can be sorted, not ", length);
    return axis ? shape.with(shape.axis(*axis), count) : Shape{count};
  }

  void infer_shapes(Shapes& s) const override {
    const Shape shape = sorted_shape(s.in());
    for (int i = 0; i < s.num_outputs(); ++i) s.output(i, result == Result::mask ? s.in() : shape);
  }

  void infer_dtypes(DTypes& d) const override {
    result == Result::indices ? d.output(dtype) : d.same(0, 0);
    if (has_values()) d.output(1, result == Result::both ? dtype : DType::int32);
  }

  // Fills `out` with zeros, and puts `values` back where they were found.
  void unsort(const Array& values, const Array& positions, const Array& out) const {
    out.fill(0);
    const AroundAxis whole = around(out.shape(), axis);
    const int64_t count = around(values.shape(), axis).length, inner = whole.inner;
    const int32_t* found = positions.data<int32_t>();
    visit_size(out.dtype(), [&](auto zero) {
      using T = decltype(zero);
      const T* source = values.data<T>();
      T* target = out.mutable_data<T>();
      parallel_for(whole.outer, 4 * count * inner, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin, at = begin * count * inner; row < end; ++row) {
          for (int64_t i = 0; i < count; ++i) {
            for (int64_t column = 0; column < inner; ++column, ++at) {
              target[(row * whole.length + found[at]) * inner + column] = source[at];
            }
          }
        }
      });
    });
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Array x = as_numbers(in[0]), values = x.empty_like(sorted_shape(x.shape()));
    const Array positions = Array::empty(values.shape(), DType::int32, x.device());
    const AroundAxis extents = around(x.shape(), axis);
    const int64_t count = around(values.shape(), axis).length;
    visit_number(x.dtype(), [&](auto zero) {
      using T = decltype(zero);
      if (x.size() == 0) return;
      MXL_KERNEL(order, T)(x.data<T>(), extents, count, ascending, values.mutable_data<T>(),
                           positions.mutable_data<int32_t>());
    });
    if (result == Result::mask) {
      out[0].allocate(x.device());
      return unsort(Array::full(values.shape(), in[0].dtype(), 1), positions, out[0]);
    }
    Array& indices = out[has_values()];
    indices = as_indices(positions, extents.length, indices.dtype());
    if (has_values()) out[0] = values.converted(in[0].dtype());
  }

  void gradient(Backward& b) const override {
    unsort(b.head(), b.out(1).converted(DType::int32), b.allocate(0));
  }
};

struct Sort : Ordering {
  explicit Sort(Result kind) : Ordering(kind, true) {}

  void configure(Setup& s) override {
    configure_data(s);
    direction_attr(s);
    if (result == Result::indices) dtype_attr(s);
    configure_outputs(s);
  }
};

struct TopK : Ordering {
  TopK() : Ordering(Result::indices, false) { k = 1; }

  void configure(Setup& s) override {
    configure_data(s);
    s.attr("k", k, "How many elements to pick; below 1, all of them.");
    s.choice("ret_typ", result, "indices value both mask",
             "What to return: both is the values and then the indices; a mask has the input's "
             "shape, with 1 at the picked elements.");
    direction_attr(s);
    dtype_attr(s);
    configure_outputs(s);
  }
};

const bool registered[] = {
    define<ArgExtreme>("argmax", "The position of the first maximum or NaN, in the input's dtype.",
                       Reduction::max),
    define<ArgExtreme>("argmin", "The position of the first minimum or NaN, in the input's dtype.",
                       Reduction::min),
    define<ArgmaxChannel>("argmax_channel", "As argmax, along axis 1."),
    define<Sort>("sort", "Sorts along an axis. NaN counts as the largest value.",
                 Ordering::Result::value),
    define<Sort>("argsort", "The positions that would sort along an axis. Ties keep their order.",
                 Ordering::Result::indices),
    define<TopK>("topk", "The k largest or smallest elements along an axis, in order."),
};

}  // namespace

Array as_indices(const Array& positions, int64_t length, DType dtype) {
  constexpr int8_t kExactBits[] = {24, 53, 11, 8, 31, 7, 62, 1};  // in the order of the dtypes
  Array indices = positions.converted(dtype);
  if (length <= int64_t{1} << kExactBits[static_cast<int>(dtype)]) return indices;
  const Array restored = indices.converted(positions.dtype());
  require(std::memcmp(restored.data(), positions.data(), positions.bytes()) == 0, dtype,
          " cannot hold the indices into an axis of length ", length,
          " exactly; use a wider dtype");
  return indices;
}

}  // namespace mxl
