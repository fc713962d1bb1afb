// Operators that reorder axes.
#include "core/strided.h"
#include "ops/ops.h"

namespace mxl {
namespace {

struct Transpose : Operator {
  Ints axes;
  explicit Transpose(Span<int64_t> order = {}) { axes.append(order); }

  void configure(Setup& s) override {
    s.input("data");
    s.attr("axes", axes, "For each axis of the result, which one it was. By default, reversed.");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = true;
  }

  Ints permutation(int rank) const {
    require(axes.empty() || axes.size() == rank, "axes must list all ", rank, " axes, not ", axes);
    Ints order;
    for (int i = 0; i < rank; ++i) {
      const int axis = axes.empty() ? rank - 1 - i : checked_axis(axes[i], rank);
      require(!std::count(order.begin(), order.end(), axis), "an axis is repeated in ", axes);
      order.push_back(axis);
    }
    return order;
  }

  Ints inverse(int rank) const {
    const Ints order = permutation(rank);
    Ints back(rank);
    for (int i = 0; i < rank; ++i) back[order[i]] = i;
    return back;
  }

  static Shape permuted(const Shape& shape, const Ints& order) {
    Shape result;
    for (int64_t axis : order) result.push_back(shape[axis]);
    return result;
  }

  void infer_shapes(Shapes& s) const override {
    if (s.has_rank(0)) s.output(permuted(s.in(), permutation(s.in().rank())));
    if (s.in_graph && s.out().has_rank()) s.input(0, permuted(s.out(), inverse(s.out().rank())));
  }

  void compute(const Inputs& in, Arrays& out) const override {
    int64_t last_long_axis = -1;
    for (int64_t axis : permutation(in[0].rank())) {
      if (in[0].shape(axis) == 1) continue;
      if (axis < last_long_axis) return Operator::compute(in, out);
      last_long_axis = axis;
    }
    out[0] = in[0].view(out[0].shape());  // only axes of length 1 move
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Ints order = permutation(in[0].rank());
    const Layout source = Layout::contiguous(in[0].shape());
    Layout from;
    for (int i = 0; i < order.size(); ++i) from.strides[i] = source.strides[order[i]];
    copy_strided(out[0].shape(), in[0], from, out[0], Layout::contiguous(out[0].shape()));
  }

  void gradient(Backward& b) const override {
    b.give(0, transpose(b.head(), inverse(b.in().rank())));
  }
};

const bool registered[] = {
    define<Transpose>("transpose", "Puts the axes in another order."),
};

}  // namespace

Array transpose(const Array& x, Span<int64_t> axes) {
  return invoke(make_op<Transpose>("transpose", axes), {x});
}

}  // namespace mxl
