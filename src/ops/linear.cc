// Elementwise operators whose gradient is a multiple of the head.
#include "ops/elementwise.h"
#include "ops/reshape.h"

namespace mxl {
namespace {

struct AddN : Operator {
  void configure(Setup& s) override {
    s.variadic();
    s.traits.computes = Computes::numbers;
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = s.traits.in_place = s.traits.elementwise = true;
  }

  // Sums a piece at a time, so that partial sums stay in the cache and any input may be `out`.
  void run(const Inputs& in, const Arrays& out) const override {
    if (in.size() == 1) return out[0].assign(in[0]);
    const ElementLoop add = visit_number(out[0].dtype(), [](auto zero) {
      return MXL_KERNEL(binary_loop,
                        decltype(zero))(formula::position<formula::Add>(formula::BinaryFormulas{}));
    });
    std::byte* target = out[0].mutable_data();
    const int size = item_size(out[0].dtype());
    parallel_for(out[0].size(), in.size(), [&](int64_t begin, int64_t end) {
      constexpr int64_t kPiece = 2048;
      alignas(64) double partial[kPiece];
      for (int64_t first = begin; first < end; first += kPiece) {
        const void* sum = in[0].data() + first * size;
        for (int i = 1; i < in.size(); ++i, sum = partial) {
          void* next = i + 1 == in.size() ? static_cast<void*>(target + first * size) : partial;
          add({{sum, 0, false},
               {in[i].data() + first * size, 0, false},
               next,
               1,
               std::min(kPiece, end - first)});
        }
      }
    });
  }

  void gradient(Backward& b) const override {
    for (int i = 0; i < b.num_inputs(); ++i) b.give(i, b.head());
  }
};

struct DivideBySqrtDim : Operator {
  void configure(Setup& s) override {
    s.input("data");
    s.traits.composite = s.traits.partial_shapes = true;
  }

  void compute(const Inputs& in, Arrays& out) const override {
    out[0] = in[0] / std::sqrt(in[0].shape().or_scalar().back());
  }
};

struct GradientMultiplier : View {
  Scalar factor = 1;

  void configure(Setup& s) override {
    View::configure(s);
    s.attr("scalar", factor, "What the gradient is multiplied by.");
    s.hints("is_int");
    s.traits.partial_shapes = true;
  }

  void gradient(Backward& b) const override { b.give(0, b.head() * factor); }
};

const bool registered[] = {
    define<AddN>("add_n ElementWiseSum", "The sum of any number of arrays of one shape."),
    define<DivideBySqrtDim>("_contrib_div_sqrt_dim",
                            "Divides by the square root of the length of the last axis."),
    define<GradientMultiplier>("_contrib_gradientmultiplier",
                               "The input itself, with its gradient multiplied by a constant."),
};

}  // namespace
}  // namespace mxl
