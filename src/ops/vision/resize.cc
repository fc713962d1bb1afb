// Changing the height and width of (N, C, H, W) feature maps.
#include "ops/image/resampler.h"

namespace mxl {
namespace {

constexpr int64_t kLargestScale = 1 << 20;

struct PlanarResampler : Resampler {
  Images images(const Shape& shape) const override { return Images::planar(shape); }
};

struct AdaptiveAvgPooling : PlanarResampler {
  Ints size;

  void configure(Setup& s) override {
    Resampler::configure(s);
    s.attr("output_size", size, "(height, width), or one number for both; 1 if it is empty.");
    s.check(size.size() <= 2, "output_size must have at most 2 numbers, not ", size);
    s.traits.computes = Computes::floats_only;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 4, 4);
    infer_resized(s, 2, size.empty() ? 1 : size[0], size.empty() ? 1 : size.back());
  }

  Taps taps(Axis axis, const Images& source, const Images& target) const override {
    const int64_t from = extent(source, axis), to = extent(target, axis);
    return Taps::build(from, to, [&](Taps& taps, int64_t i) {
      const int64_t begin = i * from / to, end = ceil_div((i + 1) * from, to);
      for (int64_t k = begin; k < end; ++k) taps.add(k, 1.0 / (end - begin));
    });
  }
};

struct BilinearResize : PlanarResampler {
  enum Mode { size, odd_scale, like, to_even_down, to_even_up, to_odd_down, to_odd_up } mode = size;
  int64_t height = 1, width = 1;
  std::optional<double> scale_height, scale_width;
  bool align_corners = true;

  void configure(Setup& s) override {
    Resampler::configure(s);
    s.attr("height", height, "The new height, in the mode size.");
    s.attr("width", width, "The new width, in the mode size.");
    s.attr("scale_height", scale_height, "What the height is multiplied by; replaces height.");
    s.attr("scale_width", scale_width, "What the width is multiplied by; replaces width.");
    s.choice("mode", mode, "size odd_scale like to_even_down to_even_up to_odd_down to_odd_up",
             "odd_scale takes an odd side n to (n - 1) * scale + 1; like copies the second input's "
             "size; the to_ modes add or drop at most one pixel.");
    s.attr("align_corners", align_corners, "Line up the corner pixels' centers, not their edges.");
    s.index("like", mode == like);
    s.check(mode != odd_scale || (scale_height && scale_width),
            "odd_scale needs scale_height and scale_width");
    for (const auto& scale : {scale_height, scale_width}) {
      s.check(!scale || (*scale > 0 && *scale <= kLargestScale),
              "a scale must be above 0 and at most ", kLargestScale, ", not ", scale.value_or(0));
    }
    s.traits.computes = Computes::floats_only;
  }

  // The products are rounded to float32, as in MXNet, so that 0.7 times 10 is 7.
  int64_t new_side(int64_t side, int64_t given, std::optional<double> scale) const {
    const int64_t odd = side % 2;
    switch (mode) {
      case odd_scale: return static_cast<int64_t>((side - odd) * static_cast<float>(*scale)) + odd;
      case to_even_down: return side - odd;
      case to_even_up: return side + odd;
      case to_odd_down: return side - !odd;
      case to_odd_up: return side + !odd;
      default: return scale ? static_cast<int64_t>(side * static_cast<float>(*scale)) : given;
    }
  }

  void infer_shapes(Shapes& s) const override {
    for (int i = 0; i < s.num_inputs(); ++i) s.has_rank(i, 4, 4);
    if (mode == like) return infer_resized(s, 2, s.in(1)[2], s.in(1)[3]);
    infer_resized(s, 2, new_side(s.in()[2], height, scale_height),
                  new_side(s.in()[3], width, scale_width));
  }

  Taps taps(Axis axis, const Images& source, const Images& target) const override {
    const int64_t from = extent(source, axis), to = extent(target, axis);
    // Positions are rounded to float32, as in MXNet.
    const double step = static_cast<float>(from - align_corners) / (to - align_corners);
    const double center = align_corners ? 0 : 0.5;
    return Taps::build(from, to, [&](Taps& taps, int64_t i) {
      if (from == to || to == 1) return taps.add(i, 1);
      taps.add_between(static_cast<float>((i + center) * step - center));
    });
  }
};

// Only made by UpSampling.
struct RepeatPixels : PlanarResampler {
  const int64_t scale;
  explicit RepeatPixels(int64_t times) : scale(times) {}

  void infer_shapes(Shapes& s) const override {
    s.output(resized(s.in(), 2, s.in()[2] * scale, s.in()[3] * scale));
  }
  Taps taps(Axis axis, const Images& source, const Images& target) const override {
    return Taps::picking(extent(source, axis), extent(target, axis),
                         [&](int64_t i) { return i / scale; });
  }
};

struct UpSampling : Operator {
  int64_t scale = 1, num_filter = 0, num_args = 2;
  enum Method { nearest, bilinear } method = nearest;
  enum Joining { concat, sum } joining = concat;

