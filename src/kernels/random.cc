#include "kernels/random.h"

#include <algorithm>

#include "kernels/simd_math.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

typedef uint32_t Words __attribute__((vector_size(kVectorBytes)));

MXL_INLINE void mix(Words& a, Words& b, int rotation) {
  a += b;
  b = (b << rotation | b >> (32 - rotation)) ^ a;
}

// Threefry-4x32 with 12 rounds (Salmon, Moraes, Dror and Shaw, 2011). It needs no wide products, so
// it is fast on every vector unit. A block is 16 counters, whatever the width of the vectors.
MXL_INLINE void make_block(RandomStream stream, uint64_t block, uint32_t* words) {
  constexpr int kCounters = kRandomBlock / 4;
  constexpr int kRotations[8][2] = {{10, 26}, {11, 21}, {13, 27}, {23, 5},
                                    {6, 20},  {17, 11}, {25, 10}, {18, 20}};
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  const auto high = [](uint64_t x) { return static_cast<uint32_t>(x >> 32); };
  uint32_t key[5] = {low(stream.seed), high(stream.seed), low(stream.serial), high(stream.serial)};
  key[4] = 0x1bd11bda ^ key[0] ^ key[1] ^ key[2] ^ key[3];
  Words lanes{};
  MXL_UNROLL for (int i = 0; i < kLanes<float>; ++i) lanes[i] = i;

  MXL_UNROLL for (int first = 0; first < kCounters; first += kLanes<float>) {
    const uint64_t counter = block * kCounters + first;
    Words x[4] = {lanes + low(counter), Words{} + high(counter), Words{} + low(stream.branch),
                  Words{} + high(stream.branch)};
    MXL_UNROLL for (int i = 0; i < 4; ++i) x[i] += key[i];
    MXL_UNROLL for (int round = 0; round < 12; ++round) {
      mix(x[0], x[round % 2 ? 3 : 1], kRotations[round % 8][0]);
      mix(x[2], x[round % 2 ? 1 : 3], kRotations[round % 8][1]);
      if (round % 4 != 3) continue;
      const uint32_t injection = round / 4 + 1;
      MXL_UNROLL for (int i = 0; i < 4; ++i) x[i] += key[(injection + i) % 5];
      x[3] += injection;
    }
    MXL_UNROLL for (int i = 0; i < 4; ++i) {
      std::memcpy(words + i * kCounters + first, &x[i], sizeof(Words));
    }
  }
}

MXL_INLINE Floats to_floats(Floats::Bits whole) {
  return __builtin_convertvector(whole, Floats::Native);
}

// Enough random bits for kRandomBlock elements of type T.
template <class T>
class RandomBits {
 public:
  MXL_INLINE RandomBits(RandomStream stream, int64_t block) {
    MXL_UNROLL for (int i = 0; i < kWordsEach; ++i) {
      make_block(stream, block * kWordsEach + i, words_ + i * kRandomBlock);
    }
  }

  // In [0, 1), evenly spaced.
  MXL_INLINE Lanes<T> uniform(int i) const {
    if constexpr (std::is_same_v<T, float>) {
      return to_floats(bits(i) & 0xffffff) * 0x1p-24f;
    } else {
      return Doubles::from_bits((bits(i) & 0xfffffffffffff) | Doubles(1).bits()) - 1;
    }
  }

  // Minus the logarithm of a uniform number, which is finer near 0 so that the tail is long.
  MXL_INLINE Lanes<T> exponential(int i) const {
    if constexpr (std::is_same_v<T, float>) {
      return 0 - log((to_floats(bits(i) & 0x7fffffff) + 0.5f) * 0x1p-31f);
    } else {
      return 0 - log(1 - uniform(i));
    }
  }

 private:
  static constexpr int kWordsEach = sizeof(T) / sizeof(uint32_t);

  MXL_INLINE auto bits(int i) const {
    typename Lanes<T>::Bits result;
    std::memcpy(&result, words_ + i * kWordsEach, sizeof result);
    return result;
  }

  uint32_t words_[kRandomBlock * kWordsEach];
};

// Fills at least the first `count` of a block of `values`.
template <Variate variate, class T, class Finish>
MXL_INLINE void draw_block(const RandomBits<T>& bits, int count, Finish finish, T* values) {
  constexpr int kHalf = kRandomBlock / 2;
  if constexpr (variate == Variate::normal) {
    for (int i = 0; i < std::min(count, kHalf); i += kLanes<T>) {
      // The Box-Muller transform.
      const Lanes<T> radius = sqrt(bits.exponential(i) * 2);
      const auto [sine, cosine] = sin_cos(bits.uniform(kHalf + i) * (2 * M_PI));
      store(values + i, finish(radius * sine));
      store(values + kHalf + i, finish(radius * cosine));
    }
  } else {
    for (int i = 0; i < count; i += kLanes<T>) {
      store(values + i,
            finish(variate == Variate::uniform ? bits.uniform(i) : bits.exponential(i)));
    }
  }
}

template <Variate variate, class T>
void fill_with(RandomStream stream, T offset, T scale, T highest, T* out, int64_t count) {
  parallel_for(ceil_div(count, kRandomBlock), 4 * kRandomBlock, [=](int64_t begin, int64_t end) {
    const auto finish = [=](Lanes<T> x) { return at_most(x * scale + offset, highest); };
    T last[kRandomBlock];
    for (int64_t block = begin; block < end; ++block) {
      T* target = out + block * kRandomBlock;
      const int size = std::min<int64_t>(kRandomBlock, out + count - target);
      const bool is_whole = size == kRandomBlock;
      draw_block<variate>(RandomBits<T>(stream, block), size, finish, is_whole ? target : last);
      if (!is_whole) std::copy_n(last, size, target);
    }
  });
}

}  // namespace

template <Isa, class T>
void random_block(RandomStream stream, uint64_t block, T* words) {
  make_block(stream, block, words);
}
MXL_BUILD_KERNEL(random_block, uint32_t);

template <Isa, class T>
void random_fill(Variate variate, RandomStream stream, T offset, T scale, T highest, T* out,
                 int64_t count) {
  const auto fill = variate == Variate::uniform  ? fill_with<Variate::uniform, T>
                    : variate == Variate::normal ? fill_with<Variate::normal, T>
                                                 : fill_with<Variate::exponential, T>;
  fill(stream, offset, scale, highest, out, count);
}
MXL_BUILD_FLOAT_KERNELS(random_fill);

template <Isa, class T>
void random_drop(RandomStream stream, double p, const T* in, T* out, int64_t count) {
  const T scale = 1 / (1 - p);
  parallel_for(ceil_div(count, kRandomBlock), 3 * kRandomBlock, [=](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t first = block * kRandomBlock;
      const RandomBits<T> bits(stream, block);
      for_each_vector<T>(std::min<int64_t>(kRandomBlock, count - first), [&](int i, auto size) {
        const Lanes<T> factor = Lanes<T>(bits.uniform(i) >= p) * scale;
        store(out + first + i, load(in + first + i, size) * factor, size);
      });
    }
  });
}
MXL_BUILD_FLOAT_KERNELS(random_drop);

}  // namespace mxl
