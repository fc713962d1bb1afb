// Operators on a batch of padded sequences. The first two axes are time and batch, in either order.
#include "ops/indexing/blocks.h"

namespace mxl {
namespace {

// Where the steps of each sequence are, counted in elements.
struct Steps {
  int64_t time, batch, length, time_stride, batch_stride;

  Steps(const Shape& shape, int axis)
      : time(shape[axis]),
        batch(shape[1 - axis]),
        length(shape.elements(2, shape.rank())),
        time_stride(axis == 0 ? batch * length : length),
        batch_stride(axis == 0 ? length : time * length) {}
  int64_t offset(int64_t t, int64_t b) const { return t * time_stride + b * batch_stride; }
};

template <class Base>
struct SequenceOperator : Base {
  bool use_sequence_length = false;
  int64_t axis = 0;

  void configure(Setup& s) override {
    s.attr("use_sequence_length", use_sequence_length,
           "Take the length of each sequence from sequence_length. Otherwise none is padded.");
    s.input("data");
    s.index("sequence_length", use_sequence_length);
    declare_value(s);
    s.attr("axis", axis, "The axis of time, 0 or 1.");
    s.check(axis == 0 || axis == 1, "axis must be 0 or 1, not ", axis);
    s.traits.computes = Computes::any;
    s.traits.partial_shapes = true;
  }
  virtual void declare_value(Setup&) {}

  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    infer_lengths(s);
  }
  void infer_lengths(Shapes& s) const {
    if (s.has_rank(0, 2) && use_sequence_length) s.input(1, {s.in()[1 - axis]});
  }

  Array lengths(const Inputs& in, const Steps& steps) const {
    return use_sequence_length ? in[1].converted(DType::int64)
                               : Array::full({steps.batch}, DType::int64, steps.time);
  }
  static int64_t checked(int64_t length, int64_t shortest, const Steps& steps) {
    require(length >= shortest && length <= steps.time, "a sequence's length must be from ",
            shortest, " to ", steps.time, ", not ", length);
    return length;
  }
};

struct SequenceLast : SequenceOperator<Lookup> {
  void infer_shapes(Shapes& s) const override {
    infer_lengths(s);
    if (s.has_rank(0)) s.output(s.in().without(axis));
  }

  Blocks blocks(const Inputs& in) const override {
    const Steps steps(in[0].shape(), axis);
    const Array given = lengths(in, steps), offsets = given.empty_like();
    int64_t* last = offsets.mutable_data<int64_t>();
    for (int64_t b = 0; b < steps.batch; ++b) {
      last[b] = steps.offset(checked(given.data<int64_t>()[b], 1, steps) - 1, b);
    }
    return {offsets, steps.length};
  }
};

struct SequenceReverse : SequenceOperator<Lookup> {
  Blocks blocks(const Inputs& in) const override {
    const Steps steps(in[0].shape(), axis), items(in[0].shape().slice(0, 2), axis);
    const Array given = lengths(in, steps), offsets = given.empty_like({steps.time, steps.batch});
    int64_t* sources = offsets.mutable_data<int64_t>();
    for (int64_t b = 0; b < steps.batch; ++b) {
      const int64_t length = checked(given.data<int64_t>()[b], 0, steps);
      for (int64_t t = 0; t < steps.time; ++t) {
        sources[items.offset(t, b)] = steps.offset(t < length ? length - 1 - t : t, b);
      }
    }
    return {offsets, steps.length};
  }

  void gradient(Backward& b) const override {
    b.give(0, use_sequence_length ? invoke(*this, {b.head(), b.in(1)}) : invoke(*this, {b.head()}));
  }
};

struct SequenceMask : SequenceOperator<Operator> {
  Scalar value = 0;

  void declare_value(Setup& s) override { s.attr("value", value, "What the padding is set to."); }

  void run(const Inputs& in, const Arrays& out) const override {
    const Steps steps(in[0].shape(), axis);
    const Array given = lengths(in, steps);
    visit_size(out[0].dtype(), [&](auto padding) {
      using T = decltype(padding);
      value.store(out[0].dtype(), &padding);
      const T* x = in[0].data<T>();
      T* y = out[0].mutable_data<T>();
      const int64_t columns = in[0].shape(1), length = steps.length;
      parallel_for(in[0].shape(0), columns * (length + 4.0), [&](int64_t begin, int64_t end) {
        const T fill = padding;
        for (int64_t i = begin; i < end; ++i) {
          for (int64_t j = 0, at = i * columns * length; j < columns; ++j, at += length) {
            const auto [t, b] = axis == 0 ? std::pair(i, j) : std::pair(j, i);
            const bool is_kept = t < given.data<int64_t>()[b];
            if (length == 1) {
              y[at] = is_kept ? x[at] : fill;
            } else if (is_kept) {
              std::copy_n(x + at, length, y + at);
            } else {
#pragma omp simd
              for (int64_t k = 0; k < length; ++k) y[at + k] = fill;
            }
          }
        }
      });
    });
  }

  void gradient(Backward& b) const override {
    if (!use_sequence_length) return b.give(0, b.head());
    b.give(0,
           call("SequenceMask", {b.head(), b.in(1)}, {{"use_sequence_length", 1}, {"axis", axis}}));
  }
};

const bool registered[] = {
    define<SequenceLast>("SequenceLast", "The last step of each sequence."),
    define<SequenceReverse>("SequenceReverse", "Reverses each sequence, and leaves its padding."),
    define<SequenceMask>("SequenceMask",
                         "Sets the steps beyond each sequence's length to a value."),
};

}  // namespace
}  // namespace mxl
