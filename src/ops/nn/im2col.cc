// im2col and col2im, which are each other's gradients.
#include "ops/nn/window.h"

namespace mxl {
namespace {

// Calls move(image element, column element, count, step in the image) for each run of a row of the
// columns that does not lie in the padding.
template <class Move>
void for_each_run(const Window& w, int64_t planes, Move move) {
  parallel_for(planes, 2.0 * w.taps() * w.out_pixels(), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin * w.taps(); row < end * w.taps(); ++row) {
      const int64_t plane = row / w.taps(), tap = row % w.taps(), x = tap % w.width.kernel;
      const int64_t y = tap / w.width.kernel % w.height.kernel,
                    z = tap / w.width.kernel / w.height.kernel;
      const Range depths = w.depth.outputs_of(z), rows = w.height.outputs_of(y),
                  run = w.width.outputs_of(x);
      for (int64_t d = depths.begin; d < depths.end; ++d) {
        for (int64_t h = rows.begin; h < rows.end; ++h) {
          const int64_t line =
              (plane * w.depth.in + w.depth.input(d, z)) * w.height.in + w.height.input(h, y);
          move(line * w.width.in + w.width.input(run.begin, x),
               row * w.out_pixels() + (d * w.height.out + h) * w.width.out + run.begin, run.size(),
               w.width.stride);
        }
      }
    }
  });
}

struct Columns : Operator {
  const bool to_image;
  WindowAttrs window;
  Ints output_size;
  explicit Columns(bool col2im, const WindowAttrs& attrs = {}, Span<int64_t> size = {})
      : to_image(col2im), window(attrs) {
    output_size.append(size);
  }

  void configure(Setup& s) override {
    s.input("data");
    if (to_image) s.required("output_size", output_size, "The size of each image.");
    window.kernel_attr(s);
    window.stride_attr(s);
    window.dilate_attr(s);
    window.pad_attr(s);
    window.check(s);
    s.check(!to_image || output_size.size() == window.axes(),
            "output_size must be as long as kernel");
    for (int64_t extent : output_size) s.check(extent >= 0, "output_size cannot be ", output_size);
    s.traits.computes = Computes::floats;
    s.traits.keeps = Keeps::nothing;
  }

  void infer_shapes(Shapes& s) const override {
    const int rank = to_image ? 3 : window.axes() + 2;
    s.has_rank(0, rank, rank);
    const int64_t taps = Shape(window.kernel).checked_elements();
    Shape image = s.in();
    if (to_image) {
      image = {s.in()[0], s.in()[1] / taps};
      image.append(output_size);
    }
    const Shape outputs = window.image(image, 1, window.over(image), &WindowAxis::out);
    const Shape columns{image[0], Shape{image[1], taps}.checked_elements(),
                        outputs.with(0, 1).checked_elements()};
    s.input(0, to_image ? columns : image);
    s.output(to_image ? image : columns);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Shape& image = (to_image ? out[0] : in[0]).shape();
    out[0].fill(0);
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const T* source = in[0].data<T>();
      T* target = out[0].mutable_data<T>();
      for_each_run(window.over(image), image.elements(0, 2),
                   [&](int64_t pixel, int64_t column, int64_t count, int64_t step) {
                     if (to_image) {
#pragma omp simd
                       for (int64_t i = 0; i < count; ++i)
                         target[pixel + i * step] += source[column + i];
                     } else if (step == 1) {
                       std::copy_n(source + pixel, count, target + column);
                     } else {
                       for (int64_t i = 0; i < count; ++i)
                         target[column + i] = source[pixel + i * step];
                     }
                   });
    });
  }

  void gradient(Backward& b) const override {
    const Shape size = to_image ? Shape() : b.in().shape().slice(2, b.in().rank());
    b.give(0, invoke(make_op<Columns>(to_image ? "im2col" : "col2im", !to_image, window, size),
                     {b.head()}));
  }
};

const bool registered[] = {
    define<Columns>("im2col",
                    "Lays out every position of a window as a column: (batch, channels, ...) "
                    "becomes (batch, channels * taps, positions).",
                    false),
    define<Columns>("col2im", "Adds columns, as im2col makes them, back into images.", true),
};

}  // namespace
}  // namespace mxl
