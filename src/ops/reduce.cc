// Reductions over any set of axes.
#include "ops/reduce.h"

#include <cfloat>
#include <cmath>

#include "ops/where.h"

namespace mxl {
namespace {

// Converts a slab of `x` at a time to the dtype of `out`: a wide copy of all of it could take eight
// times its memory.
void reduce_converted(Reduction reduction, const Array& x, AxisSet axes, const Array& out) {
  constexpr int64_t kMostElements = 1 << 18;
  if (x.dtype() == out.dtype()) return reduce_axes(reduction, x, axes, out);
  if (x.size() <= kMostElements) return reduce_axes(reduction, x.converted(out.dtype()), axes, out);
  int axis = 0;
  while (x.shape(axis) == 1) ++axis;
  const int64_t length = x.shape(axis), item = x.size() / length;
  const int64_t thickness = std::max<int64_t>(1, kMostElements / item);
  const int64_t results = axes[axis] ? out.size() : out.size() / length;
  const Array pair = axes[axis] ? out.empty_like({2, results}) : Array();  // so far, and the next
  for (int64_t first = 0; first < length; first += thickness) {
    const int64_t count = std::min(thickness, length - first);
    const Array slab = x.view(x.shape().with(axis, count), first * item);
    if (!axes[axis]) {
      reduce_converted(reduction, slab, axes, out.view({count * results}, first * results));
    } else if (first == 0) {
      reduce_converted(reduction, slab, axes, out);
    } else {
      pair.view({results}).assign(out);
      reduce_converted(reduction, slab, axes, pair.view({results}, results));
      reduce_axes(of_parts(reduction), pair, AxisSet().set(0), out);
    }
  }
}

// The base of operators that are one Reduction.
struct Fold : Reducer {
  const Reduction reduction;
  explicit Fold(Reduction kind) : reduction(kind) {}

  void compute(const Inputs& in, Arrays& out) const override {
    const DType working = working_dtype(traits.computes, in[0].dtype());
    if (working == in[0].dtype() || out[0].size() == 0) return Reducer::compute(in, out);
    const Arrays wide{Array::empty(out[0].shape(), working, in[0].device())};
    run(in, wide);
    out[0] = wide[0].converted(in[0].dtype());
  }

  void run(const Inputs& in, const Arrays& out) const override {
    reduce_converted(reduction, in[0], reduced_axes(in[0].rank()), out[0]);
  }

  Array head(Backward& b) const { return unreduced(b.head(), b.in().shape()); }
  Array result(const Backward& b) const { return unreduced(b.out(), b.in().shape()); }
};

struct Sum : Fold {
  const bool averages;
  explicit Sum(bool mean) : Fold(Reduction::sum), averages(mean) {}
  explicit Sum(const Ints& summed) : Sum(false) { axes = summed; }

  void configure(Setup& s) override {
    Reducer::configure(s);
    s.traits.keeps = Keeps::nothing;
  }

  static int64_t terms(const Array& x, const Array& y) {
    return x.size() / std::max<int64_t>(1, y.size());
  }

  void run(const Inputs& in, const Arrays& out) const override {
    Fold::run(in, out);
    if (averages) out[0].assign(out[0] / terms(in[0], out[0]));
  }

  void gradient(Backward& b) const override {
    const Array share = averages ? head(b) / terms(b.in(), b.out()) : head(b);
    b.give(0, broadcast_to(share, b.in().shape()));
  }
};

struct SquareSum : Fold {
  SquareSum() : Fold(Reduction::square_sum) {}
  void gradient(Backward& b) const override { b.give(0, b.in() * (head(b) * 2)); }
};

struct NanSum : Fold {
  NanSum() : Fold(Reduction::nan_sum) {}
  void gradient(Backward& b) const override {
    b.give(0, zeroed(b.in() != b.in(), broadcast_to(head(b), b.in().shape())));
  }
};

struct Extreme : Fold {
  using Fold::Fold;

  void configure(Setup& s) override {
    Reducer::configure(s);
    s.traits.keeps = Keeps::everything;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    require(in[0].size() > 0, "an empty axis has no extreme; the shape is ", in[0].shape());
    Fold::run(in, out);
  }

  void gradient(Backward& b) const override { b.give(0, (b.in() == result(b)) * head(b)); }
};

// Whether every element of a float32, float64 or int64 array passes the test.
template <class Test>
bool all_elements(const Array& x, Test test) {
  return visit_number(x.dtype(), [&](auto zero) {
    const auto* elements = x.data<decltype(zero)>();
    return std::all_of(elements, elements + x.size(), test);
  });
}

struct Product : Fold {
  using Fold::Fold;

  void configure(Setup& s) override {
    Reducer::configure(s);
    s.traits.keeps = Keeps::everything;
  }

  Array reduced(const char* operation, const Array& x) const {
    return call(operation, {x}, {{"axis", axes}, {"keepdims", true}, {"exclude", exclude}});
  }

