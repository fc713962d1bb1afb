// Operators that join arrays along an axis, and those that take them apart again.
#include "ops/reshape.h"
#include "ops/selection.h"

namespace mxl {
namespace {

// A part of a joined array may lack the axis along which it was joined, where it has length 1.

void join_parts(const Inputs& parts, int axis, const Array& whole) {
  const int64_t rows = whole.shape().elements(0, axis), width = whole.size() / rows;
  Layout from{0, {0, 1}}, to{0, {width, 1}};
  for (const Array& part : parts) {
    from.strides[0] = part.size() / rows;
    copy_strided({rows, from.strides[0]}, part, from, whole, to);
    to.offset += from.strides[0];
  }
}

// Gives one part after another. It is recorded.
class Parts {
 public:
  Parts(const Array& whole, int axis) : whole_(whole), axis_(axis) {}

  Array next(const Shape& shape) {
    const Selection where = advance(shape);
    const Array part = select(whole_, where);
    return shape == where.shape ? part : reshape(part, shape);
  }
  Selection advance(const Shape& shape) {
    const int64_t count = shape.rank() < whole_.rank() ? 1 : shape[axis_];
    return Selection::whole(whole_.shape())
        .narrowed(axis_, std::exchange(start_, start_ + count), count);
  }

 private:
  const Array& whole_;
  const int axis_;
  int64_t start_ = 0;
};

struct Joining : Operator {
  int64_t axis = 0;

  void configure(Setup& s) override {
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = true;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    join_parts(in, out[0].shape().axis(axis), out[0]);
  }

  void gradient(Backward& b) const override {
    Parts parts(b.head(), b.out().shape().axis(axis));
    for (int i = 0; i < b.num_inputs(); ++i) {
      if (b.wants(i)) {
        b.give(i, parts.next(b.in(i).shape()));
      } else {
        parts.advance(b.in(i).shape());
      }
    }
  }
};

struct Concat : Joining {
  // This many inputs of unknown length share equally what the others leave of the output's.
  const int most_unknown;
  explicit Concat(int unknown) : most_unknown(unknown) { axis = 1; }

  void configure(Setup& s) override {
    Joining::configure(s);
    s.variadic();
    s.attr("dim", axis, "The axis to join along.");
  }

  void infer_shapes(Shapes& s) const override {
    Shape common = s.out();
    if (common.has_rank()) common[common.axis(axis)] = kUnknown;
    int64_t total = 0, unknown = 0;
    for (int i = 0; i < s.num_inputs(); ++i) {
      Shape others = s.in(i);
      const int64_t length =
          others.has_rank() ? std::exchange(others[others.axis(axis)], kUnknown) : kUnknown;
      require(merge(common, others), "the shapes may differ only on axis ", axis, ", but input ", i,
              " has ", s.in(i), " where ", common, " is expected");
      length == kUnknown ? ++unknown : total += length;
    }
    if (!common.has_rank()) return;
    const int along = common.axis(axis);
    s.output(common.with(along, unknown ? kUnknown : total));
    if (!s.in_graph) return;

    int64_t share = kUnknown;
    if (unknown > 0 && unknown <= most_unknown && s.out()[along] != kUnknown) {
      const int64_t rest = s.out()[along] - total;
      require(rest >= 0 && rest % unknown == 0, "inputs of total length ", total, " and ", unknown,
              " more cannot make an output of shape ", s.out());
      share = rest / unknown;
    }
    for (int i = 0; i < s.num_inputs(); ++i) {
      s.input(i, common);
      if (s.in(i)[along] == kUnknown) s.input(i, common.with(along, share));
    }
  }
};

struct Stack : Joining {
  void configure(Setup& s) override {
    Joining::configure(s);
    s.attr("axis", axis, "Where the new axis is in the result.");
    s.variadic();
  }

  void infer_shapes(Shapes& s) const override {
    Shape common = s.out().has_rank() ? s.out().without(s.out().axis(axis)) : Shape::unknown();
    for (int i = 0; i < s.num_inputs(); ++i) {
      require(merge(common, s.in(i)), "the inputs must have one shape, not ", common, " and ",
              s.in(i));
    }
    if (!common.has_rank()) return;
    s.output(common.with_inserted(checked_axis(axis, common.rank() + 1), s.num_inputs()));
    for (int i = 0; s.in_graph && i < s.num_inputs(); ++i) s.input(i, common);
  }
};

struct Splitting : Operator {
  int64_t axis = 1;
  bool squeeze_axis = false;

