// Convolution and Deconvolution: their attributes and shapes. convolve.cc does the work.
#include "ops/nn/convolve.h"
#include "ops/nn/window.h"

namespace mxl {
namespace {

struct Convolution : Operator, ChannelsLast {
  const bool transposed;
  WindowAttrs window;
  Ints adj, target_shape;
  int64_t num_filter = 0, num_group = 1;
  bool no_bias;
  explicit Convolution(bool deconvolution) : transposed(deconvolution), no_bias(deconvolution) {}

  void configure(Setup& s) override {
    window.kernel_attr(s);
    window.stride_attr(s);
    window.dilate_attr(s);
    window.pad_attr(s);
    if (transposed) {
      s.attr("adj", adj, "How much longer to make each axis of the result, at its end.");
      s.attr("target_shape", target_shape, "The size of the result; it overrides pad and adj.");
    }
    s.required("num_filter", num_filter, "The number of channels of the result.");
    s.attr("num_group", num_group, "Splits the channels into groups that do not mix.");
    s.hints("workspace");
    s.attr("no_bias", no_bias, "Leave out the bias.");
    s.hints("cudnn_tune cudnn_off");
    window.layout_attr(s);

    window.check(s);
    s.check(num_filter > 0 && num_group > 0 && num_filter % num_group == 0,
            "num_filter must be a positive multiple of num_group, not ", num_filter, " and ",
            num_group);
    s.check(adj.empty() || adj.size() == window.axes(), "adj must be as long as kernel, not ", adj);
    s.check(!has_target() || target_shape.size() == window.axes(),
            "target_shape must be as long as kernel, not ", target_shape);
    s.input("data");
    s.input("weight");
    s.input("bias", !no_bias);
    s.traits.partial_shapes = s.traits.composite = true;
  }

  bool has_target() const {
    return std::any_of(target_shape.begin(), target_shape.end(), [](int64_t n) { return n != 0; });
  }

  // The window of the convolution whose output the data is.
  Window adjoint_window(const Shape& data) const {
    Window result;
    for (int i = 0; i < window.axes(); ++i) {
      WindowAxis& a = result.axis(3 - window.axes() + i) = window.axis(i);
      a.in = a.out = data[window.image_axis(i)];
      if (a.out == kUnknown) continue;
      const int64_t whole = a.stride * (a.out - 1) + a.dilate * (a.kernel - 1) + 1;
      const int64_t extra = adj.empty() ? 0 : adj[i];
      require(has_target() || (extra >= 0 && extra < a.stride),
              "adj must be less than stride, not ", adj);
      a.in = has_target() ? target_shape[i] : whole - 2 * a.pad + extra;
      if (has_target()) a.pad = (whole - a.in + 1) / 2;
      require(a.in > 0 && (!has_target() || a.in <= whole), "data of shape ", data,
              " cannot give a result of length ", a.in, " on its image axis ", i);
    }
    return result;
  }

  ConvolutionJob job(const Shape& data) const {
    const int64_t channels = data[window.channel_axis(data.rank())];
    require(channels == kUnknown || (channels > 0 && channels % num_group == 0), "the ", channels,
            " channels of data of shape ", data, " cannot be split into ", num_group, " groups");
    for (int i = 0; i < window.axes(); ++i) {
      require(data[window.image_axis(i)] != 0, "the images in data of shape ", data, " are empty");
    }
    const int64_t sources = channels == kUnknown ? kUnknown : channels / num_group;
    const int64_t targets = num_filter / num_group;
    return {{data[0], num_group, transposed ? targets : sources, transposed ? sources : targets,
             transposed ? adjoint_window(data) : window.over(data), transposed},
            data.rank(),
            window.channels_last()};
  }

  void infer_shapes(Shapes& s) const override {
    const int rank = window.axes() + 2;
    if (!no_bias) s.input(2, {num_filter});
    if (!s.has_rank(0, rank, rank)) return;
    const ConvolutionJob sizes = job(s.in());
    Shape weights = sizes.weights();
    if (weights[0] < 0) weights[0] = kUnknown;
    s.input(1, window.channels_last() ? weights.without(1).with_inserted(rank - 1, weights[1])
                                      : weights);
    s.output(sizes.target());
    if (s.in_graph) s.input(0, data_from_output(s.in(), s.out()));
  }

  // What a known output says about the data: its batch, and its size where the stride is 1.
  Shape data_from_output(const Shape& data, const Shape& output) const {
    Shape result = data.with(0, output[0]);
    for (int i = 0; i < window.axes() && !transposed; ++i) {
      const WindowAxis a = window.axis(i);
      const int at = window.image_axis(i);
      if (a.stride > 1 || output[at] == kUnknown) continue;
      result[at] = std::max<int64_t>(0, output[at] + a.dilate * (a.kernel - 1) - 2 * a.pad);
    }
    return result;
  }

  Fusion bias() const {
    Fusion fusion;
    fusion.bias = !no_bias;
    return fusion;
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Array weights =
        window.channels_last() ? transpose(in[1], channels_first_axes(in[1].rank())) : in[1];
    Inputs operands{in[0], weights};
    if (!no_bias) operands.push_back(in[2]);
    execute(*convolve_operator(name, job(in[0].shape()), bias()), operands, out);
  }

  bool prefers_channels_last() const override { return true; }
  Op with_channels_last(const Shape& data) const override {
    if (window.channels_last()) return {};
    ConvolutionJob moved = job(data);
    moved.channels_last = true;
    return convolve_operator(name, moved, bias());
  }
};

const bool registered[] = {
    define<Convolution>("Convolution Convolution_v1",
                        "Slides filters over images of 1 to 3 axes. With channels first, data is "
                        "(batch, channels, ...) and weight is (num_filter, channels / num_group, "
                        "kernel...).",
                        false),
    define<Convolution>("Deconvolution",
                        "The transpose of Convolution, which enlarges images. weight is (channels, "
                        "num_filter / num_group, kernel...).",
                        true),
};

}  // namespace
}  // namespace mxl
