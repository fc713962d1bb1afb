#include "kernels/planar_depthwise.h"

#include "kernels/simd.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

constexpr int kRowsAtOnce = 8;  // enough sums in flight to hide the latency of each

// `framed` is one channel with its padding. The last rows and the last vector overlap earlier ones.
template <class T>
void convolve_plane(const WindowAxis y, const WindowAxis x, const T* framed, const T* taps, T bias,
                    T* target) {
  const int64_t line = x.in + 2 * x.pad, step = y.stride * line;
  for (int64_t top = 0; top < y.out; top += kRowsAtOnce) {
    const int64_t row = std::min(top, y.out - kRowsAtOnce);
    for (int64_t left = 0; left < x.out; left += kLanes<T>) {
      const int64_t column = std::min(left, x.out - kLanes<T>);
      Lanes<T> sums[kRowsAtOnce];
      MXL_UNROLL for (Lanes<T>& sum : sums) sum = bias;
      for (int64_t i = 0; i < y.kernel; ++i) {
        const T* from = framed + row * step + i * y.dilate * line + column;
        for (int64_t j = 0; j < x.kernel; ++j, from += x.dilate) {
          const Lanes<T> weight = taps[i * x.kernel + j];
          MXL_UNROLL for (int r = 0; r < kRowsAtOnce; ++r) sums[r] +=
              load(from + r * step) * weight;
        }
      }
      MXL_UNROLL for (int r = 0; r < kRowsAtOnce; ++r) {
        store(target + (row + r) * x.out + column, sums[r]);
      }
    }
  }
}

}  // namespace

template <Isa, class T>
bool planar_depthwise(const ConvolutionShape& shape, const T* source, const T* weights,
                      const T* bias, T* target) {
  const WindowAxis z = shape.window.depth, y = shape.window.height, x = shape.window.width;
  const int64_t taps = shape.window.taps();
  if (shape.transposed || z.in > 1 || z.kernel > 1 || z.pad > 0 || x.stride > 1) return false;
  if (x.out < 2 * kLanes<T> || y.out < kRowsAtOnce || x.pad > x.in || y.pad > y.in) return false;
  // The padding is multiplied too, so a weight that is not finite would spoil more than it should.
  if (!std::all_of(weights, weights + shape.groups * taps, [](T w) { return std::isfinite(w); }))
    return false;

  const int64_t line = x.in + 2 * x.pad, framed_size = (y.in + 2 * y.pad) * line;
  const double cost = (1 + taps / 4.0) * y.out * x.out;
  parallel_for(shape.batch * shape.groups, cost, [&](int64_t begin, int64_t end) {
    const Scratch<T> framed(framed_size);
    std::fill_n(framed.data(), framed_size, 0);
    for (int64_t plane = begin; plane < end; ++plane) {
      for (int64_t row = 0; row < y.in; ++row) {
        std::copy_n(source + (plane * y.in + row) * x.in, x.in,
                    &framed[(row + y.pad) * line + x.pad]);
      }
      const int64_t channel = plane % shape.groups;
      convolve_plane<T>(y, x, framed.data(), weights + channel * taps, bias ? bias[channel] : 0,
                        target + plane * y.out * x.out);
    }
  });
  return true;
}
MXL_BUILD_FLOAT_KERNELS(planar_depthwise);

}  // namespace mxl
