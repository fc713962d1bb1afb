#include "ops/nn/batch_norm.h"

#include <cmath>

#include "kernels/batch_norm.h"

namespace mxl {
namespace {

enum Input { kData, kGamma, kBeta, kMean, kVariance, kAddend };

struct BatchNorm : Operator, ChannelsLast, Fusable {
  enum class Form { plain, synchronized, rectified };

  const Form form;
  double eps = 1e-3, momentum = 0.9;
  bool fix_gamma = true, use_global_stats = false, output_mean_var = false;
  int64_t axis = 1;
  Fusion steps;
  explicit BatchNorm(Form kind) : form(kind) {
    if (form == Form::rectified) steps.low = 0;
  }

  void configure(Setup& s) override {
    s.attr("eps", eps, "Added to the variance.");
    s.attr("momentum", momentum, "The weight of the old value in the moving statistics.");
    s.attr("fix_gamma", fix_gamma, "Take gamma as 1, with a zero gradient.");
    s.attr("use_global_stats", use_global_stats, "Use the moving statistics in training too.");
    s.attr("output_mean_var", output_mean_var, "Also give the mean and 1 / standard deviation.");
    if (form == Form::synchronized) {
      s.hints("ndev key");
    } else {
      s.attr("axis", axis, "The axis of the channels.");
      s.hints("cudnn_off min_calib_range max_calib_range");
    }
    s.input("data");
    s.input("gamma");
    s.input("beta");
    s.state("moving_mean");
    s.state("moving_var");
    if (steps.addend) s.input("addend");
    s.output("output");
    s.output("mean", output_mean_var);
    s.output("var", output_mean_var);
    s.traits.partial_shapes = true;
    // The statistics are outputs, so they are always kept; the result only serves a rectifier.
    s.traits.keeps = steps.clamps() ? Keeps::everything : Keeps::inputs_and_later_outputs;
  }

  void infer_shapes(Shapes& s) const override {
    s.same(kData, 0);
    if (!s.has_rank(kData, 1)) return;
    const Shape channels{s.in()[s.in().axis(axis)]};
    for (int i = kGamma; i <= kVariance; ++i) s.input(i, channels);
    s.output(1, channels);
    s.output(2, channels);
  }

  // With float16 data the vectors are float32, unless they are given as float16 too.
  void infer_dtypes(DTypes& d) const override {
    d.same(kData, 0);
    const bool is_half = d.in() == DType::float16;
    for (int i = kGamma; i <= kVariance; ++i) {
      if (!is_half || d.in(i) != DType::float16) d.input(i, is_half ? DType::float32 : d.in());
    }
    for (int j = 1; j <= 2; ++j) d.output(j, is_half ? DType::float32 : d.in());
  }

  bool uses_batch(bool training) const { return training && !use_global_stats; }
  AroundAxis extents(const Array& data) const {
    return data.shape().around(data.shape().axis(axis));
  }

