#include "ops/indexing/blocks.h"
#include "ops/selection.h"

namespace mxl {
namespace {

struct Pad : Operator {
  enum class Mode { constant, edge, reflect } mode = Mode::constant;
  Ints widths;
  Scalar constant_value = 0;

  void configure(Setup& s) override {
    s.input("data");
    s.choice("mode", mode, "constant edge reflect",
             "Whether the border is a constant, repeats the edge, or mirrors what is inside it.",
             true);
    s.required("pad_width", widths,
               "The width before and after each axis in turn. A negative one cuts instead.");
    s.attr("constant_value", constant_value, "The constant.");
    for (int64_t width : widths) {
      s.check(width > INT32_MIN && width <= INT32_MAX, "pad_width ", widths, " is too large");
    }
    s.traits.computes = Computes::any;
    s.traits.composite = s.traits.partial_shapes = true;
  }

  int64_t before(int axis) const { return widths[2 * axis]; }
  int64_t after(int axis) const { return widths[2 * axis + 1]; }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0)) return;
    Shape result = s.in();
    require(widths.size() == 2 * result.rank(), "pad_width must have two widths for each axis of ",
            result, ", unlike ", widths);
    for (int i = 0; i < result.rank(); ++i) {
      const int64_t extent = result[i], wider = std::max(before(i), after(i));
      if (extent == kUnknown) continue;
      require(extent + std::min<int64_t>(before(i), 0) + std::min<int64_t>(after(i), 0) >= 0,
              "pad_width ", widths, " cuts off more than the shape ", s.in(), " has");
      require(mode == Mode::constant || wider <= 0 || extent > (mode == Mode::edge ? 0 : wider),
              "axis ", i, " of the shape ", s.in(), " is too short for a border of ", wider);
      result[i] += before(i) + after(i);
    }
    s.output(result);
  }

  Array with_constant(const Array& x, const Shape& shape) const {
    Selection kept = Selection::whole(x.shape()), inside = Selection::whole(shape);
    for (int i = 0; i < x.rank(); ++i) {
      const int64_t cut = std::max<int64_t>(-before(i), 0);
      const int64_t count = x.shape(i) - cut + std::min<int64_t>(after(i), 0);
      kept = kept.narrowed(i, cut, count);
      inside = inside.narrowed(i, before(i) + cut, count);
    }
    return spread(kept.shape == x.shape() ? x : select(x, kept), inside, shape, constant_value);
  }

  // The table of sources covers only the padded axes, and serves every image and channel.
  Array with_own_elements(const Array& x, const Shape& shape) const {
    int first = 0, last = x.rank();
    while (first < last && !before(last - 1) && !after(last - 1)) --last;
    while (first < last && !before(first) && !after(first)) ++first;
    Array offsets = Array::zeros({1}, DType::int64);
    const Layout layout = Layout::contiguous(x.shape());
    for (int axis = first; axis < last; ++axis) {
      const Array steps = Array::empty({shape[axis]}, DType::int64);
      int64_t* step = steps.mutable_data<int64_t>();
      for (int64_t i = 0; i < shape[axis]; ++i) {
        const int64_t position = i - before(axis);
        const int64_t edge = std::clamp<int64_t>(position, 0, x.shape(axis) - 1);
        step[i] = (mode == Mode::edge ? edge : 2 * edge - position) * layout.strides[axis];
      }
      offsets = sums_of_pairs(offsets, steps);
    }
    const Shape& whole = x.shape();
    return gathered(x,
                    {offsets, whole.elements(last, x.rank()), whole.elements(0, first),
                     whole.elements(first, x.rank())},
                    shape);
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Shape shape = out[0].shape();
    const bool is_empty = shape.checked_elements() == 0;
    out[0] = mode == Mode::constant || is_empty ? with_constant(in[0], shape)
                                                : with_own_elements(in[0], shape);
  }
};

const bool registered = define<Pad>("Pad pad", "Puts a border around an array.");

}  // namespace
}  // namespace mxl
