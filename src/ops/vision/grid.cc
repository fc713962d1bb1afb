// Sampling feature maps on a grid whose coordinates run from -1 to 1 between the corner pixels.
#include "ops/vision/samples.h"

namespace mxl {
namespace {

struct BilinearSampler : Operator {
  static constexpr int64_t kChunk = 512;  // positions whose taps stay in the cache together

  void configure(Setup& s) override {
    s.input("data");
    s.input("grid");
    s.hints("cudnn_off");
  }

  void infer_shapes(Shapes& s) const override {
    check_feature_map(s);
    s.input(1, {s.in()[0], 2, kUnknown, kUnknown});
    s.output(s.in(1).with(1, s.in()[1]));
  }

  // Replaces the samples with those of image n from the position `first` on.
  template <class T>
  static void describe(const Shape& data, const Array& grid, int64_t n, int64_t first,
                       Samples<T>& samples) {
    const int64_t positions = grid.shape().elements(2, 4), height = data[2], width = data[3];
    const T *x = grid.data<T>() + 2 * n * positions, *y = x + positions;
    samples.clear();
    for (int64_t i = first; i < std::min(first + kChunk, positions); ++i) {
      samples.add_point(Neighbours<T>::padded((y[i] + 1) * (height - 1) / 2, height),
                        Neighbours<T>::padded((x[i] + 1) * (width - 1) / 2, width));
      samples.close();
    }
  }

  template <class T>
  static Channels<T> image(T* data, const Shape& shape, int64_t n) {
    return {data + n * shape.elements(1, 4), shape.elements(2, 4), shape[1]};
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Shape &data = in[0].shape(), &shape = out[0].shape();
    const int64_t positions = shape.elements(2, 4), chunks = ceil_div(positions, kChunk);
    const double cost = 20 * (data[1] + 4) * std::min(positions, kChunk);
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* result = out[0].mutable_data<T>();
      parallel_for(data[0] * chunks, cost, [&](int64_t begin, int64_t end) {
        Samples<T> samples(data[3]);
        for (int64_t task = begin; task < end; ++task) {
          const int64_t n = task / chunks, first = task % chunks * kChunk;
          describe(data, in[1], n, first, samples);
          samples.gather(image(in[0].data<T>(), data, n), image(result, shape, n).shifted(first));
        }
      });
    });
  }

  void gradient(Backward& b) const override {
    const Array& head = b.head();
    const Shape& data = b.in().shape();
    const int64_t positions = head.shape().elements(2, 4);
    visit_float(head.dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* by_data = b.wants(0) ? b.allocate(0).mutable_data<T>() : nullptr;
      T* by_grid = b.wants(1) ? b.allocate(1).mutable_data<T>() : nullptr;
      if (by_data) std::fill_n(by_data, data.elements(), 0);
      parallel_for(data[0], 50 * (data[1] + 4) * positions, [&](int64_t begin, int64_t end) {
        Samples<T> samples(data[3], by_grid);
        for (int64_t n = begin; n < end; ++n) {
          for (int64_t first = 0; first < positions; first += kChunk) {
            describe(data, b.in(1), n, first, samples);
            const auto heads = image(head.data<T>(), head.shape(), n).shifted(first);
            if (by_data) samples.scatter(heads, image(by_data, data, n));
            if (!by_grid) continue;
            T *x = by_grid + 2 * n * positions + first, *y = x + positions;
            for (const auto& slope : samples.slopes(image(b.in().data<T>(), data, n), heads)) {
              *x++ = slope.x * (data[3] - 1) / 2;
              *y++ = slope.y * (data[2] - 1) / 2;
            }
          }
        }
      });
    });
  }
};