  // For each element, `factor` times the product of the others.
  Array times_others(const Array& factor, const Array& x, const Backward& b) const {
    if (all_elements(b.out(), [](auto y) { return y != 0; })) return factor * result(b) / x;
    const Array is_zero = x == 0, nonzero = x + is_zero;
    const Array other_zeros = reduced("sum", is_zero) - is_zero;
    Array product_of_zeros = other_zeros == 0;
    if (b.is_recorded()) {
      // This adds 0, but a lone zero among the others has a slope.
      const Array zeros = zeroed(x, x);
      product_of_zeros = product_of_zeros + (other_zeros == 1) * (reduced("sum", zeros) - zeros);
    }
    return factor * reduced("prod", nonzero) / nonzero * product_of_zeros;
  }

  void gradient(Backward& b) const override {
    if (reduction == Reduction::product) return b.give(0, times_others(head(b), b.in(), b));
    const Array is_nan = b.in() != b.in();
    b.give(0, zeroed(is_nan, times_others(head(b), where(is_nan, is_nan, b.in()), b)));
  }
};

struct Norm : Reducer {
  int64_t order = 2;
  std::optional<DType> dtype;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("ord", order, "1 for the sum of magnitudes, 2 for the Euclidean length.");
    s.attr("axis", axes, "The axis or axes to reduce; by default, all.");
    s.attr("out_dtype", dtype, "The dtype of the result; by default, that of the input.");
    s.attr("keepdims", keepdims, "Keep the reduced axes, with length 1.");
    s.check(order == 1 || order == 2, "ord must be 1 or 2, not ", order);
    s.traits.computes = Computes::floats;
    s.traits.keeps = Keeps::everything;
    s.traits.partial_shapes = true;
  }

  void infer_dtypes(DTypes& d) const override { dtype ? d.output(*dtype) : d.all_same(); }

  Array folded(Reduction reduction, const Array& x) const {
    Array result = x.empty_like(kept_shape(x.shape()));
    reduce_axes(reduction, x, reduced_axes(x.rank()), result);
    return result;
  }

  Array length(const Array& x) const {
    const bool is_single = x.dtype() == DType::float32;
    const double tiny = is_single ? FLT_MIN : DBL_MIN, huge = is_single ? FLT_MAX : DBL_MAX;
    const Array squares = folded(Reduction::square_sum, x);
    const auto is_accurate = [&](double sum) { return sum > tiny * 1e8 && sum <= huge; };
    if (all_elements(squares, is_accurate)) return call("sqrt", {squares});
    // Squares may have overflowed or vanished.
    const Array scale =
        call("clip", {folded(Reduction::abs_sum, x)}, {{"a_min", tiny}, {"a_max", huge}});
    return call("sqrt", {folded(Reduction::square_sum, x / scale)}) * scale;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array x = out[0].dtype() == DType::float64 ? in[0].converted(DType::float64) : in[0];
    out[0].assign(order == 1 ? folded(Reduction::abs_sum, x) : length(x));
  }

  void gradient(Backward& b) const override {
    const auto like_input = [&](const Array& y) {
      return unreduced(cast(y, b.in().dtype()), b.in().shape());
    };
    if (order == 1) return b.give(0, call("sign", {b.in()}) * like_input(b.head()));
    b.give(0, b.in() * like_input(b.head() / (b.out() + (b.out() == 0))));
  }
};

struct Moments : Reducer {
  void configure(Setup& s) override {
    s.input("data");
    s.attr("axes", axes, "The axes to reduce; by default, all.");
    s.attr("keepdims", keepdims, "Keep the reduced axes, with length 1.");
    s.outputs(2);
    s.traits.computes = Computes::floats;
    s.traits.composite = s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    Reducer::infer_shapes(s);
    s.output(1, s.out(0));
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Array x = cast(in[0], working_dtype(traits.computes, in[0].dtype()));
    const Array mean = call("mean", {x}, {{"axis", axes}, {"keepdims", keepdims}});
    const Array squares = call("_square_sum", {x - unreduced(mean, x.shape())},
                               {{"axis", axes}, {"keepdims", keepdims}});
    out[0] = cast(mean, in[0].dtype());
    out[1] = cast(squares / Sum::terms(x, mean), in[0].dtype());
  }
};

const bool registered[] = {
    define<SquareSum>("_square_sum", "The sum of the squares over some axes."),
    define<NanSum>("nansum", "The sum over some axes, skipping NaNs."),
    define<Extreme>("max max_axis", "The maximum over some axes. Every tie gets the gradient.",
                    Reduction::max),
    define<Extreme>("min min_axis", "The minimum over some axes. Every tie gets the gradient.",
                    Reduction::min),
    define<Product>("prod", "The product over some axes.", Reduction::product),
    define<Product>("nanprod", "The product over some axes, skipping NaNs.",
                    Reduction::nan_product),
    define<Norm>("norm", "The norm over some axes. Where it is 0, so is its gradient."),
    define<Moments>("moments", "The mean and the biased variance over some axes."),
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
    reduction = of_parts(reduction);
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
