// Reductions over any set of axes.
#include "ops/reduce.h"

namespace mxl {
namespace {

struct Sum : Reducer {
  const bool averages;
  explicit Sum(bool mean) : averages(mean) {}
  explicit Sum(const Ints& summed) : averages(false) { axes = summed; }

  void configure(Setup& s) override {
    Reducer::configure(s);
    s.traits.keeps = Keeps::nothing;
  }

  static int64_t terms(const Array& x, const Array& y) {
    return x.size() / std::max<int64_t>(1, y.size());
  }

  void run(const Inputs& in, const Arrays& out) const override {
    reduce_axes(Reduction::sum, in[0], reduced_axes(in[0].rank()), out[0]);
    if (averages) out[0].assign(out[0] / terms(in[0], out[0]));
  }

  void gradient(Backward& b) const override {
    const Array head = unreduced(b.head(), b.in().shape());
    b.give(0, broadcast_to(averages ? head / terms(b.in(), b.out()) : head, b.in().shape()));
  }
};

const bool registered[] = {
    define<Sum>("sum sum_axis", "The sum over some axes.", false),
    define<Sum>("mean", "The mean over some axes; for integers it is truncated.", true),
};

}  // namespace

void reduce_axes(Reduction reduction, const Array& x, AxisSet axes, const Array& out) {
  // Each pass takes one run of adjacent axes; the outermost goes first, as its rows are longest.
  Shape shape = x.shape();
  Array partial;
  for (int first = 0;;) {
    const auto is_reduced = [&](int axis) { return axes[axis] && shape[axis] != 1; };
    while (first < shape.rank() && !is_reduced(first)) ++first;
    int last = first;
    while (last < shape.rank() && (axes[last] || shape[last] == 1)) ++last;
    const AroundAxis extents{shape.elements(0, first), shape.elements(first, last),
                             shape.elements(last, shape.rank())};
    while (first < last) shape[first++] = 1;
    bool is_last = true;
    for (int axis = last; axis < shape.rank(); ++axis) is_last &= !is_reduced(axis);

    const Array& source = partial ? partial : x;
    Array next = is_last ? Array() : x.empty_like(shape);
    visit_number(x.dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* target = (is_last ? out : next).mutable_data<T>();
      MXL_KERNEL(reduce, T)(reduction, source.data<T>(), extents, target);
    });
    if (is_last) return;
    partial = std::move(next);
  }
}

void Reducer::configure(Setup& s) {
  s.input("data");
  s.attr("axis", axes, "The axis or axes to reduce; by default, all.");
  s.attr("keepdims", keepdims, "Keep the reduced axes, with length 1.");
  s.attr("exclude", exclude, "Reduce the axes that are not listed instead.");
  s.traits.computes = Computes::numbers;
  s.traits.partial_shapes = true;
}

AxisSet Reducer::reduced_axes(int rank) const {
  AxisSet set;
  for (int64_t index : axes) {
    const int axis = checked_axis(index, rank);
    require(!set[axis], "an axis is repeated in ", axes);
    set[axis] = true;
  }
  return axes.empty() || exclude ? ~set : set;
}

Shape Reducer::kept_shape(const Shape& shape) const {
  const AxisSet reduced = reduced_axes(shape.rank());
  Shape kept = shape;
  for (int i = 0; i < shape.rank(); ++i) kept[i] = reduced[i] ? 1 : shape[i];
  return kept;
}

void Reducer::infer_shapes(Shapes& s) const {
  if (!s.has_rank(0)) return;
  if (keepdims) return s.output(kept_shape(s.in()));
  const AxisSet reduced = reduced_axes(s.in().rank());
  Shape rest;
  for (int i = 0; i < s.in().rank(); ++i) {
    if (!reduced[i]) rest.push_back(s.in()[i]);
  }
  s.output(rest.or_scalar());
}

Array sum_to(const Array& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Ints axes;
  const int extra = x.rank() - shape.rank();
  for (int i = 0; i < x.rank(); ++i) {
    if (x.shape(i) != 1 && (i < extra || shape[i - extra] == 1)) axes.push_back(i);
  }
  return reshape(axes.empty() ? x : invoke(make_op<Sum>("sum", axes), {x}), shape);
}

}  // namespace mxl