  // The length of part i of an axis of this extent.
  virtual int64_t length(int i, int64_t extent) const = 0;

  void declare_axis(Setup& s) {
    s.attr("axis", axis, "The axis to split.");
    s.attr("squeeze_axis", squeeze_axis, "Remove that axis from parts that have length 1 on it.");
  }
  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = true;
  }

  // What the parts say about the input's other axes.
  void infer_input(Shapes& s) const {
    for (int i = 0; i < s.num_outputs(); ++i) {
      const Shape& part = s.out(i);
      if (!part.has_rank()) continue;
      if (!squeeze_axis) {
        s.input(0, part.with(part.axis(axis), kUnknown));
      } else if (part.rank() > 1 || part[0] > 1 || s.in().rank() > 1) {  // (1,) may be a scalar
        s.input(0, part.with_inserted(checked_axis(axis, part.rank() + 1), s.num_outputs()));
      }
    }
  }

  void infer_shapes(Shapes& s) const override {
    if (s.in_graph) infer_input(s);
    if (!s.has_rank(0)) return;
    const Shape& whole = s.in();
    const int along = whole.axis(axis);
    for (int i = 0; i < s.num_outputs(); ++i) {
      const int64_t count = whole[along] == kUnknown ? kUnknown : length(i, whole[along]);
      require(!squeeze_axis || count == 1 || count == kUnknown,
              "squeeze_axis needs parts of length 1, not ", count);
      s.output(i, squeeze_axis ? whole.without(along).or_scalar() : whole.with(along, count));
    }
  }

  void compute(const Inputs& in, Arrays& out) const override {
    Parts parts(in[0], in[0].shape().axis(axis));
    for (Array& y : out) y = parts.next(y.shape());
  }

  void gradient(Backward& b) const override {
    Inputs heads;
    for (int i = 0; i < b.num_outputs(); ++i) heads.push_back(b.head(i));
    const bool stacks = squeeze_axis && b.in().rank() > 1;
    b.give(0, call(stacks ? "stack" : "Concat", heads, {{stacks ? "axis" : "dim", axis}}));
  }
};

struct Split : Splitting {
  int64_t count = 1;

  void configure(Setup& s) override {
    Splitting::configure(s);
    s.required("num_outputs", count, "The number of parts.");
    declare_axis(s);
    s.outputs(count);
  }

  int64_t length(int, int64_t extent) const override {
    require(extent % count == 0, "an axis of length ", extent, " cannot be split into ", count,
            " equal parts");
    return extent / count;
  }

  void infer_shapes(Shapes& s) const override {
    for (int i = 0; s.in_graph && !squeeze_axis && i < count; ++i) {
      const Shape& part = s.out(i);
      if (!part.has_rank()) continue;
      const int along = part.axis(axis);
      s.input(0, part.with(along, extent_product(part[along], count)));
    }
    Splitting::infer_shapes(s);
  }
};

struct SplitAt : Splitting {
  Ints starts;
  int64_t sections = 0;

  void configure(Setup& s) override {
    Splitting::configure(s);
    s.required("indices", starts, "The first position of each part, beginning with 0.");
    declare_axis(s);
    s.attr("sections", sections, "If not 0, the number of parts, which are as equal as can be.");
    s.check(sections != 0 ||
                (!starts.empty() && starts[0] == 0 && std::is_sorted(starts.begin(), starts.end())),
            "indices must begin with 0 and never fall, unlike ", starts);
    const int64_t count = sections != 0 ? sections : starts.size();
    if (count != 1) s.outputs(count);
  }

  int64_t length(int i, int64_t extent) const override {
    if (sections != 0) return extent / sections + (i < extent % sections);
    require(starts.back() <= extent, "indices ", starts, " go beyond an axis of length ", extent);
    return (i + 1 < starts.size() ? starts[i + 1] : extent) - starts[i];
  }
};

const bool registered[] = {
    define<Concat>("Concat concat", "Joins arrays along an axis that they have.", 1),
    // The first layer of a bidirectional RNN has two weights whose size follows from the data.
    define<Concat>("_rnn_param_concat", "Joins the weights of an RNN into its parameters.", 2),
    define<Stack>("stack", "Joins arrays of one shape along a new axis."),
    define<Split>("SliceChannel split", "Splits an axis into equal parts."),
    define<SplitAt>("_split_v2", "Splits an axis at given positions, or into sections."),
};

}  // namespace
}  // namespace mxl