  // Gives the batch's mean and variance, and moves the running ones towards them.
  template <class T>
  void measure(const Inputs& in, T* mean, T* variance) const {
    const AroundAxis sizes = extents(in[kData]);
    const int64_t channels = sizes.length;
    const double count = sizes.outer * sizes.inner;
    require(count > 0, "an empty batch has no statistics");
    const Scratch<double> sums(channels), squares(channels);
    std::fill_n(mean, channels, 0);
    // The sums are centred on the mean of the first sixteenth of the data. That is within four
    // standard deviations of the whole one, so little cancels.
    for (const int64_t outer : {ceil_div(sizes.outer, 16), sizes.outer}) {
      MXL_KERNEL(channel_sums, T)({outer, channels, sizes.inner}, in[kData].data<T>(), mean, {},
                                  sums.data(), squares.data());
      for (int64_t c = 0; c < channels; ++c) mean[c] += sums[c] / (outer * sizes.inner);
    }
    T *moving_mean = in[kMean].mutable_data<T>(),
      *moving_variance = in[kVariance].mutable_data<T>();
    for (int64_t c = 0; c < channels; ++c) {
      variance[c] = std::max((squares[c] - sums[c] * sums[c] / count) / count, 0.0);
      moving_mean[c] = moving_mean[c] * momentum + mean[c] * (1 - momentum);
      moving_variance[c] = moving_variance[c] * momentum + variance[c] * (1 - momentum);
    }
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[kData].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const int64_t channels = out[1].size();
      T *mean = out[1].mutable_data<T>(), *spread = out[2].mutable_data<T>();
      if (uses_batch(mode().training)) {
        measure(in, mean, spread);
      } else {
        out[1].assign(in[kMean]);
        out[2].assign(in[kVariance]);
      }
      const Scratch<T> scale(channels);
      for (int64_t c = 0; c < channels; ++c) {
        const T inverse = 1 / std::sqrt(spread[c] + static_cast<T>(eps));
        scale[c] = fix_gamma ? inverse : inverse * in[kGamma].data<T>()[c];
        if (form != Form::synchronized) spread[c] = inverse;  // that form gives the variance itself
      }
      if (out[0].size() == 0) return;
      const T* addend = steps.addend ? in[kAddend].data<T>() : nullptr;
      const ChannelMap<T> map{in[kData].data<T>(),
                              mean,
                              scale.data(),
                              in[kBeta].data<T>(),
                              {},
                              nullptr,
                              addend,
                              static_cast<T>(steps.low),
                              static_cast<T>(steps.high)};
      MXL_KERNEL(map_channels, T)(extents(in[kData]), map, out[0].mutable_data<T>());
    });
  }

  void gradient(Backward& b) const override {
    if (b.is_recorded()) return composed_gradient(b);
    // The addend needs the rectified head as an array; otherwise the kernels gate it as they read.
    const Array head = steps.addend ? steps.backward(b, 0) : b.head();
    visit_float(head.dtype(), [&](auto zero) {
      using T = decltype(zero);
      const AroundAxis sizes = extents(head);
      const int64_t channels = sizes.length;
      const T *x = b.in().data<T>(), *mean = b.out(1).data<T>();
      const GatedHead<T> gated{head.data<T>(),
                               steps.clamps() && !steps.addend ? b.out().data<T>() : nullptr};
      const Scratch<double> sums(channels), products(channels);
      MXL_KERNEL(channel_sums, T)(sizes, x, mean, gated, sums.data(), products.data());

      T *d_gamma = b.allocate(kGamma).mutable_data<T>(),
        *d_beta = b.allocate(kBeta).mutable_data<T>();
      const Scratch<T> scale(channels), shift(channels), head_scale(channels);
      const double share = uses_batch(b.training) ? 1.0 / (sizes.outer * sizes.inner) : 0;
      for (int64_t c = 0; c < channels; ++c) {
        const double saved = b.out(2).data<T>()[c];
        const double inverse = form == Form::synchronized ? 1 / std::sqrt(saved + eps) : saved;
        d_gamma[c] = fix_gamma ? 0 : products[c] * inverse;
        d_beta[c] = sums[c];
        head_scale[c] = fix_gamma ? inverse : inverse * b.in(kGamma).data<T>()[c];
        scale[c] = share ? -head_scale[c] * products[c] * inverse * inverse * share : 0;
        shift[c] = share ? -head_scale[c] * sums[c] * share : 0;
      }
      if (!b.wants(kData)) return;
      const ChannelMap<T> map{x,
                              mean,
                              scale.data(),
                              shift.data(),
                              gated,
                              head_scale.data(),
                              nullptr,
                              -Epilogue<T>::kUnbounded,
                              Epilogue<T>::kUnbounded};
      MXL_KERNEL(map_channels, T)(sizes, map, b.allocate(kData).mutable_data<T>());
    });
  }

