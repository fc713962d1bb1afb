// Operators that reorder axes.
#include "core/strided.h"
#include "ops/reshape.h"

namespace mxl {
namespace {

// Subclasses say, for each axis of the result, which one it was.
struct Permute : Operator {
  virtual Ints permutation(int rank) const = 0;

  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = true;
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

struct Transpose : Permute {
  Ints axes;
  explicit Transpose(Span<int64_t> order = {}) { axes.append(order); }

  void configure(Setup& s) override {
    Permute::configure(s);
    s.attr("axes", axes, "For each axis of the result, which one it was. By default, reversed.");
  }

  Ints permutation(int rank) const override {
    require(axes.empty() || axes.size() == rank, "axes must list all ", rank, " axes, not ", axes);
    Ints order;
    for (int i = 0; i < rank; ++i) {
      const int axis = axes.empty() ? rank - 1 - i : checked_axis(axes[i], rank);
      require(!std::count(order.begin(), order.end(), axis), "an axis is repeated in ", axes);
      order.push_back(axis);
    }
    return order;
  }
};

struct SwapAxis : Permute {
  int64_t dim1 = 0, dim2 = 0;

  void configure(Setup& s) override {
    Permute::configure(s);
    s.attr("dim1", dim1, "One axis.");
    s.attr("dim2", dim2, "The other axis.");
  }

  Ints permutation(int rank) const override {
    Ints order;
    for (int i = 0; i < rank; ++i) order.push_back(i);
    std::swap(order[checked_axis(dim1, rank)], order[checked_axis(dim2, rank)]);
    return order;
  }
};

// The channels of the deep form are ordered (row in block, column in block, channel).
struct DepthAndSpace : Operator {
  const bool to_space;
  int64_t block = 1;
  explicit DepthAndSpace(bool is_to_space) : to_space(is_to_space) {}

  void configure(Setup& s) override {
    s.input("data");
    s.required("block_size", block, "The side of a block of pixels.");
    s.check(block > 0, "block_size must be positive, not ", block);
    s.traits.computes = Computes::any;
    s.traits.composite = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 4, 4);
    const Shape& x = s.in();
    require(x.elements(1, 4) > 0, "the images of the shape ", x, " are empty");
    const int64_t area = extent_product(block, block);
    if (to_space) {
      require(x[1] % area == 0, "block_size squared, ", area, ", must divide the channels of ", x);
      s.output({x[0], x[1] / area, extent_product(x[2], block), extent_product(x[3], block)});
    } else {
      require(x[2] % block == 0 && x[3] % block == 0, "block_size, ", block,
              ", must divide the height and width of ", x);
      s.output({x[0], extent_product(x[1], area), x[2] / block, x[3] / block});
    }
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Shape x = in[0].shape(), y = out[0].shape();
    const Array blocks = to_space ? reshape(in[0], {x[0], block, block, y[1], x[2], x[3]})
                                  : reshape(in[0], {x[0], x[1], y[2], block, y[3], block});
    const Ints order = to_space ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 3, 5, 1, 2, 4};
    out[0] = reshape(transpose(blocks, order), y);
  }
};

const bool registered[] = {
    define<Transpose>("transpose", "Puts the axes in another order."),
    define<SwapAxis>("SwapAxis swapaxes", "Exchanges two axes."),
    define<DepthAndSpace>("depth_to_space", "Moves channels of NCHW images into blocks of pixels.",
                          true),
    define<DepthAndSpace>("space_to_depth", "Moves blocks of pixels of NCHW images into channels.",
                          false),
};

}  // namespace

Array transpose(const Array& x, Span<int64_t> axes) {
  return invoke(make_op<Transpose>("transpose", axes), {x});
}

}  // namespace mxl
