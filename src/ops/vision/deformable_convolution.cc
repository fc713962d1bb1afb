// Convolutions whose taps are moved by learnt offsets: bilinear samples, then a matrix product.
#include "ops/matmul.h"
#include "ops/vision/samples.h"

namespace mxl {
namespace {

struct DeformableConvolution : Operator {
  static constexpr int64_t kLargestSetting = 1 << 20;
  static constexpr int64_t kTile = 256;  // positions of the output that are sampled together

  const bool is_modulated;
  Ints kernel, stride, dilate, pad;
  int64_t filters = 0, groups = 1, offset_groups = 1;
  bool no_bias = false;

  explicit DeformableConvolution(bool modulated) : is_modulated(modulated) {}

  static void pair_attr(Setup& s, const char* name, Ints& pair, int64_t lowest, const char* doc) {
    s.attr(name, pair, doc);
    const auto is_valid = [&](int64_t value) {
      return value >= lowest && value <= kLargestSetting;
    };
    s.check(pair.empty() || (pair.size() == 2 && is_valid(pair[0]) && is_valid(pair[1])), name,
            " must be two numbers from ", lowest, " to ", kLargestSetting, ", not ", pair);
  }
  static int64_t along(const Ints& pair, int axis, int64_t usual) {
    return pair.empty() ? usual : pair[axis];
  }

  void configure(Setup& s) override {
    s.required("kernel", kernel, "The window, (height, width).");
    pair_attr(s, "stride", stride, 1, "The step between windows; 1 if it is empty.");
    pair_attr(s, "dilate", dilate, 1, "The step within a window; 1 if it is empty.");
    pair_attr(s, "pad", pad, 0, "The zeros on each side; none if it is empty.");
    s.required("num_filter", filters, "The channels of the output.");
    s.attr("num_group", groups, "Splits the channels into groups that are convolved apart.");
    s.attr("num_deformable_group", offset_groups,
           "Splits the channels into groups with offsets "
           "of their own.");
    s.hints("workspace");
    s.attr("no_bias", no_bias, "Leave out the bias.");
    if (is_modulated) s.hints("im2col_step");
    int layout = 0;
    s.choice("layout", layout, "NCHW", "The order of the axes.");
    s.check(kernel.size() == 2, "kernel must have 2 numbers, not ", kernel);
    for (int64_t count : {along(kernel, 0, 1), kernel.empty() ? 1 : kernel.back(), filters, groups,
                          offset_groups}) {
      s.check(count > 0 && count <= kLargestSetting,
              "kernel, num_filter and the numbers of groups ", "must be from 1 to ",
              kLargestSetting, ", not ", count);
    }
    s.input("data");
    s.input("offset");
    if (is_modulated) s.input("mask");
    s.input("weight");
    s.input("bias", !no_bias);
    s.traits.partial_shapes = true;
  }

  int weight_input() const { return is_modulated ? 3 : 2; }
  int64_t taps() const { return kernel[0] * kernel[1]; }

  void infer_shapes(Shapes& s) const override {
    if (!no_bias) s.input(weight_input() + 1, {filters});
    if (!s.has_rank(0, 4, 4)) return;
    check_feature_map(s);
    const Shape& data = s.in();
    if (data[1] != kUnknown) {
      require(data[1] % groups == 0 && data[1] % offset_groups == 0 && filters % groups == 0,
              data[1], " channels and ", filters, " filters do not divide into num_group=", groups,
              " and num_deformable_group=", offset_groups);
      s.input(weight_input(), {filters, data[1] / groups, kernel[0], kernel[1]});
    }
    Shape result = data.with(1, filters);
    for (int axis : {0, 1}) {
      if (data[2 + axis] == kUnknown) continue;
      const int64_t room = data[2 + axis] + 2 * along(pad, axis, 0) -
                           (kernel[axis] - 1) * along(dilate, axis, 1) - 1;
      require(room >= 0, "the kernel ", kernel, " does not fit in the padded data of shape ", data);
      result[2 + axis] = room / along(stride, axis, 1) + 1;
    }
    s.input(1, result.with(1, 2 * offset_groups * taps()));
    if (is_modulated) s.input(2, result.with(1, offset_groups * taps()));
    s.output(result);
  }