  // The same from operators, for second derivatives.
  void composed_gradient(Backward& b) const {
    const Array head = steps.backward(b, 0);
    const int at = head.shape().axis(axis);
    const Shape vector{head.shape(at)}, column = Shape(head.rank(), 1).with(at, vector[0]);
    const auto average = [&](const Array& x) {
      return sum_to(x, column) / (head.size() / std::max<int64_t>(1, vector[0]));
    };
    const bool batch = uses_batch(b.training);
    const Array centered = b.in() - (batch ? average(b.in()) : b.in(kMean).view(column));
    const Array inverse =
        1 /
        call("sqrt", {(batch ? average(centered * centered) : b.in(kVariance).view(column)) + eps});
    const Array normal = centered * inverse;
    const Array scale = fix_gamma ? inverse : inverse * reshape(b.in(kGamma), column);
    b.give(kData, scale * (batch ? head - average(head) - normal * average(head * normal) : head));
    if (!fix_gamma) b.give(kGamma, reshape(sum_to(head * normal, column), vector));
    b.give(kBeta, reshape(sum_to(head, column), vector));
  }

  Op with_channels_last(const Shape& data) const override {
    if (data.axis(axis) != 1) return {};
    BatchNorm moved = *this;
    moved.axis = -1;
    return make_op<BatchNorm>(name, moved);
  }

  Fusion fusion() const override { return steps; }
  Op fused(const Fusion& all) const override {
    if (all.scale || all.bias || all.slope) return {};
    BatchNorm copy = *this;
    copy.steps = all;
    return make_op<BatchNorm>(name, copy);
  }
};

struct Fold : Operator {
  const double eps;
  const bool fix_gamma, has_bias;
  Fold(const BatchNorm& norm, bool bias)
      : eps(norm.eps), fix_gamma(norm.fix_gamma), has_bias(bias) {}

  void configure(Setup& s) override {
    for (const char* input : {"gamma", "beta", "moving_mean", "moving_var"}) s.input(input);
    s.input("bias", has_bias);
    s.output("scale");
    s.output("shift");
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const T *gamma = in[0].data<T>(), *beta = in[1].data<T>(), *mean = in[2].data<T>();
      const T *variance = in[3].data<T>(), *bias = has_bias ? in[4].data<T>() : nullptr;
      T *scale = out[0].mutable_data<T>(), *shift = out[1].mutable_data<T>();
      const int64_t channels = out[0].size();
      const T small = eps;
#pragma omp simd
      for (int64_t c = 0; c < channels; ++c) scale[c] = 1 / std::sqrt(variance[c] + small);
      for (int64_t c = 0; c < channels; ++c) {
        if (!fix_gamma) scale[c] *= gamma[c];
        shift[c] = beta[c] + ((bias ? bias[c] : 0) - mean[c]) * scale[c];
      }
    });
  }
};

const bool registered[] = {
    define<BatchNorm>("BatchNorm BatchNorm_v1 CuDNNBatchNorm",
                      "Normalises each channel, then scales it by gamma and shifts it by beta. In "
                      "training it uses the batch's statistics, and updates the moving ones.",
                      BatchNorm::Form::plain),
    define<BatchNorm>("_contrib_SyncBatchNorm",
                      "BatchNorm on axis 1, whose third output is the variance. Its statistics are "
                      "those of the array that it is given.",
                      BatchNorm::Form::synchronized),
    define<BatchNorm>("_contrib_BatchNormWithReLU", "BatchNorm, and then relu.",
                      BatchNorm::Form::rectified),
};

}  // namespace

Op batch_norm_folding(const Operator& op, int rank, bool training, bool has_bias) {
  const auto* norm = dynamic_cast<const BatchNorm*>(&op);
  if (!norm || norm->uses_batch(training) || norm->output_mean_var || norm->steps.clamps())
    return {};
  if (checked_axis(norm->axis, rank) != rank - 1) return {};
  return make_op<Fold>(op.name, *norm, has_bias);
}

}  // namespace mxl