// The planes x, y and 1 of the grid that leaves an image as it is, or only the first two.
Array identity_grid(int64_t planes, int64_t height, int64_t width, const Array& like) {
  const Array grid = Array::empty({planes, height * width},
                                  working_dtype(Computes::floats, like.dtype()), like.device());
  const auto coordinate = [](int64_t i, int64_t size) {
    return size > 1 ? 2.0 * i / (size - 1) - 1 : 0;
  };
  visit_float(grid.dtype(), [&](auto zero) {
    auto* x = grid.mutable_data<decltype(zero)>();
    auto* y = x + height * width;
    for (int64_t j = 0; j < width; ++j) x[j] = coordinate(j, width);
    for (int64_t i = 0; i < height; ++i) {
      if (i > 0) std::copy_n(x, width, x + i * width);
      std::fill_n(y + i * width, width, coordinate(i, height));
    }
    if (planes == 3) std::fill_n(y + height * width, height * width, 1);
  });
  return grid;
}

// Grids are made in the working dtype, since float16 cannot tell the pixels of a large image apart.
Array affine_grid(const Array& transforms, const Ints& size) {
  const Array identity = identity_grid(3, size[0], size[1], transforms);
  const int64_t batch = transforms.shape(0);
  const Array rows = reshape(cast(transforms, identity.dtype()), {2 * batch, 3});
  return reshape(matmul(rows, identity), {batch, 2, size[0], size[1]});
}

Array warp_grid(const Array& flow) {
  const int64_t height = flow.shape(2), width = flow.shape(3);
  const Array identity = identity_grid(2, height, width, flow).view({2, height, width});
  const Array units = Array::empty({2, 1, 1}, identity.dtype(), flow.device());
  units.view({1}, 0).fill(2.0 / (width - 1));
  units.view({1}, 1).fill(2.0 / (height - 1));
  return cast(flow, identity.dtype()) * units + identity;
}

void size_attr(Setup& s, Ints& size, bool is_used) {
  s.attr("target_shape", size, "The height and width of an affine grid.");
  s.check(!is_used || (size.size() == 2 && size[0] > 0 && size[1] > 0),
          "target_shape must be two positive numbers, not ", size);
}

struct GridGenerator : Operator {
  enum Transform { affine, warp } transform = affine;
  Ints size{0, 0};

  void configure(Setup& s) override {
    s.input("data");
    s.choice("transform_type", transform, "affine warp",
             "The data is (N, 6), two by three matrices, or (N, 2, H, W), a flow in pixels.", true);
    size_attr(s, size, transform == affine);
    s.traits.composite = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.input(0, transform == affine ? Shape{kUnknown, 6} : Shape{kUnknown, 2, kUnknown, kUnknown});
    require(transform == affine || s.in().elements(2, 4) > 0, "the flow ", s.in(),
            " has no pixels");
    s.output(transform == affine ? Shape{s.in()[0], 2, size[0], size[1]} : s.in());
    s.out().with(0, 1).checked_elements();
  }

  void compute(const Inputs& in, Arrays& out) const override {
    out[0] = cast(transform == affine ? affine_grid(in[0], size) : warp_grid(in[0]), in[0].dtype());
  }
};

struct SpatialTransformer : Operator {
  Ints size{0, 0};

  void configure(Setup& s) override {
    s.input("data");
    s.input("loc");
    size_attr(s, size, true);
    int only = 0;
    s.choice("transform_type", only, "affine", "What loc holds: (N, 6), two by three matrices.",
             true);
    s.choice("sampler_type", only, "bilinear", "How pixels are interpolated.", true);
    s.hints("cudnn_off");
    s.traits.composite = true;
  }

  void infer_shapes(Shapes& s) const override {
    check_feature_map(s);
    s.input(1, {s.in()[0], 6});
    s.output({s.in()[0], s.in()[1], size[0], size[1]});
    s.out().with(0, 1).checked_elements();
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Array grid = affine_grid(in[1], size);
    out[0] = cast(call("BilinearSampler", {cast(in[0], grid.dtype()), grid}), in[0].dtype());
  }
};

const bool registered[] = {
    define<BilinearSampler>("BilinearSampler",
                            "Interpolates (N, C, H, W) data at the points of an (N, 2, H', W') "
                            "grid of x and y from -1 to 1. Outside the data everything is zero."),
    define<GridGenerator>("GridGenerator", "Makes a grid for BilinearSampler."),
    define<SpatialTransformer>("SpatialTransformer",
                               "Resamples each image of a batch by an affine map of its own."),
};

}  // namespace
}  // namespace mxl
