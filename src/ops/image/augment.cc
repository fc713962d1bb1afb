// Changes of color, and random flips, for augmenting (H, W, C) images.
#include "kernels/color.h"
#include "ops/image/images.h"
#include "ops/random/generator.h"

namespace mxl {
namespace {

// The principal components of ImageNet's colors and their sizes, as used since AlexNet.
constexpr double kColorSpreads[3] = {55.46, 4.794, 1.148};
constexpr double kColorAxes[3][3] = {
    {-0.5675, -0.5808, -0.5836}, {0.7192, -0.0045, -0.6948}, {0.4009, -0.8140, 0.4203}};

enum Quality { brightness, contrast, saturation, hue };

// Writes over `y` the image `x`, which may be `y` itself, changed by kernel(in, out, pixels).
template <class Kernel>
void recolor(const Array& x, const Array& y, double cost, Kernel kernel) {
  const int64_t channels = x.shape(2);
  run_on_pixels(x, y, [&](auto* in, auto* out) {
    parallel_for(x.size() / channels, cost, [&](int64_t begin, int64_t end) {
      kernel(in + begin * channels, out + begin * channels, end - begin);
    });
  });
}

void apply_tint(const Array& x, const Array& y, const Tint& change) {
  recolor(x, y, 4, [&](auto* in, auto* out, int64_t pixels) {
    MXL_KERNEL(tint, std::remove_pointer_t<decltype(out)>)(in, out, pixels, x.shape(2), change);
  });
}

double mean_gray_of(const Array& image) {
  const Array x = image.converted(pixel_dtype(image.dtype()));
  double mean = 0;
  visit_pixel(x.dtype(), [&](auto zero) {
    using T = decltype(zero);
    mean = MXL_KERNEL(mean_gray, T)(x.data<T>(), x.shape(0) * x.shape(1), x.shape(2));
  });
  return mean;
}

// A factor of 1 changes nothing.
void adjust(const Array& x, const Array& y, Quality quality, double factor) {
  if (quality == brightness) return apply_tint(x, y, {factor});
  if (quality == contrast) {
    const double level = (1 - factor) * mean_gray_of(x);
    return apply_tint(x, y, {factor, 0, {level, level, level}});
  }
  if (x.shape(2) == 1) return y.assign(x);
  if (quality == saturation) return apply_tint(x, y, {factor, 1 - factor});
  recolor(x, y, 30, [&](auto* in, auto* out, int64_t pixels) {
    MXL_KERNEL(turn_hue, std::remove_pointer_t<decltype(out)>)(in, out, pixels, factor);
  });
}

void relight(const Array& x, const Array& y, const Reals& amounts) {
  if (x.shape(2) == 1) return y.assign(x);
  Tint change;
  for (int k = 0; k < 3; ++k) {
    for (int c = 0; c < 3; ++c)
      change.offsets[c] += amounts[k] * kColorSpreads[k] * kColorAxes[k][c];
  }
  apply_tint(x, y, change);
}

struct Recoloring : Operator {
  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.keeps = Keeps::nothing;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 3, 3);
    require(s.in()[2] == 1 || s.in()[2] == 3,
            "an image must have 1 or 3 channels, in its last axis, but the shape is ", s.in());
    s.same(0, 0);
  }
};

struct RandomAdjustment : Recoloring {
  const Quality quality;
  double lowest = 0, highest = 0;

  explicit RandomAdjustment(Quality which) : quality(which) {}

  void configure(Setup& s) override {
    Recoloring::configure(s);
    s.required("min_factor", lowest, "The lowest factor that is drawn.");
    s.required("max_factor", highest, "The highest factor that is drawn.");
    s.check(quality == hue || (lowest >= 0 && highest >= 0),
            "the factors must not be negative, not ", lowest, " and ", highest);
    s.traits.impure = true;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    adjust(in[0], out[0], quality, Generator().uniform(lowest, highest));
  }
};

struct RandomColorJitter : Recoloring {
  double ranges[4] = {};

  void configure(Setup& s) override {
    Recoloring::configure(s);
    s.required("brightness", ranges[brightness], "How far the factor may be from 1.");
    s.required("contrast", ranges[contrast], "How far the factor may be from 1.");
    s.required("saturation", ranges[saturation], "How far the factor may be from 1.");
    s.required("hue", ranges[hue], "The most turns of the color wheel, either way.");
    for (double range : ranges) s.check(range >= 0, "a range must not be negative, not ", range);
    s.traits.impure = true;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    Generator generator;
    Quality order[] = {brightness, contrast, saturation, hue};
    for (int i = 3; i > 0; --i) std::swap(order[i], order[generator.below(i + 1)]);
    out[0].assign(in[0]);
    for (Quality quality : order) {
      const double range = ranges[quality];
      if (range > 0) adjust(out[0], out[0], quality, generator.uniform(1 - range, 1 + range));
    }
  }
};

struct Relighting : Recoloring {
  void gradient(Backward& b) const override { b.give(0, b.head()); }
};

struct AdjustLighting : Relighting {
  Reals amounts;

  void configure(Setup& s) override {
    Recoloring::configure(s);
    s.required("alpha", amounts, "How much of each of the three components is added.");
    s.check(amounts.size() == 3, "alpha must have 3 numbers, not ", amounts.size());
  }

  void run(const Inputs& in, const Arrays& out) const override { relight(in[0], out[0], amounts); }
};

struct RandomLighting : Relighting {
  double deviation = 0.05;

  void configure(Setup& s) override {
    Recoloring::configure(s);
    s.attr("alpha_std", deviation, "The standard deviation of each component's amount.");
    s.traits.impure = true;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    Generator generator;
    Reals amounts(3);
    for (double& amount : amounts) amount = deviation * generator.normal();
    relight(in[0], out[0], amounts);
  }
};

struct RandomFlip : Operator {
  const char* const flip;
  explicit RandomFlip(const char* flip_name) : flip(flip_name) {}

  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.composite = s.traits.impure = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 3, 4);
    s.same(0, 0);
  }

  void compute(const Inputs& in, Arrays& out) const override {
    out[0] = Generator().below(2) ? call(flip, in) : in[0];
  }
};

const bool registered[] = {
    define<RandomAdjustment>("_image_random_brightness", "Multiplies an image by a random factor.",
                             brightness),
    define<RandomAdjustment>("_image_random_contrast",
                             "Scales the distance from the image's mean gray by a random factor.",
                             contrast),
    define<RandomAdjustment>("_image_random_saturation",
                             "Scales each pixel's distance from its own gray by a random factor.",
                             saturation),
    define<RandomAdjustment>("_image_random_hue",
                             "Moves the colors a random number of turns around the color wheel.",
                             hue),
    define<RandomColorJitter>("_image_random_color_jitter",
                              "Changes brightness, contrast, saturation and hue by random amounts, "
                              "in a random order."),
    define<AdjustLighting>("_image_adjust_lighting",
                           "Adds the principal components of ImageNet's colors to an RGB image."),
    define<RandomLighting>("_image_random_lighting",
                           "Adds normally distributed amounts of the principal components of "
                           "ImageNet's colors to an RGB image."),
    define<RandomFlip>("_image_random_flip_left_right",
                       "Reverses the columns of an (H, W, C) image half of the time.",
                       "_image_flip_left_right"),
    define<RandomFlip>("_image_random_flip_top_bottom",
                       "Reverses the rows of an (H, W, C) image half of the time.",
                       "_image_flip_top_bottom"),
};

}  // namespace
}  // namespace mxl
