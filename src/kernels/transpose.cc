#include "kernels/transpose.h"

#include <algorithm>
#include <utility>

#include "kernels/simd.h"

namespace mxl {
namespace {

// Squares are built from 16-byte pieces, whose shuffles are cheap on every instruction set. Loads
// do the rest of the work, by putting each piece straight into its part of a vector.
template <class T>
constexpr int kPiece = 16 / sizeof(T);

template <int half, class T, int... lane>
MXL_INLINE Lanes<T> interleave(Lanes<T> a, Lanes<T> b, std::integer_sequence<int, lane...>) {
  constexpr int piece = kPiece<T>;
  return typename Lanes<T>::Native{
      (lane % 2 ? b : a).v[lane / piece * piece + half * piece / 2 + lane % piece / 2]...};
}

// One piece from each of the rows `source`, `source + stride`, ...
template <class T>
MXL_INLINE Lanes<T> load_pieces(const T* source, [[maybe_unused]] int64_t stride) {
  using Native = typename Lanes<T>::Native;
#ifdef __AVX2__
  const auto pair = [&](int i) {
    return _mm256_loadu2_m128(reinterpret_cast<const float*>(source + (i + 1) * stride),
                              reinterpret_cast<const float*>(source + i * stride));
  };
#ifdef __AVX512F__
  return (Native)_mm512_insertf32x8(_mm512_castps256_ps512(pair(0)), pair(2), 1);
#else
  if constexpr (kVectorBytes == 32) return (Native)pair(0);
#endif
#endif
  Native x{};
  MXL_UNROLL for (int i = 0; i < kLanes<T>; ++i) {
    x[i] = source[i / kPiece<T> * stride + i % kPiece<T>];
  }
  return x;
}

// kLanes rows by kPiece columns.
template <class T>
MXL_INLINE void transpose_strip(const T* source, int64_t source_stride, T* target,
                                int64_t target_stride) {
  constexpr int piece = kPiece<T>;
  constexpr std::make_integer_sequence<int, kLanes<T>> lanes;
  Lanes<T> x[piece], mixed[piece];
  MXL_UNROLL for (int i = 0; i < piece; ++i) {
    x[i] = load_pieces(source + i * source_stride, piece * source_stride);
  }
  MXL_UNROLL for (int width = 1; width < piece; width *= 2) {
    MXL_UNROLL for (int i = 0; i < piece / 2; ++i) {
      mixed[2 * i] = interleave<0>(x[i], x[i + piece / 2], lanes);
      mixed[2 * i + 1] = interleave<1>(x[i], x[i + piece / 2], lanes);
    }
    MXL_UNROLL for (int i = 0; i < piece; ++i) x[i] = mixed[i];
  }
  MXL_UNROLL for (int i = 0; i < piece; ++i) store(target + i * target_stride, x[i]);
}

}  // namespace

template <Isa, class T>
void transpose(const T* source, int64_t source_stride, T* target, int64_t target_stride,
               int64_t rows, int64_t columns) {
  constexpr int64_t height = kLanes<T>, width = kPiece<T>, kBand = 64;
  if (rows == 3 && target_stride == 3) {  // the channels of a colour image
#pragma omp simd
    for (int64_t c = 0; c < columns; ++c) {
      MXL_UNROLL for (int r = 0; r < 3; ++r) target[c * 3 + r] = source[r * source_stride + c];
    }
    return;
  }
  if (rows < height || columns < width) {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < columns; ++c) {
        target[c * target_stride + r] = source[r * source_stride + c];
      }
    }
    return;
  }
  // A band of source rows stays in cache while it is crossed. The last strips overlap earlier ones.
  for (int64_t band = 0; band < rows; band += kBand) {
    for (int64_t column = 0; column < columns; column += width) {
      const int64_t c = std::min(column, columns - width);
      for (int64_t row = band; row < std::min(band + kBand, rows); row += height) {
        const int64_t r = std::min(row, rows - height);
        transpose_strip(source + r * source_stride + c, source_stride,
                        target + c * target_stride + r, target_stride);
      }
    }
  }
}
MXL_BUILD_FLOAT_KERNELS(transpose);

}  // namespace mxl