  // Some positions of one image's output. Their columns are a matrix with a row for each channel
  // and tap. A slice is the rows of one tap and one group of offsets.
  template <class T>
  struct Tile {
    const DeformableConvolution& op;
    const Array &data, &offsets, &masks;
    const int64_t n, first, size;

    int64_t slices() const { return op.offset_groups * op.taps(); }
    int64_t positions() const { return offsets.shape().elements(2, 4); }
    int64_t mask_at(int64_t slice) const { return (n * slices() + slice) * positions() + first; }
    int64_t offset_at(int64_t slice) const { return 2 * mask_at(slice) - first; }

    template <class U>
    Channels<U> pixels(U* all, int64_t slice) const {
      const int64_t count = data.shape(1) / op.offset_groups, plane = data.shape().elements(2, 4);
      return {all + (n * op.offset_groups + slice / op.taps()) * count * plane, plane, count};
    }
    Channels<T> rows(T* columns, int64_t slice) const {
      const int64_t count = data.shape(1) / op.offset_groups, taps = op.taps();
      return {columns + (slice / taps * count * taps + slice % taps) * size, taps * size, count};
    }

    // The first version stops at the edge pixels, and the modulated one fades out beyond them.
    void describe(int64_t slice, Samples<T>& samples) const {
      const int64_t height = data.shape(2), width = data.shape(3), tap = slice % op.taps();
      const int64_t top = tap / op.kernel[1] * along(op.dilate, 0, 1) - along(op.pad, 0, 0);
      const int64_t left = tap % op.kernel[1] * along(op.dilate, 1, 1) - along(op.pad, 1, 0);
      const int64_t row_step = along(op.stride, 0, 1), column_step = along(op.stride, 1, 1);
      const auto near = [&](T position, int64_t extent) {
        if (position >= extent || position <= -1) return Neighbours<T>{};
        return op.is_modulated ? Neighbours<T>::padded(position, extent)
                               : Neighbours<T>::clamped(position, extent, 0, extent);
      };
      const T *dy = offsets.data<T>() + offset_at(slice), *dx = dy + positions();
      const T* mask = op.is_modulated ? masks.data<T>() + mask_at(slice) : nullptr;
      int64_t row = first / offsets.shape(3), column = first % offsets.shape(3);
      samples.clear();
      for (int64_t i = 0; i < size; ++i) {
        samples.add_point(near(top + row * row_step + dy[i], height),
                          near(left + column * column_step + dx[i], width), mask ? mask[i] : 1);
        samples.close();
        if (++column == offsets.shape(3)) column = 0, ++row;
      }
    }
  };

  void run(const Inputs& in, const Arrays& out) const override {
    const Array& weight = in[weight_input()];
    const int64_t positions = out[0].shape().elements(2, 4), tiles = ceil_div(positions, kTile);
    const int64_t depth = weight.shape().elements(1, 4), share = filters / groups;
    const int64_t widest = std::min(kTile, positions);
    visit_float(weight.dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* result = out[0].mutable_data<T>();
      const double cost = widest * depth * (20 * groups + filters / 2);
      parallel_for(in[0].shape(0) * tiles, cost, [&](int64_t begin, int64_t end) {
        const Scratch<T> columns(groups * depth * widest);
        Samples<T> samples(in[0].shape(3));
        for (int64_t task = begin; task < end; ++task) {
          const int64_t n = task / tiles, first = task % tiles * kTile;
          const Tile<T> tile{
              *this, in[0], in[1], in[2], n, first, std::min(kTile, positions - first)};
          for (int64_t slice = 0; slice < tile.slices(); ++slice) {
            tile.describe(slice, samples);
            samples.gather(tile.pixels(in[0].data<T>(), slice), tile.rows(columns.data(), slice));
          }
          T* target = result + n * filters * positions + first;
          for (int64_t f = 0; f < filters && !no_bias; ++f) {
            std::fill_n(target + f * positions, tile.size, in[weight_input() + 1].data<T>()[f]);
          }
          for (int64_t g = 0; g < groups; ++g) {
            MXL_KERNEL(gemm, T)({share, tile.size, depth,
                                 matrix(weight.data<T>() + g * share * depth, depth),
                                 matrix(&columns[g * depth * tile.size], tile.size),
                                 target + g * share * positions, positions, !no_bias});
          }
        }
      });
    });
  }

