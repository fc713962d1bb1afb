// Operators that change an array's shape and leave its elements where they are.
#include "ops/reshape.h"

namespace mxl {
namespace {

enum Code : int64_t { kKeep = 0, kInfer = -1, kKeepRest = -2, kMerge = -3, kSplit = -4 };

[[noreturn]] void refuse(const Shape& from, Span<int64_t> to) {
  throw Error(MXL_VALUE_ERROR,
              join("Cannot reshape array of size ", from.elements(), " into shape ", to), true);
}

// The one extent left to infer is returned as kUnknown, and its position in `inferred`.
Shape decode(const Shape& shape, Span<int64_t> codes, int& inferred) {
  Shape result;
  int axis = 0;
  const auto next_extent = [&] {
    require(axis < shape.rank(), "the codes ", codes, " need more axes than ", shape, " has");
    return shape[axis++];
  };
  for (int i = 0; i < codes.size(); ++i) {
    const int64_t code = codes[i];
    if (code == kKeep) {
      result.push_back(next_extent());
    } else if (code == kKeepRest) {
      while (axis < shape.rank()) result.push_back(next_extent());
    } else if (code == kMerge) {
      const int64_t first = next_extent();
      result.push_back(extent_product(first, next_extent()));
    } else if (code == kSplit) {
      require(i + 2 < codes.size(), "the code -4 must be followed by two extents, in ", codes);
      const int64_t whole = next_extent(), given[] = {codes[i + 1], codes[i + 2]};
      const int64_t larger = std::max(given[0], given[1]), smaller = std::min(given[0], given[1]);
      require(larger > 0 && (smaller > 0 || smaller == kInfer), "the code -4 needs two positive ",
              "extents, or one and -1, in ", codes);
      const int64_t rest = whole == kUnknown ? kUnknown : whole / larger;
      if (whole != kUnknown && (whole % larger != 0 || (smaller > 0 && smaller != rest))) {
        refuse(shape, codes);
      }
      for (int64_t extent : given) result.push_back(extent == kInfer ? rest : extent);
      i += 2;
    } else {
      require(code > 0 || code == kInfer, "there is no reshape code ", code, ", in ", codes);
      require(code > 0 || inferred < 0, "only one extent can be inferred, in ", codes);
      if (code == kInfer) inferred = result.rank();
      result.push_back(code);
      ++axis;
    }
  }
  return result;
}

// Finds one unknown extent of `shape` from the size that it must have.
void complete(Shape& shape, int64_t size) {
  if (size == kUnknown || std::count(shape.begin(), shape.end(), kUnknown) != 1) return;
  const int axis = std::find(shape.begin(), shape.end(), kUnknown) - shape.begin();
  const int64_t others = shape.with(axis, 1).elements();
  if (others > 0 && size % others == 0) shape[axis] = size / others;
}

// Lets the output's size tell the input's one unknown extent, or the other way round.
void infer_from_size(Shapes& s) {
  if (!s.in_graph) return;
  Shape in = s.in(), out = s.out();
  complete(in, out.elements());
  complete(out, in.elements());
  s.input(0, in);
  s.output(out);
}

struct Reshape : View {
  Ints codes, target_shape;
  bool reverse = false, keep_highest = false;

  void configure(Setup& s) override {
    View::configure(s);
    s.attr("shape", codes,
           "The new extents. 0 keeps an axis, -1 is inferred, -2 keeps all remaining axes, -3 "
           "merges two, and -4 splits one into the next two extents.");
    s.attr("reverse", reverse, "Match the codes to the axes from the right.");
    s.attr("target_shape", target_shape, "An older form of shape, in which 0 is inferred.");
    s.attr("keep_highest", keep_highest, "With target_shape, keep the first axis.");
    s.check(!codes.empty() || !target_shape.empty(), "a shape is needed");
    s.traits.partial_shapes = true;
  }

  Ints older_codes() const {
    Ints result;
    for (int64_t extent : target_shape) result.push_back(extent == 0 ? kInfer : extent);
    if (keep_highest) result[0] = kKeep;
    return result;
  }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0)) return;
    s.output(codes.empty() ? apply_reshape_codes(s.in(), older_codes(), false)
                           : apply_reshape_codes(s.in(), codes, reverse));
    infer_from_size(s);
  }
};

// Has no codes, so that 0 is an extent like any other.
struct ExactReshape : View {
  const Shape shape;
  explicit ExactReshape(const Shape& target) : shape(target) {}

  void configure(Setup& s) override {
    View::configure(s);
    Ints extents;
    extents.append(shape);
    s.attr("shape", extents, "The new extents.");
  }

  void infer_shapes(Shapes& s) const override { s.output(shape); }
};

struct Flatten : View {
  void configure(Setup& s) override {
    View::configure(s);
    s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0, 1)) return;
    s.output({s.in()[0], s.in().elements(1, s.in().rank())});
    infer_from_size(s);
  }
};

struct ExpandDims : View {
  int64_t axis = 0;

  void configure(Setup& s) override {
    View::configure(s);
    s.required("axis", axis, "Where the new axis is in the result.");
    s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    if (s.has_rank(0)) s.output(s.in().with_inserted(checked_axis(axis, s.in().rank() + 1), 1));
    if (s.in_graph && s.out().has_rank()) s.input(0, s.out().without(s.out().axis(axis)));
  }
};

struct Squeeze : View {
  std::optional<Ints> axes;

