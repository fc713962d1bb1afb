// A convolution, its adjoint and the gradient of its weights are each other's gradients.
#include "ops/nn/convolve.h"

#include "kernels/planar_depthwise.h"
#include "ops/matmul.h"
#include "ops/nn/window.h"

namespace mxl {
namespace {

// Weights in the form that one method wants. They stay with their storage if they are used again.
template <class T>
class Packed {
 public:
  Packed(const Array& weights, const ConvolutionShape& s, int method, int64_t size,
         FunctionRef<void(T*)> pack) {
    const auto make = [&] {
      Block block(size * sizeof(T));
      pack(static_cast<T*>(block.data()));
      return block;
    };
    const DerivedKey key{"packed filters",
                         {static_cast<int64_t>(weights.byte_offset()), sizeof(T), method,
                          s.transposed, s.groups, s.channels, s.filters, s.window.taps()}};
    kept_ = weights.storage().derived(key, make);
    if (!kept_) own_ = make();
  }
  const T* data() const { return static_cast<const T*>((kept_ ? *kept_ : own_).data()); }

 private:
  std::shared_ptr<const Block> kept_;
  Block own_;
};

constexpr int kDirect = 0, kChannelBlocks = 1;  // Winograd's methods are numbered by their tile

bool try_winograd(const ConvolutionShape& s, const float* source, const Array& weights,
                  float* target, const Epilogue<float>& epilogue, bool weights_used_once) {
  const int tile = MXL_KERNEL(winograd_tile, float)(s, weights_used_once);
  if (tile == 0) return false;
  const float* plain = weights.data<float>();
  const auto run = [&](const float* packed) {
    return MXL_KERNEL(winograd, float)(s, tile, source, {plain, packed}, target, epilogue);
  };
  if (weights_used_once && MXL_KERNEL(winograd_can_stream, float)(s, tile)) return run(nullptr);
  const Packed<float> packed(
      weights, s, tile, MXL_KERNEL(winograd_filters_size, float)(s, tile),
      [&](float* out) { MXL_KERNEL(winograd_filters, float)(s, tile, plain, out); });
  return run(packed.data());
}

template <class T>
void convolve_channels_last(const ConvolutionShape& s, const T* source, const Array& weights,
                            T* target, const Epilogue<T>& epilogue, bool weights_used_once) {
  const T* values = weights.data<T>();
  if (s.is_pointwise() && s.groups == 1) {
    const int64_t k = s.source_channels(), n = s.target_channels();
    return gemm_with_weights<T>(
        {s.batch * s.source_pixels(), n, k, matrix(source, k),
         matrix(values, s.channels, !s.transposed), target, n, false, epilogue},
        weights);
  }
  if constexpr (std::is_same_v<T, float>) {
    if (try_winograd(s, source, weights, target, epilogue, weights_used_once)) return;
  }
  const Packed<T> packed(weights, s, kDirect, MXL_KERNEL(packed_filters_size, T)(s),
                         [&](T* out) { MXL_KERNEL(pack_filters, T)(s, values, out); });
  MXL_KERNEL(convolve, T)(s, source, packed.data(), target, epilogue);
}

// With channels first, a 1x1 convolution is the weights times each image as it lies.
template <class T>
void convolve_pointwise(const ConvolutionShape& s, const T* source, const T* weights, const T* bias,
                        T* target) {
  const int64_t m = s.target_channels(), n = s.source_pixels(), k = s.source_channels();
  for_each_product(s.batch, m * n * (k + 4) / 6.0, [&](int64_t image) {
    Gemm<T> product{m,
                    n,
                    k,
                    matrix(weights, s.channels, s.transposed),
                    matrix(source + image * k * n, n),
                    target + image * m * n,
                    n};
    product.row_bias = bias;
    MXL_KERNEL(gemm, T)(product);
  });
}

template <class T>
void convolve_depthwise(const ConvolutionShape& s, const Array& source, const Array& weights,
                        const Epilogue<T>& epilogue, const Array& target) {
  if (MXL_KERNEL(planar_depthwise, T)(s, source.data<T>(), weights.data<T>(), epilogue.bias,
                                      target.mutable_data<T>()))
    return;
  const int64_t taps = s.window.taps(), width = channel_block_width();
  const auto block_shape = [&](int64_t channels) {
    return ConvolutionShape{1, channels, 1, 1, s.window, s.transposed};
  };
  const Packed<T> packed(weights, s, kChannelBlocks, s.groups * taps, [&](T* out) {
    for (int64_t c = 0; c < s.groups; c += width) {
      MXL_KERNEL(pack_filters, T)(block_shape(std::min(width, s.groups - c)),
                                  weights.data<T>() + c * taps, out + c * taps);
    }
  });
  for_each_channel_block({source}, target, false, 1 + taps / 4.0, [&](const ChannelBlock& block) {
    MXL_KERNEL(convolve, T)(block_shape(block.channels), static_cast<const T*>(block.inputs[0]),
                            packed.data() + block.first_channel * taps,
                            static_cast<T*>(block.output), epilogue.from(0, block.first_channel));
  });
}

Op filter_gradient_operator(std::string_view name, const ConvolutionJob& job);

struct Convolve : Operator, Fusable {
  const ConvolutionJob job;
  const Fusion steps;
  const bool in_backward;
  Convolve(const ConvolutionJob& sizes, const Fusion& fusion, bool backward = false)
      : job(sizes), steps(fusion), in_backward(backward) {}

