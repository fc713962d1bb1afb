#include "kernels/boxes.h"

#include <algorithm>

#include "kernels/simd.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

template <class T>
MXL_INLINE T area(const Box<T>& box) {
  return std::max<T>(box.right - box.left, 0) * std::max<T>(box.bottom - box.top, 0);
}

// Candidates, stored a vector of each field at a time. The unused lanes hold empty boxes.
template <class T>
class BoxVectors {
 public:
  struct Vector {
    Lanes<T> left, top, right, bottom, area, group;

    MXL_INLINE Lanes<T> overlap(const Box<T>& box, T box_area) const {
      const Lanes<T> width = at_most(right, box.right) - at_least(left, box.left);
      const Lanes<T> height = at_most(bottom, box.bottom) - at_least(top, box.top);
      const Lanes<T> shared = at_least(width, 0) * at_least(height, 0);
      return select(shared == 0, 0, shared / (area + box_area - shared));
    }
  };

  explicit BoxVectors(int64_t capacity) : vectors_(ceil_div(capacity, kLanes<T>)) {}

  MXL_INLINE void push_back(const Box<T>& box, T group) {
    Vector& last = vectors_[size_ / kLanes<T>];
    const int lane = size_++ % kLanes<T>;
    if (lane == 0) last = {0, 0, 0, 0, 0, NAN};
    last.left.v[lane] = box.left;
    last.top.v[lane] = box.top;
    last.right.v[lane] = box.right;
    last.bottom.v[lane] = box.bottom;
    last.area.v[lane] = area(box);
    last.group.v[lane] = group;
  }
  int64_t size() const { return size_; }
  const Vector& holding(int64_t position) const { return vectors_[position / kLanes<T>]; }

 private:
  Scratch<Vector> vectors_;
  int64_t size_ = 0;
};

template <class T>
MXL_INLINE bool is_suppressed(const Candidate<T>& candidate, const BoxVectors<T>& kept,
                              T threshold) {
  constexpr int64_t kBetweenExits = 8 * kLanes<T>;
  const T own_area = area(candidate.box);
  for (int64_t i = 0; i < kept.size();) {
    typename Lanes<T>::Mask found{};
    for (const int64_t end = std::min(i + kBetweenExits, kept.size()); i < end; i += kLanes<T>) {
      const auto& others = kept.holding(i);
      found = found | ((others.overlap(candidate.box, own_area) > threshold) &
                       (others.group == candidate.group));
    }
    if (sum_lanes(Lanes<T>(found)) > 0) return true;
  }
  return false;
}

}  // namespace

template <Isa, class T>
void box_overlaps(const Box<T>* a, int64_t a_count, const Box<T>* b, int64_t b_count, T* out) {
  BoxVectors<T> columns(b_count);
  for (int64_t j = 0; j < b_count; ++j) columns.push_back(b[j], 0);
  parallel_for(a_count, 6 * (b_count + kLanes<T>), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Box<T> box = a[i];
      const T own_area = area(box);
      for_each_vector<T>(b_count, [&](int64_t j, auto lanes) {
        store(out + i * b_count + j, columns.holding(j).overlap(box, own_area), lanes);
      });
    }
  });
}
MXL_BUILD_FLOAT_KERNELS(box_overlaps);

template <Isa, class T>
int64_t suppress_overlaps(const Candidate<T>* candidates, int64_t count, T threshold, int64_t limit,
                          int64_t* kept) {
  BoxVectors<T> survivors(std::min(count, limit));
  for (int64_t i = 0; i < count && survivors.size() < limit; ++i) {
    if (is_suppressed(candidates[i], survivors, threshold)) continue;
    kept[survivors.size()] = i;
    survivors.push_back(candidates[i].box, candidates[i].group);
  }
  return survivors.size();
}
MXL_BUILD_FLOAT_KERNELS(suppress_overlaps);

}  // namespace mxl
