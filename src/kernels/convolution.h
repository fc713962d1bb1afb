// Convolutions of images whose channels come last. Weights are (filters, channels, taps).
#pragma once

#include "kernels/gemm.h"
#include "kernels/window.h"

namespace mxl {

struct ConvolutionShape {
  int64_t batch, groups;
  int64_t channels, filters;  // in each group
  Window window;
  // The adjoint: from an image like the output to one like the input. It is both the gradient of
  // the data and the deconvolution.
  bool transposed = false;

  int64_t source_channels() const { return transposed ? filters : channels; }
  int64_t target_channels() const { return transposed ? channels : filters; }
  int64_t source_pixels() const { return transposed ? window.out_pixels() : window.in_pixels(); }
  int64_t target_pixels() const { return transposed ? window.in_pixels() : window.out_pixels(); }
  bool is_depthwise() const { return channels == 1 && filters == 1; }
  bool is_pointwise() const {
    const auto is_trivial = [](const WindowAxis& a) {
      return a.kernel == 1 && a.stride == 1 && a.pad == 0;
    };
    return is_trivial(window.depth) && is_trivial(window.height) && is_trivial(window.width);
  }
  double multiplications() const {
    return static_cast<double>(batch) * window.out_pixels() * window.taps() * groups * channels *
           filters;
  }
};

// Any convolution, on the register tile. It does no work for padding or for the holes of a stride.
template <Isa, class T>
int64_t packed_filters_size(const ConvolutionShape& shape);
template <Isa, class T>
void pack_filters(const ConvolutionShape& shape, const T* weights, T* packed);
template <Isa, class T>
void convolve(const ConvolutionShape& shape, const T* source, const T* packed, T* target,
              const Epilogue<T>& epilogue);

// The gradient of the weights, from the input and the gradient of the output.
template <Isa, class T>
void filter_gradient(const ConvolutionShape& shape, const T* input, const T* head, T* weights);

// Winograd's algorithm, for 3x3 and 5x5 windows with stride 1. It makes `tile` by `tile` outputs at
// once, with 2 to 4 times fewer multiplications, but larger weights.

// 2 to 4, or 0 if convolve() is the better choice. Weights used once must pay for their transform.
template <Isa, class T>
int winograd_tile(const ConvolutionShape& shape, bool weights_used_once);
template <Isa, class T>
int64_t winograd_filters_size(const ConvolutionShape& shape, int tile);
template <Isa, class T>
void winograd_filters(const ConvolutionShape& shape, int tile, const T* weights, T* packed);
// Whether weights that are used once are best transformed piece by piece, as they are needed.
template <Isa, class T>
bool winograd_can_stream(const ConvolutionShape& shape, int tile);

template <class T>
struct WinogradWeights {
  const T *plain, *packed;  // to stream the plain ones, `packed` is null
};

// False if it met an infinity or a NaN, which it would smear over a tile: use convolve() then.
template <Isa, class T>
bool winograd(const ConvolutionShape& shape, int tile, const T* source, WinogradWeights<T> weights,
              T* target, const Epilogue<T>& epilogue);
// False for that reason too, or if it would not pay: use filter_gradient() then.
template <Isa, class T>
bool winograd_filter_gradient(const ConvolutionShape& shape, const T* input, const T* head,
                              T* weights);

}  // namespace mxl
