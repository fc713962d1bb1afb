// Operators that repeat an array along axes of length 1.
#include "core/strided.h"
#include "ops/ops.h"

namespace mxl {
namespace {

// Subclasses say which shape the first input is stretched to.
struct Broadcast : Operator {
  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
  }

  static void stretch(Shapes& s, const Shape& shape) {
    require(broadcast_shapes(s.in(), shape) == shape, "the shape ", s.in(),
            " cannot be broadcast to ", shape);
    s.output(shape);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Shape& shape = out[0].shape();
    copy_strided(shape, in[0], Layout::broadcast(in[0].shape(), shape.rank()), out[0],
                 Layout::contiguous(shape));
  }

  void gradient(Backward& b) const override { b.give(0, b.head()); }
};

struct BroadcastTo : Broadcast {
  Ints shape;
  const bool has_codes;
  BroadcastTo() : has_codes(true) {}
  explicit BroadcastTo(const Shape& exact) : has_codes(false) { shape.append(exact); }

  void configure(Setup& s) override {
    Broadcast::configure(s);
    s.attr("shape", shape, "The shape of the result; 0 keeps an axis as it is.");
  }

  void infer_shapes(Shapes& s) const override {
    Shape target(shape);
    if (has_codes) s.has_rank(0, target.rank(), target.rank());
    for (int i = 0; has_codes && i < target.rank(); ++i) {
      require(target[i] >= 0, "the shape ", shape, " has a negative extent");
      if (target[i] == 0) target[i] = s.in()[i];
    }
    stretch(s, target);
  }
};

const bool registered[] = {
    define<BroadcastTo>("broadcast_to", "Repeats axes of length 1 to reach a shape."),
};

}  // namespace

Array broadcast_to(const Array& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  return invoke(make_op<BroadcastTo>("broadcast_to", shape), {x});
}

}  // namespace mxl
