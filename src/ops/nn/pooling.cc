#include "kernels/pooling.h"

#include "ops/nn/fusion.h"
#include "ops/nn/window.h"

namespace mxl {
namespace {

struct Pooling : Operator, ChannelsLast {
  enum class Kind { max, avg, sum, lp };
  enum class Convention { valid, full, same };

  WindowAttrs window;
  Kind kind = Kind::max;
  Convention convention = Convention::valid;
  bool global_pool = false;
  std::optional<int64_t> p_value;
  std::optional<bool> count_include_pad;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("kernel", window.kernel, "The window's size on 1 to 3 axes.");
    s.choice("pool_type", kind, "max avg sum lp", "How a window is reduced.");
    s.attr("global_pool", global_pool, "Use the whole image as the window.");
    s.hints("cudnn_off");
    s.choice("pooling_convention", convention, "valid full same",
             "valid drops a last, partial window; full keeps it; same gives ceil(size / stride).");
    window.stride_attr(s);
    window.pad_attr(s);
    s.attr("p_value", p_value, "The power for lp pooling: 1, 2 or 3.");
    s.attr("count_include_pad", count_include_pad,
           "Whether padding counts in an average; by default it does.");
    window.layout_attr(s);

    if (!global_pool) window.check(s);
    s.check(kind != Kind::lp || (p_value >= 1 && p_value <= 3),
            "lp pooling needs a p_value of 1, 2 or 3");
    s.traits.computes = Computes::floats;
    s.traits.partial_shapes = true;
    s.traits.composite = kind == Kind::lp || is_reduction();
    s.traits.keeps = kind == Kind::max ? Keeps::everything : Keeps::nothing;
  }

  bool is_reduction() const { return global_pool && (kind == Kind::avg || kind == Kind::sum); }

  Window window_over(const Shape& data) const {
    Window result;
    if (global_pool) {
      for (int i = 2; i < data.rank(); ++i) {
        WindowAxis& a = result.axis(3 - data.rank() + i);
        a.kernel = a.in = data[window.image_axis(i - 2)];
      }
      return result;
    }
    if (convention == Convention::valid) return window.over(data);
    for (int i = 0; i < window.axes(); ++i) {
      WindowAxis& a = result.axis(3 - window.axes() + i) = window.axis(i);
      a.out = a.in = data[window.image_axis(i)];
      if (a.in == kUnknown) continue;
      const int64_t padded = a.in + 2 * a.pad;
      require(convention == Convention::same || a.kernel <= padded, "the kernel ", window.kernel,
              " does not fit in data of shape ", data);
      require(convention == Convention::full || a.pad == 0, "the convention 'same' takes no pad");
      a.out = convention == Convention::same ? ceil_div(padded, a.stride)
                                             : ceil_div(padded - a.kernel, a.stride) + 1;
    }
    return result;
  }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0, global_pool ? 3 : window.axes() + 2, global_pool ? 5 : window.axes() + 2))
      return;
    const Shape& data = s.in();
    for (int i = 0; i < data.rank() - 2 && !is_reduction(); ++i) {
      require(data[window.image_axis(i)] != 0, "the images in data of shape ", data, " are empty");
    }
    s.output(window.image(data, data[window.channel_axis(data.rank())], window_over(data),
                          &WindowAxis::out));
  }

  PoolingShape sizes(const Shape& data) const {
    const auto average = count_include_pad.value_or(true) ? PoolingShape::average
                                                          : PoolingShape::average_without_padding;
    return {data[0], data[window.channel_axis(data.rank())], window_over(data),
            kind == Kind::max   ? PoolingShape::max
            : kind == Kind::avg ? average
                                : PoolingShape::sum};
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Array& x = in[0];
    if (kind == Kind::lp) {
      Pooling sum = *this;
      sum.kind = Kind::sum;
      const Array total = invoke(make_op<Pooling>(name, sum), {p_value == 1   ? x
                                                               : p_value == 2 ? x * x
                                                                              : x * x * x});
      out[0] = p_value == 1 ? total : call(p_value == 2 ? "sqrt" : "cbrt", {total});
    } else if (is_reduction()) {
      Ints axes;
      for (int i = 2; i < x.rank(); ++i) axes.push_back(window.image_axis(i - 2));
      out[0] = call(kind == Kind::avg ? "mean" : "sum", {x}, {{"axis", axes}, {"keepdims", true}});
    } else {
      Operator::compute(in, out);
    }
  }

  // Runs kernel(sizes, inputs, output) with channels last, whichever way the arrays are.
  template <class Kernel>
  void arranged(const Shape& data, const Inputs& inputs, const Array& output, Kernel kernel) const {
    const PoolingShape whole = sizes(data);
    visit_float(output.dtype(), [&](auto zero) {
      using T = decltype(zero);
      const auto run_on = [&](const PoolingShape& shape, const ChannelBlock& block) {
        const auto input = [&](int i) { return static_cast<const T*>(block.inputs[i]); };
        kernel(shape, input(0), input(1), input(2), static_cast<T*>(block.output));
      };
      if (window.channels_last()) {
        ChannelBlock all{0, whole.channels, {}, output.mutable_data()};
        for (int i = 0; i < inputs.size(); ++i) all.inputs[i] = inputs[i].data();
        return run_on(whole, all);
      }
      for_each_channel_block(inputs, output, true, 3, [&](const ChannelBlock& block) {
        run_on({1, block.channels, whole.window, whole.kind}, block);
      });
    });
  }

  void run(const Inputs& in, const Arrays& out) const override {
    arranged(in[0].shape(), in, out[0],
             [](const PoolingShape& shape, auto* x, auto*, auto*, auto* y) {
               MXL_KERNEL(pool, std::decay_t<decltype(*y)>)(shape, x, y);
             });
  }

  void gradient(Backward& b) const override {
    if (b.in().size() == 0) return;
    const Inputs inputs = kind == Kind::max ? Inputs{b.head(), b.in(), b.out()} : Inputs{b.head()};
    arranged(b.in().shape(), inputs, b.allocate(0),
             [](const PoolingShape& shape, auto* head, auto* x, auto* y, auto* result) {
               MXL_KERNEL(pooling_gradient, std::decay_t<decltype(*result)>)(shape, x, y, head,
                                                                             result);
             });
  }

  Op with_channels_last(const Shape& data) const override {
    if (window.channels_last()) return {};
    Pooling moved = *this;
    moved.window.order =
        WindowAttrs::Order(static_cast<int>(WindowAttrs::Order::nwc) + data.rank() - 3);
    return make_op<Pooling>(name, moved);
  }
};

const bool registered = define<Pooling>(
    "Pooling Pooling_v1",
    "Reduces each position of a window, on images of 1 to 3 axes, channel by channel.");

}  // namespace
}  // namespace mxl
