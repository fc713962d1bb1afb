// Resizing, cropping, flipping and padding images whose channels come last.
#include <cmath>

#include "ops/image/resampler.h"

namespace mxl {
namespace {

constexpr double kPi = 3.14159265358979323846;
constexpr int64_t kLargestSide = (int64_t{1} << 31) - 1;

// The convolution kernel of Keys, with a = -0.75.
double cubic_weight(double distance) {
  constexpr double a = -0.75;
  const double d = std::abs(distance);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (d - 1) * (d - 2) * (d - 2);
}

void add_lanczos(Taps& taps, double position) {
  const double before = std::floor(position);
  if (position == before) return taps.add(before, 1);
  // Of sin(pi d) only the sign differs between the taps, and normalising removes the rest.
  double weights[8], total = 0;
  for (int k = 0; k < 8; ++k) {
    const double distance = position - before + (3 - k);
    total += weights[k] = (k % 2 ? 1 : -1) * std::sin(kPi / 4 * distance) / (distance * distance);
  }
  for (int k = 0; k < 8; ++k) taps.add(before - 3 + k, weights[k] / total);
}

// Weighs each source pixel by how much of result i it covers.
void add_area(Taps& taps, int64_t i, int64_t from, int64_t to) {
  for (int64_t k = i * from / to; k * to < (i + 1) * from; ++k) {
    const int64_t shared = std::min((k + 1) * to, (i + 1) * from) - std::max(k * to, i * from);
    taps.add(k, static_cast<double>(shared) / from);
  }
}

struct InterleavedResampler : Resampler {
  Images images(const Shape& shape) const override { return Images::interleaved(shape); }
};

struct Interpolator : InterleavedResampler {
  enum Method { nearest, linear, cubic, area, lanczos };
  int64_t interp = linear;

  void configure_method(Setup& s) {
    s.attr("interp", interp, "0 is nearest, 1 bilinear, 2 bicubic, 3 by area and 4 Lanczos.");
    s.check(interp >= nearest && interp <= lanczos, "interp must be from 0 to 4, not ", interp);
  }

  Taps taps(Axis axis, const Images& source, const Images& target) const override {
    const int64_t from = extent(source, axis), to = extent(target, axis);
    // Positions are rounded as in OpenCV, which decides the pixel that is picked at a tie.
    const double zoom = static_cast<double>(to) / from, step = 1 / zoom;
    const bool shrinks = target.height <= source.height && target.width <= source.width;
    return Taps::build(from, to, [&](Taps& taps, int64_t i) {
      const double center = static_cast<float>((i + 0.5) * step - 0.5);
      const int64_t start = i * step;
      if (interp == nearest || from == to) {
        taps.add(start, 1);
      } else if (interp == linear) {
        taps.add_between(center);
      } else if (interp == cubic) {
        const double before = std::floor(center);
        for (int k = -1; k <= 2; ++k) taps.add(before + k, cubic_weight(center - before - k));
      } else if (interp == lanczos) {
        add_lanczos(taps, center);
      } else if (shrinks) {
        add_area(taps, i, from, to);
      } else {
        // If either side grows, OpenCV's area method blends at most two pixels along both.
        const double overhang = std::max<float>(0, i + 1 - (start + 1) * zoom);
        taps.add_between(start + overhang - std::floor(overhang));
      }
    });
  }
};

struct Resize : Interpolator {
  Ints size;
  bool keep_ratio = false;

  void configure(Setup& s) override {
    Resampler::configure(s);
    s.attr("size", size, "(width, height), or one number for both.");
    s.attr("keep_ratio", keep_ratio, "A single size is that of the shorter side.");
    configure_method(s);
    s.check(size.size() == 1 || size.size() == 2, "size must have 1 or 2 numbers, not ", size);
    for (int64_t side : size) {
      s.check(side > 0 && side <= kLargestSide, "size must be from 1 to 2^31 - 1, not ", size);
    }
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 3, 4);
    const Images source = images(s.in());
    int64_t width = size[0], height = size.back();
    if (keep_ratio && size.size() == 1 && source.pixels() > 0) {
      const int64_t shorter = std::min(source.height, source.width);
      height = source.height * size[0] / shorter;
      width = source.width * size[0] / shorter;
    }
    infer_resized(s, s.in().rank() - 3, height, width);
  }
};

struct ResizeTo : Interpolator {
  int64_t width = 0, height = 0;

  void configure(Setup& s) override {
    s.input("src");
    s.required("w", width, "The new width.");
    s.required("h", height, "The new height.");
    configure_method(s);
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 3, 3);
    infer_resized(s, 0, height, width);
  }
};

