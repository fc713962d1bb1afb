// From images to the inputs of a network.
#include "kernels/color.h"
#include "ops/image/images.h"

namespace mxl {
namespace {

// Splits `planes` planes of `size` elements among threads: body(plane, first element, count).
void for_each_stretch(int64_t planes, int64_t size, double cost,
                      FunctionRef<void(int64_t, int64_t, int64_t)> body) {
  parallel_for(planes * size, cost, [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin / size; plane * size < end; ++plane) {
      const int64_t first = std::max<int64_t>(begin - plane * size, 0);
      body(plane, first, std::min(size, end - plane * size) - first);
    }
  });
}

struct ToTensor : Operator {
  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 3, 4);
    const int last = s.in().rank() - 1;
    s.output(s.in().without(last).with_inserted(last - 2, s.in().back()));
  }
  void infer_dtypes(DTypes& d) const override { d.output(DType::float32); }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array x = in[0].converted(pixel_dtype(in[0].dtype()));
    const Images images = Images::interleaved(x.shape());
    const int64_t pixels = images.pixels(), channels = images.channels;
    float* planes = out[0].mutable_data<float>();
    visit_pixel(x.dtype(), [&](auto zero) {
      using T = decltype(zero);
      for_each_stretch(images.count, pixels, 2 * channels, [&](auto image, auto first, auto count) {
        const int64_t start = image * pixels * channels;
        MXL_KERNEL(to_unit_planes, T)(x.data<T>() + start + first * channels,
                                      planes + start + first, count, channels, pixels);
      });
    });
  }

  void gradient(Backward& b) const override {
    const Array head = cast(b.head(), working_dtype(Computes::floats, b.in().dtype()));
    b.give(0, transpose(head, head.rank() == 3 ? Ints{1, 2, 0} : Ints{0, 2, 3, 1}) / 255);
  }
};

struct Normalize : Operator {
  Reals means{0}, deviations{1};

  Normalize() = default;
  explicit Normalize(const Reals& divisors) : deviations(divisors) {}

  void configure(Setup& s) override {
    s.input("data");
    s.attr("mean", means, "What is subtracted: one number, or one for each channel.");
    s.attr("std", deviations, "What is then divided by: one number, or one for each channel.");
    s.traits.computes = Computes::floats;
    s.traits.keeps = Keeps::nothing;
    s.traits.in_place = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 3, 4);
    const int64_t channels = s.in()[s.in().rank() - 3];
    for (int count : {means.size(), deviations.size()}) {
      require(count == 1 || count == channels,
              "mean and std must have one number, or one for each ", "channel of ", s.in(),
              ", not ", count);
    }
    s.same(0, 0);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Shape& shape = in[0].shape();
    const int64_t size = shape.elements(shape.rank() - 2, shape.rank());
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* y = out[0].mutable_data<T>();
      const T* x = in[0].data<T>();
      for_each_stretch(in[0].size() / size, size, 1, [&](auto plane, auto first, auto count) {
        const int64_t at = plane * size + first;
        MXL_KERNEL(standardize, T)(x + at, y + at, count, means[plane % means.size()],
                                   deviations[plane % deviations.size()]);
      });
    });
  }

  void gradient(Backward& b) const override {
    b.give(0, invoke(make_op<Normalize>("_image_normalize", deviations), {b.head()}));
  }
};

const bool registered[] = {
    define<ToTensor>("_image_to_tensor",
                     "Turns (H, W, C) or (N, H, W, C) images with values up to 255 into float32 "
                     "(C, H, W) or (N, C, H, W) arrays with values up to 1."),
    define<Normalize>("_image_normalize",
                      "(data - mean) / std, by channel, for (C, H, W) or (N, C, H, W) arrays."),
};

}  // namespace
}  // namespace mxl
