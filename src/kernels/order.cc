#include "kernels/order.h"

#include <algorithm>

#include "kernels/simd_math.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

// Values are ordered through integer keys, of the same size and in the same order.
template <class T>
using KeyOf = typename Lanes<T>::Integer;

template <class T>
MXL_INLINE Lanes<KeyOf<T>> to_keys(Lanes<T> x, bool ascending) {
  auto keys = x.bits();
  if constexpr (std::is_floating_point_v<T>) {
    const auto magnitude = abs(x).bits();
    keys = (x != x).bits ? std::numeric_limits<KeyOf<T>>::max() : keys < 0 ? -magnitude : magnitude;
  }
  return keys ^ (ascending ? KeyOf<T>{0} : KeyOf<T>{-1});
}

template <class Key>
class Sorter {
 public:
  explicit Sorter(int64_t length)
      : keys_(2 * room(length)), positions_(2 * room(length)), half_(room(length)) {}

  // The caller writes the keys here. There is room for whole vectors.
  Key* keys() const { return keys_.data(); }

  // Gives the positions of at least the `count` smallest keys, in order.
  const int32_t* sort(int64_t length, int64_t count) {
    Entries all{keys_.data(), positions_.data()}, spare{all.keys + half_, all.positions + half_};
    if (length >= 64 && length >= 8 * count) {
      length = keep_candidates(all, spare, length, count);
    } else {
      number(all, length);
    }
    return sorted(all, spare, length).positions;
  }

 private:
  struct Entries {
    Key* keys;
    int32_t* positions;
  };

  static constexpr int64_t kBlock = 32;
  static constexpr Key kLargest = std::numeric_limits<Key>::max();

  static int64_t room(int64_t length) { return round_up(length, kBlock) + kBlock; }

  static void number(Entries entries, int32_t length) {
#pragma omp simd
    for (int32_t i = 0; i < length; ++i) entries.positions[i] = i;
  }

  // The result is one of the two arguments.
  static Entries sorted(Entries from, Entries to, int64_t length) {
    constexpr int64_t kFewest = 24 + 6 * kLanes<Key>;  // for which radix sorting pays
    if (length >= kFewest) return radix_sorted(from, to, length);
    // An entry's place is the number of entries that belong before it.
    for (int64_t first = 0; first < length; first += kLanes<Key>) {
      const Lanes<Key> keys = load(from.keys + first);
      typename Lanes<Key>::Bits places{}, own{};
      MXL_UNROLL for (int i = 0; i < kLanes<Key>; ++i) own[i] = i;
      const int64_t last = std::min(length, first + kLanes<Key>);
      for (int64_t j = 0; j < first; ++j) places -= from.keys[j] <= keys.v;
      for (int64_t j = first; j < last; ++j) {
        places -= (from.keys[j] < keys.v) | ((from.keys[j] == keys.v) & (Key(j - first) < own));
      }
      for (int64_t j = last; j < length; ++j) places -= from.keys[j] < keys.v;
      for (int64_t i = first; i < last; ++i) {
        to.keys[places[i - first]] = from.keys[i];
        to.positions[places[i - first]] = from.positions[i];
      }
    }
    return to;
  }

  static Entries radix_sorted(Entries from, Entries to, int64_t length) {
    constexpr int kDigits = sizeof(Key);
    const auto digit = [](Key key, int d) -> uint8_t {
      return (key ^ std::numeric_limits<Key>::min()) >> 8 * d;
    };
    int32_t counts[kDigits][256] = {};
    for (int64_t i = 0; i < length; ++i) {
      const Key key = from.keys[i];
      MXL_UNROLL for (int d = 0; d < kDigits; ++d)++ counts[d][digit(key, d)];
    }
    MXL_UNROLL for (int d = 0; d < kDigits; ++d) {
      int32_t* next = counts[d];
      if (next[digit(from.keys[0], d)] == length) continue;
      for (int32_t i = 0, total = 0; i < 256; ++i) total += std::exchange(next[i], total);
      for (int64_t i = 0; i < length; ++i) {
        const Key key = from.keys[i];
        const int32_t place = next[digit(key, d)]++;
        to.keys[place] = key;
        to.positions[place] = from.positions[i];
      }
      std::swap(from, to);
    }
    return from;
  }

  // Moves to the front the keys that can be among the `count` smallest, and says how many they are.
  // The keys are dealt into buckets; the count-th smallest of the buckets' minima is a tight bound.
  static int64_t keep_candidates(Entries all, Entries spare, int64_t length, int64_t count) {
    const int64_t buckets = round_up(2 * count, kBlock), padded = round_up(length, kBlock);
    std::fill(all.keys + length, all.keys + padded, kLargest);
    for (int64_t bucket = 0; bucket < buckets; bucket += kBlock) {
      Lanes<Key> minima[kBlock / kLanes<Key>];
      for (Lanes<Key>& minimum : minima) minimum = kLargest;
      for (int64_t i = bucket; i < padded; i += buckets) {
        MXL_UNROLL for (int v = 0; v < kBlock / kLanes<Key>; ++v) {
          minima[v] = at_most(minima[v], load(all.keys + i + v * kLanes<Key>));
        }
      }
      std::memcpy(spare.keys + bucket, minima, sizeof minima);
    }
    number(spare, buckets);
    const Entries beyond{spare.keys + buckets, spare.positions + buckets};
    const Key bound = sorted(spare, beyond, buckets).keys[count - 1];

    int64_t kept = 0;
    for (int64_t first = 0; first < length; first += kBlock) {
      Lanes<Key> minimum = load(all.keys + first);
      MXL_UNROLL for (int i = kLanes<Key>; i < kBlock; i += kLanes<Key>) {
        minimum = at_most(minimum, load(all.keys + first + i));
      }
      if (!any_lane(minimum <= bound)) continue;
      for (int64_t i = first; i < std::min(length, first + kBlock); ++i) {
        const Key key = all.keys[i];
        all.keys[kept] = key;
        all.positions[kept] = i;
        kept += key <= bound;
      }
    }
    return kept;
  }

  Scratch<Key> keys_;
  Scratch<int32_t> positions_;
  int64_t half_;
};

}  // namespace

template <Isa, class T>
void order(const T* in, AroundAxis extents, int64_t count, bool ascending, T* values,
           int32_t* positions) {
  const int64_t length = extents.length, inner = extents.inner;
  parallel_for(extents.outer * inner, 2 * length + 40 * count, [=](int64_t begin, int64_t end) {
    Sorter<KeyOf<T>> sorter(length);
    KeyOf<T>* keys = sorter.keys();
    const Scratch<T> column = inner > 1 ? Scratch<T>(length) : Scratch<T>();
    for (int64_t line = begin; line < end; ++line) {
      const int64_t row = line / inner, offset = line % inner;
      const T* source = in + row * length * inner + offset;
      if (inner > 1) {
        for (int64_t i = 0; i < length; ++i) column[i] = source[i * inner];
        source = column.data();
      }
      for_each_vector<T>(length, [&](int64_t i, auto size) {
        store(keys + i, to_keys(load(source + i, size), ascending));
      });
      const int32_t* found = sorter.sort(length, count);
      for (int64_t i = 0, at = row * count * inner + offset; i < count; ++i, at += inner) {
        positions[at] = found[i];
        values[at] = source[found[i]];
      }
    }
  });
}
MXL_BUILD_FLOAT_KERNELS(order);
MXL_BUILD_KERNEL(order, int64_t);

}  // namespace mxl