struct Flip : InterleavedResampler {
  const Axis reversed;
  explicit Flip(Axis axis) : reversed(axis) {}

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 3, 4);
    s.same(0, 0);
  }

  Taps taps(Axis axis, const Images& source, const Images&) const override {
    const int64_t size = extent(source, axis);
    return Taps::picking(size, size,
                         [&](int64_t i) { return axis == reversed ? size - 1 - i : i; });
  }
};

struct CropImage : Operator {
  int64_t x = 0, y = 0, width = 0, height = 0;

  void configure(Setup& s) override {
    s.input("data");
    s.required("x", x, "The first column.");
    s.required("y", y, "The first row.");
    s.required("width", width, "The number of columns.");
    s.required("height", height, "The number of rows.");
    s.traits.computes = Computes::any;
    s.traits.composite = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 3, 4);
    const Images source = Images::interleaved(s.in());
    require(x >= 0 && y >= 0 && width > 0 && height > 0 && width <= source.width - x &&
                height <= source.height - y,
            "a crop of width ", width, " and height ", height, " at x=", x, ", y=", y,
            " does not lie in an image of shape ", s.in());
    s.output(resized(s.in(), s.in().rank() - 3, height, width));
  }

  void compute(const Inputs& in, Arrays& out) const override {
    out[0] = cropped(in[0], out[0].shape(), in[0].rank() - 3, y, x);
  }
};

struct AddBorder : Operator {
  enum Kind { constant, replicate, reflect, wrap, reflect_about_edge };
  int64_t top = 0, bottom = 0, left = 0, right = 0, kind = constant;
  double value = 0;
  Reals values;

  void configure(Setup& s) override {
    s.input("src");
    s.required("top", top, "The rows added above.");
    s.required("bot", bottom, "The rows added below.");
    s.required("left", left, "The columns added on the left.");
    s.required("right", right, "The columns added on the right.");
    s.attr("type", kind,
           "0 fills with a constant, 1 repeats the edge, 2 mirrors, 3 wraps around, and 4 mirrors "
           "without doubling the edge.");
    s.attr("value", value, "The constant for all channels.");
    s.attr("values", values, "The constant for each channel, with 0 for the rest; replaces value.");
    for (int64_t margin : {top, bottom, left, right}) {
      s.check(margin >= 0 && margin <= kLargestSide, "a margin must be from 0 to 2^31 - 1, not ",
              margin);
    }
    s.check(kind >= constant && kind <= reflect_about_edge, "type must be from 0 to 4, not ", kind);
    s.traits.computes = Computes::any;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 3, 3);
    Resampler::infer_resized(s, 0, top + s.in()[0] + bottom, left + s.in()[1] + right);
  }

  int64_t source_of(int64_t position, int64_t size) const {
    if (position >= 0 && position < size) return position;
    if (kind == constant) return -1;
    if (kind == replicate || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
    const int64_t period = kind == wrap ? size : kind == reflect ? 2 * size : 2 * size - 2;
    const int64_t phase = (position % period + period) % period;
    return phase < size ? phase : period - phase - (kind == reflect);
  }

  Array filler(int64_t channels, DType dtype) const {
    const Array pixel = Array::empty({channels}, DType::float64);
    for (int64_t c = 0; c < channels; ++c) {
      double level = values.empty() ? value : c < values.size() ? values[c] : 0;
      if (dtype == DType::uint8) level = std::clamp(level, 0.0, 255.0);
      if (dtype == DType::int8) level = std::clamp(level, -128.0, 127.0);
      pixel.mutable_data<double>()[c] = is_floating(dtype) ? level : std::nearbyint(level);
    }
    return pixel.converted(dtype);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Images source = Images::interleaved(in[0].shape());
    const auto taps = [&](int axis, int64_t margin) {
      const int64_t size = in[0].shape(axis);
      return Taps::picking(size, out[0].shape(axis),
                           [&](int64_t i) { return source_of(i - margin, size); });
    };
    pick_pixels(in[0], out[0], source, taps(0, top), taps(1, left),
                filler(source.channels, in[0].dtype()).data());
  }
};

const bool registered[] = {
    define<Resize>("_image_resize", "Resizes an (H, W, C) image or an (N, H, W, C) batch."),
    define<ResizeTo>("_cvimresize", "Resizes an (H, W, C) image."),
    define<CropImage>("_image_crop", "Cuts a rectangle out of (H, W, C) or (N, H, W, C) images."),
    define<Flip>("_image_flip_left_right", "Reverses the columns of an (H, W, C) image.",
                 Resampler::Axis::columns),
    define<Flip>("_image_flip_top_bottom", "Reverses the rows of an (H, W, C) image.",
                 Resampler::Axis::rows),
    define<AddBorder>("_cvcopyMakeBorder", "Adds margins around an (H, W, C) image."),
};

}  // namespace
}  // namespace mxl
