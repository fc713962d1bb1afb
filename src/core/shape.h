#pragma once

#include <optional>

#include "core/error.h"
#include "kernels/reduce.h"

namespace mxl {

constexpr int kMaxRank = MXL_MAX_RANK;
constexpr int64_t kUnknown = -1;  // an extent or a rank that inference has not found yet

using Ints = SmallVector<int64_t, 6>;

inline int checked_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for ", rank, " axes");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

// Up to kMaxRank extents, held inline.
class Shape {
 public:
  Shape() = default;
  Shape(int rank, int64_t extent) {
    while (rank_ < rank) push_back(extent);
  }
  Shape(Span<int64_t> extents) { append(extents); }
  Shape(std::initializer_list<int64_t> extents) { append(extents); }
  static Shape unknown() {
    Shape shape;
    shape.rank_ = kUnknown;
    return shape;
  }

  int rank() const { return rank_; }
  bool has_rank() const { return rank_ != kUnknown; }
  bool is_known() const { return elements() != kUnknown; }
  // The product of the extents from `first` up to `last`; kUnknown if any of them is.
  int64_t elements(int first, int last) const {
    int64_t product = 1, signs = 0;
    for (int i = first; i < last; ++i) product *= extents_[i], signs |= extents_[i];
    return signs < 0 ? kUnknown : product;
  }
  int64_t elements() const { return has_rank() ? elements(0, rank_) : kUnknown; }
  // As elements(), but refuses negative extents and sizes that no memory could hold.
  int64_t checked_elements() const;
  AroundAxis around(int axis) const {
    return {elements(0, axis), extents_[axis], elements(axis + 1, rank_)};
  }

  int64_t& operator[](int axis) { return extents_[axis]; }
  int64_t operator[](int axis) const { return extents_[axis]; }
  int64_t& back() { return extents_[rank_ - 1]; }
  int64_t back() const { return extents_[rank_ - 1]; }
  int64_t* begin() { return extents_; }
  int64_t* end() { return extents_ + (has_rank() ? rank_ : 0); }
  const int64_t* begin() const { return extents_; }
  const int64_t* end() const { return extents_ + (has_rank() ? rank_ : 0); }
  operator Span<int64_t>() const { return {begin(), static_cast<int>(end() - begin())}; }

  void push_back(int64_t extent) {
    if (rank_ == kMaxRank) too_many_axes();
    extents_[rank_++] = extent;
  }
  void append(Span<int64_t> extents) {
    for (int64_t extent : extents) push_back(extent);
  }

  // Each of these gives a changed copy.
  Shape slice(int first, int last) const { return Span<int64_t>(extents_ + first, last - first); }
  Shape with(int axis, int64_t extent) const;
  Shape with_inserted(int axis, int64_t extent) const;
  Shape without(int axis) const;
  // MXNet 1.x has no arrays of rank 0: its scalars have the shape (1,).
  Shape or_scalar() const { return rank_ == 0 ? Shape{1} : *this; }

  // Checks an axis, and counts a negative one from the end.
  int axis(int64_t index) const { return checked_axis(index, rank_); }

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.rank_ != b.rank_) return false;
    for (int i = 0; i < a.rank_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }
  friend bool operator!=(const Shape& a, const Shape& b) { return !(a == b); }

 private:
  [[noreturn]] static void too_many_axes();

  int64_t extents_[kMaxRank] = {};
  int rank_ = 0;
};

std::string to_text(const Shape& shape);

// Fills what is unknown in `shape` from `other`. False, with no change, if they contradict.
bool merge(Shape& shape, const Shape& other);
// NumPy's rule. Raises if the shapes do not fit each other.
Shape broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace mxl