  // Where the gradients go; null for those that are not wanted.
  template <class T>
  struct Gradients {
    T *data, *offsets, *masks, *weight;
  };

  // `columns` comes with the gradient of the tile's columns, and leaves with their values.
  template <class T>
  void differentiate_samples(const Tile<T>& tile, T* columns, const Gradients<T>& by) const {
    const int64_t channels = tile.data.shape(1) / offset_groups;
    const T* pixels = tile.data.template data<T>();
    std::vector<Samples<T>> samples(tile.slices(), Samples<T>(tile.data.shape(3), true));
    parallel_tasks(tile.slices(), 20 * (channels + 4) * tile.size, [&](int64_t slice) {
      tile.describe(slice, samples[slice]);
      if (!by.offsets && !by.masks) return;
      const auto slopes =
          samples[slice].slopes(tile.pixels(pixels, slice), tile.rows(columns, slice));
      const int64_t y = tile.offset_at(slice), x = y + tile.positions(), mask = tile.mask_at(slice);
      for (int64_t i = 0; i < tile.size; ++i) {
        if (by.offsets) by.offsets[y + i] = slopes[i].y, by.offsets[x + i] = slopes[i].x;
        if (by.masks) by.masks[mask + i] = slopes[i].factor;
      }
    });
    parallel_for(channels, 40 * tile.slices() * tile.size, [&](int64_t begin, int64_t end) {
      for (int64_t slice = 0; slice < tile.slices(); ++slice) {
        const Channels<T> rows = tile.rows(columns, slice).part(begin, end);
        if (by.data) samples[slice].scatter(rows, tile.pixels(by.data, slice).part(begin, end));
        if (by.weight) samples[slice].gather(tile.pixels(pixels, slice).part(begin, end), rows);
      }
    });
  }

  void gradient(Backward& b) const override {
    const Array &head = b.head(), &weight = b.in(weight_input());
    const int64_t positions = head.shape().elements(2, 4);
    const int64_t depth = weight.shape().elements(1, 4), share = filters / groups;
    if (!no_bias && b.wants(weight_input() + 1)) {
      b.give(weight_input() + 1, reshape(sum_to(head, {filters, 1, 1}), {filters}));
    }
    visit_float(head.dtype(), [&](auto zero) {
      using T = decltype(zero);
      const auto zeroed = [&](int i) -> T* {
        if (!b.wants(i)) return nullptr;
        const Array& result = b.allocate(i);
        result.fill(0);
        return result.mutable_data<T>();
      };
      const Gradients<T> by{zeroed(0), zeroed(1), is_modulated ? zeroed(2) : nullptr,
                            zeroed(weight_input())};
      const Scratch<T> columns(groups * depth * std::min(kTile, positions));
      for (int64_t n = 0; n < head.shape(0); ++n) {
        for (int64_t first = 0; first < positions; first += kTile) {
          const int64_t size = std::min(kTile, positions - first);
          const auto heads = [&](int64_t g) {
            return matrix(head.data<T>() + (n * filters + g * share) * positions + first,
                          positions);
          };
          for (int64_t g = 0; g < groups; ++g) {
            MXL_KERNEL(gemm, T)({depth, size, share,
                                 matrix(weight.data<T>() + g * share * depth, depth, true),
                                 heads(g), &columns[g * depth * size], size});
          }
          differentiate_samples<T>({*this, b.in(0), b.in(1), b.in(2), n, first, size},
                                   columns.data(), by);
          for (int64_t g = 0; g < groups && by.weight; ++g) {
            MXL_KERNEL(gemm, T)({share, depth, size, heads(g),
                                 matrix(&columns[g * depth * size], size, true),
                                 by.weight + g * share * depth, depth, true});
          }
        }
      }
    });
  }
};

const bool registered[] = {
    define<DeformableConvolution>("_contrib_DeformableConvolution",
                                  "A 2-D convolution whose taps are moved: offset holds a y and an "
                                  "x for each tap, at each position of the output.",
                                  false),
    define<DeformableConvolution>("_contrib_ModulatedDeformableConvolution",
                                  "DeformableConvolution with a mask that multiplies each tap.",
                                  true),
};

}  // namespace
}  // namespace mxl