  void configure(Setup& s) override {
    View::configure(s);
    s.attr("axis", axes, "The axes to remove. By default, all that have length 1.");
    s.traits.partial_shapes = axes.has_value();
  }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0)) return;
    const Shape shape = s.in();
    bool is_listed[kMaxRank] = {};
    for (int64_t given : axes.value_or(Ints{})) {
      const int axis = shape.axis(given);
      require(shape[axis] == 1 || shape[axis] == kUnknown, "axis ", given, " of the shape ", shape,
              " does not have length 1");
      require(!std::exchange(is_listed[axis], true), "an axis is repeated in ", *axes);
      s.input(0, shape.with(axis, 1));
    }
    Shape result;
    for (int i = 0; i < shape.rank(); ++i) {
      if (axes ? !is_listed[i] : shape[i] != 1) result.push_back(shape[i]);
    }
    s.output(result.or_scalar());
    infer_from_size(s);
  }
};

struct ReshapeLike : View {
  std::optional<int64_t> lhs_begin, lhs_end, rhs_begin, rhs_end;

  void configure(Setup& s) override {
    s.input("lhs");
    s.index("rhs");
    s.attr("lhs_begin", lhs_begin, "The first axis of lhs that is replaced.");
    s.attr("lhs_end", lhs_end, "The axis of lhs after the last that is replaced.");
    s.attr("rhs_begin", rhs_begin, "The first axis of rhs that is used.");
    s.attr("rhs_end", rhs_end, "The axis of rhs after the last that is used.");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
  }

  static std::pair<int, int> range(const Shape& shape, std::optional<int64_t> begin,
                                   std::optional<int64_t> end) {
    const auto from_start = [&](int64_t axis) { return axis < 0 ? axis + shape.rank() : axis; };
    const int64_t first = from_start(begin.value_or(0));
    const int64_t last = from_start(end.value_or(shape.rank()));
    require(0 <= first && first < last && last <= shape.rank(), "the axes from ", first, " up to ",
            last, " are not a range of the shape ", shape);
    return {first, last};
  }

  void infer_shapes(Shapes& s) const override {
    const auto [first, last] = range(s.in(0), lhs_begin, lhs_end);
    const auto [first_used, last_used] = range(s.in(1), rhs_begin, rhs_end);
    Shape result = s.in(0).slice(0, first);
    result.append(s.in(1).slice(first_used, last_used));
    result.append(s.in(0).slice(last, s.in(0).rank()));
    check_same_size(s.in(0), result);
    s.output(result);
  }
};

struct IdentityLike : View {
  void configure(Setup& s) override {
    s.input("lhs");
    s.index("rhs");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = true;
  }
};

struct Identity : View {
  const bool blocks_gradient;
  explicit Identity(bool blocks) : blocks_gradient(blocks) {}

  void configure(Setup& s) override {
    View::configure(s);
    s.traits.partial_shapes = true;
    s.traits.zero_gradient = blocks_gradient;
  }
};

const bool registered[] = {
    define<Reshape>("Reshape reshape", "The same elements under another shape of the same size."),
    define<Flatten>("Flatten flatten", "Merges all axes but the first into one."),
    define<ExpandDims>("expand_dims", "Inserts an axis of length 1."),
    define<Squeeze>("squeeze", "Removes axes of length 1."),
    define<ReshapeLike>("reshape_like", "Gives lhs the shape of rhs, or of some of its axes."),
    define<IdentityLike>("_identity_with_attr_like_rhs", "A copy of lhs, which has rhs's shape."),
    define<Identity>("_copy identity", "A copy of the input.", false),
    define<Identity>("BlockGrad stop_gradient", "The input, with no gradient flowing back.", true),
};

}  // namespace

void View::configure(Setup& s) {
  s.input("data");
  s.traits.computes = Computes::any;
  s.traits.keeps = Keeps::nothing;
}

void View::compute(const Inputs& in, Arrays& out) const {
  check_same_size(in[0].shape(), out[0].shape());
  out[0] = in[0].view(out[0].shape());
}

void View::gradient(Backward& b) const { b.give(0, reshape(b.head(), b.in().shape())); }

Shape apply_reshape_codes(const Shape& shape, Span<int64_t> codes, bool reverse) {
  int inferred = -1;
  Shape result;
  if (reverse) {
    Shape mirrored = shape;
    Ints mirrored_codes;
    mirrored_codes.append(codes);
    std::reverse(mirrored.begin(), mirrored.end());
    std::reverse(mirrored_codes.begin(), mirrored_codes.end());
    result = decode(mirrored, mirrored_codes, inferred);
    std::reverse(result.begin(), result.end());
  } else {
    result = decode(shape, codes, inferred);
  }
  if (!shape.is_known()) return result;
  if (inferred >= 0) complete(result, shape.elements());
  check_same_size(shape, result);
  return result.or_scalar();
}

void check_same_size(const Shape& from, const Shape& to) {
  int64_t size = 1;
  bool is_valid = true;
  for (int64_t extent : to) is_valid &= !__builtin_mul_overflow(size, extent, &size) && extent >= 0;
  if (!is_valid || size != from.elements()) refuse(from, to);
}

void share_other_extents(Shapes& s, Span<int64_t> changed) {
  const auto others = [&](Shape shape) {
    for (int64_t axis : changed) shape[shape.axis(axis)] = kUnknown;
    return shape;
  };
  if (s.in().has_rank()) s.output(others(s.in()));
  if (s.in_graph && s.out().has_rank()) s.input(0, others(s.out()));
}

int64_t extent_product(int64_t a, int64_t b) {
  return a == kUnknown || b == kUnknown ? kUnknown : Shape{a, b}.checked_elements();
}

Array reshape(const Array& x, const Shape& shape) {
  if (is_recorded({x})) return invoke(make_op<ExactReshape>("Reshape", shape), {x});
  check_same_size(x.shape(), shape);
  return x.view(shape);
}

}  // namespace mxl