  void configure(Setup& s) override {
    s.required("scale", scale, "How many times larger the first input becomes.");
    s.attr("num_filter", num_filter, "For bilinear, the number of channels; 0 takes the data's.");
    s.choice("sample_type", method, "nearest bilinear",
             "bilinear is a learnt Deconvolution of each channel, with a weight as second input.",
             true);
    s.choice("multi_input_mode", joining, "concat sum",
             "How nearest joins several inputs, each brought to the first one's new size.");
    if (method == nearest) {
      s.variadic();
    } else {
      // Graphs have 1 here if the weight was left for composition to create.
      s.attr("num_args", num_args, "The number of inputs; it need not be given.");
      s.check(num_args == 1 || num_args == 2, "bilinear takes 2 inputs, not ", num_args);
      s.input("data");
      s.input("weight");
    }
    s.hints("workspace");
    s.check(scale > 0 && scale <= kLargestScale, "scale must be from 1 to ", kLargestScale,
            ", not ", scale);
    s.traits.computes = method == nearest ? Computes::any : Computes::floats_only;
    s.traits.composite = true;
    s.traits.partial_shapes = method == bilinear;
  }

  int64_t kernel() const { return 2 * scale - scale % 2; }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0, 4, 4)) return;
    const auto scaled = [&](int64_t side) { return side == kUnknown ? side : side * scale; };
    Shape result = resized(s.in(), 2, scaled(s.in()[2]), scaled(s.in()[3]));
    if (method == bilinear) {
      if (num_filter != 0) s.input(0, s.in().with(1, num_filter));
      s.input(1, {s.in()[1], 1, kernel(), kernel()});
    }
    for (int i = 1; method == nearest && i < s.num_inputs(); ++i) {
      s.input(i, {result[0], joining == sum ? result[1] : kUnknown, kUnknown, kUnknown});
      const Shape& other = s.in(i);
      require(
          other[2] > 0 && result[2] % other[2] == 0 && result[2] / other[2] * other[3] == result[3],
          "no whole scale takes ", other, " to ", result[2], " by ", result[3], " pixels");
      if (joining == concat) result[1] += other[1];
    }
    s.output(result);
  }

  void compute(const Inputs& in, Arrays& out) const override {
    if (method == bilinear) {
      const int64_t channels = in[0].shape(1);
      out[0] = call("Deconvolution", in,
                    {{"kernel", Ints(2, kernel())},
                     {"stride", Ints(2, scale)},
                     {"pad", Ints(2, scale / 2)},
                     {"num_filter", channels},
                     {"num_group", channels}});
      return;
    }
    Arrays parts;
    for (const Array& x : in) {
      const int64_t times = parts.empty() ? scale : out[0].shape(2) / x.shape(2);
      parts.push_back(times == 1 ? x : invoke(make_op<RepeatPixels>(name, times), {x}));
    }
    out[0] = parts.size() == 1 ? parts[0] : call(joining == sum ? "add_n" : "Concat", parts);
  }
};

struct Crop : Operator {
  Ints offset{0, 0}, size{0, 0};
  bool center_crop = false;

  void configure(Setup& s) override {
    const int count = s.variadic("num_args", [](int i) { return i ? Role::index : Role::data; });
    s.attr("offset", offset, "The first row and column.");
    s.attr("h_w", size, "The height and width, unless a second input gives them.");
    s.attr("center_crop", center_crop, "Take the middle, whatever the offset.");
    s.check(count <= 2, "it takes 1 or 2 inputs, not ", count);
    s.check(offset.size() == 2 && size.size() == 2, "offset and h_w must have 2 numbers, not ",
            offset, " and ", size);
    s.traits.computes = Computes::any;
    s.traits.composite = true;
  }

  int64_t start(const Shape& whole, const Shape& part, int axis) const {
    return center_crop ? (whole[axis] - part[axis]) / 2 : offset[axis - 2];
  }

  void infer_shapes(Shapes& s) const override {
    for (int i = 0; i < s.num_inputs(); ++i) s.has_rank(i, 4, 4);
    const Shape& whole = s.in();
    const Shape part = s.num_inputs() == 2 ? resized(whole, 2, s.in(1)[2], s.in(1)[3])
                                           : resized(whole, 2, size[0], size[1]);
    for (int axis : {2, 3}) {
      const int64_t first = start(whole, part, axis);
      require(part[axis] > 0 && first >= 0 && part[axis] <= whole[axis] - first, "a crop of ",
              part[2], " by ", part[3], " pixels at ", offset, " does not lie in ", whole);
    }
    s.output(part);
  }

  void compute(const Inputs& in, Arrays& out) const override {
    const Shape &whole = in[0].shape(), &part = out[0].shape();
    out[0] = cropped(in[0], part, 2, start(whole, part, 2), start(whole, part, 3));
  }
};

const bool registered[] = {
    define<AdaptiveAvgPooling>("_contrib_AdaptiveAvgPooling2D",
                               "Averages (N, C, H, W) data over the windows that give a set size."),
    define<BilinearResize>("_contrib_BilinearResize2D",
                           "Resizes (N, C, H, W) data by bilinear interpolation."),
    define<UpSampling>("UpSampling", "Enlarges (N, C, H, W) data by a whole factor."),
    define<Crop>("Crop", "Cuts (N, C, H, W) data to a given size, or to that of a second input."),
};

}  // namespace
}  // namespace mxl
