#include "kernels/correlation.h"

#include "ops/image/images.h"

namespace mxl {
namespace {

struct Correlation : Operator {
  static constexpr int64_t kLargestSetting = 1 << 15;
  int64_t patch = 1, reach = 1, stride = 1, step = 1, pad = 0;
  bool multiplies = true;

  void configure(Setup& s) override {
    const auto setting = [&](const char* key, int64_t& value, int64_t lowest, const char* doc) {
      s.attr(key, value, doc);
      s.check(value >= lowest && value <= kLargestSetting, key, " must be from ", lowest, " to ",
              kLargestSetting, ", not ", value);
    };
    s.input("data1");
    s.input("data2");
    setting("kernel_size", patch, 1, "The side of the patches that are compared.");
    setting("max_displacement", reach, 0, "How far the second patch moves each way.");
    setting("stride1", stride, 1, "The step between the patches of data1.");
    setting("stride2", step, 1, "The step between displacements.");
    setting("pad_size", pad, 0, "The zeros on each side of both inputs.");
    s.attr("is_multiply", multiplies, "Average the products, or else the absolute differences.");
    s.check(patch % 2 == 1, "kernel_size must be odd, not ", patch);
  }

  CorrelationShape geometry(const Shape& data) const {
    const int64_t height = data[2] + 2 * pad, width = data[3] + 2 * pad, window = 2 * reach + patch;
    require(data[1] > 0 && std::min(height, width) >= window, "the padded data of shape ", data,
            " must have channels, and at least ", window, " pixels each way");
    return {data[0],
            data[1],
            height,
            width,
            (height - window) / stride + 1,
            (width - window) / stride + 1,
            patch,
            reach,
            stride,
            reach / step,
            step,
            multiplies};
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 4, 4);
    s.input(1, s.in());
    const CorrelationShape g = geometry(s.in());
    s.output({g.images, (2 * g.radius + 1) * (2 * g.radius + 1), g.out_height, g.out_width});
  }

  Array padded(const Array& x) const {
    const Shape shape = resized(x.shape(), 2, x.shape(2) + 2 * pad, x.shape(3) + 2 * pad);
    return pad == 0 ? x : spread(x, window_of(shape, x.shape(), 2, pad, pad), shape);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array first = padded(in[0]), second = padded(in[1]);
    visit_float(first.dtype(), [&](auto zero) {
      using T = decltype(zero);
      MXL_KERNEL(correlate, T)(geometry(in[0].shape()), first.data<T>(), second.data<T>(),
                               out[0].mutable_data<T>());
    });
  }

  void gradient(Backward& b) const override {
    const Shape& data = b.in().shape();
    const Array first = padded(b.in(0).detached()), second = padded(b.in(1).detached());
    const Array wide[] = {first.empty_like(), first.empty_like()};
    for (const Array& result : wide) result.fill(0);
    visit_float(first.dtype(), [&](auto zero) {
      using T = decltype(zero);
      MXL_KERNEL(correlation_gradient, T)(geometry(data), first.data<T>(), second.data<T>(),
                                          b.head().data<T>(), wide[0].mutable_data<T>(),
                                          wide[1].mutable_data<T>());
    });
    for (int i : {0, 1}) {
      if (b.wants(i)) b.allocate(i).assign(cropped(wide[i], data, 2, pad, pad));
    }
  }
};

const bool registered = define<Correlation>(
    "Correlation",
    "Compares patches of two (N, C, H, W) feature maps, with a channel for each displacement, as "
    "in FlowNet.");

}  // namespace
}  // namespace mxl