  void configure(Setup& s) override {
    s.input("data");
    s.input("weight");
    steps.declare(s);
  }

  void infer_shapes(Shapes& s) const override { s.output(job.target()); }

  Fusion fusion() const override { return steps; }
  Op fused(const Fusion& all) const override {
    return job.channels_last ? convolve_operator(name, job, all) : Op();
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const ConvolutionShape& s = job.shape;
    const bool is_large_pointwise = s.is_pointwise() && s.groups == 1 && s.source_pixels() >= 128;
    if (job.channels_last || s.is_depthwise() || is_large_pointwise)
      return Operator::compute(in, out);
    const Array source = transpose(in[0], channels_last_axes(job.rank));
    Inputs operands{source};
    for (int i = 1; i < in.size(); ++i) operands.push_back(in[i]);
    const ConvolutionJob moved{s, job.rank, true};
    const Array target = invoke(make_op<Convolve>(name, moved, steps, in_backward), operands);
    out[0] = transpose(target, channels_first_axes(job.rank));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const ConvolutionShape& s = job.shape;
    const bool used_once = in_backward || mode().will_differentiate;
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const Epilogue<T> epilogue = steps.epilogue<T>(in);
      if (job.channels_last) {
        return convolve_channels_last(s, in[0].data<T>(), in[1], out[0].mutable_data<T>(), epilogue,
                                      used_once);
      }
      if (s.is_depthwise()) return convolve_depthwise(s, in[0], in[1], epilogue, out[0]);
      convolve_pointwise(s, in[0].data<T>(), in[1].data<T>(), epilogue.bias,
                         out[0].mutable_data<T>());
    });
  }

  void gradient(Backward& b) const override {
    const Array head = steps.backward(b, job.channels_last ? job.rank - 1 : 1);
    if (b.wants(0))
      b.give(0, invoke(make_op<Convolve>(name, job.adjoint(), Fusion(), true), {head, b.in(1)}));
    if (!b.wants(1)) return;
    b.give(1, job.shape.transposed
                  ? invoke(filter_gradient_operator(name, job.adjoint()), {head, b.in(0)})
                  : invoke(filter_gradient_operator(name, job), {b.in(0), head}));
  }
};

struct FilterGradient : Operator {
  const ConvolutionJob job;  // not transposed
  explicit FilterGradient(const ConvolutionJob& sizes) : job(sizes) {}

  void configure(Setup& s) override {
    s.input("data");
    s.input("head");
  }

  void infer_shapes(Shapes& s) const override { s.output(job.weights()); }

  void run(const Inputs& in, const Arrays& out) const override {
    if (in[1].size() == 0) return out[0].fill(0);
    const auto arranged = [&](const Array& x) {
      return job.channels_last ? x : transpose(x, channels_last_axes(job.rank));
    };
    const Array data = arranged(in[0]), head = arranged(in[1]);
    if (data.dtype() == DType::float32 &&
        MXL_KERNEL(winograd_filter_gradient, float)(
            job.shape, data.data<float>(), head.data<float>(), out[0].mutable_data<float>())) {
      return;
    }
    visit_float(data.dtype(), [&](auto zero) {
      using T = decltype(zero);
      MXL_KERNEL(filter_gradient, T)(job.shape, data.data<T>(), head.data<T>(),
                                     out[0].mutable_data<T>());
    });
  }

  void gradient(Backward& b) const override {
    if (b.wants(0)) b.give(0, invoke(convolve_operator(name, job.adjoint()), {b.in(1), b.head()}));
    if (b.wants(1)) b.give(1, invoke(convolve_operator(name, job), {b.in(0), b.head()}));
  }
};

Op filter_gradient_operator(std::string_view name, const ConvolutionJob& job) {
  return make_op<FilterGradient>(name, job);
}

}  // namespace

Shape ConvolutionJob::image(bool is_input) const {
  const int64_t channels = shape.groups * (is_input ? shape.channels : shape.filters);
  Shape result{shape.batch};
  for (int i = 5 - rank; i < 3; ++i)
    result.push_back(is_input ? shape.window.axis(i).in : shape.window.axis(i).out);
  return result.with_inserted(channels_last ? rank - 1 : 1, channels);
}

Shape ConvolutionJob::weights() const {
  Shape result{shape.groups * shape.filters, shape.channels};
  for (int i = 5 - rank; i < 3; ++i) result.push_back(shape.window.axis(i).kernel);
  return result;
}

ConvolutionJob ConvolutionJob::adjoint() const {
  ConvolutionJob result = *this;
  result.shape.transposed = !shape.transposed;
  return result;
}

Op convolve_operator(std::string_view name, const ConvolutionJob& job, const Fusion& fusion) {
  return make_op<Convolve>(name, job, fusion);
}

}  // namespace mxl
