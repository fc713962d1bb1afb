#include "core/shape.h"

#include <algorithm>

namespace mxl {

int64_t Shape::checked_elements() const {
  constexpr int64_t kMostElements = int64_t{1} << 56;
  int64_t product = 1;
  bool is_empty = false;
  for (int64_t extent : *this) {
    require(extent >= 0, "the shape ", Span<int64_t>(*this), " has a negative extent");
    is_empty |= extent == 0;
    if (__builtin_mul_overflow(product, extent ? extent : 1, &product) || product > kMostElements) {
      fail(MXL_MEMORY_ERROR, "an array of shape ", *this, " is too large");
    }
  }
  return is_empty ? 0 : product;
}

void Shape::too_many_axes() {
  fail(MXL_VALUE_ERROR, "an array can have at most ", kMaxRank, " axes");
}

Shape Shape::with(int axis, int64_t extent) const {
  Shape result = *this;
  result[axis] = extent;
  return result;
}

Shape Shape::with_inserted(int axis, int64_t extent) const {
  Shape result = slice(0, axis);
  result.push_back(extent);
  result.append({extents_ + axis, rank_ - axis});
  return result;
}

Shape Shape::without(int axis) const {
  Shape result = slice(0, axis);
  result.append({extents_ + axis + 1, rank_ - axis - 1});
  return result;
}

std::string to_text(const Shape& shape) {
  return shape.has_rank() ? to_text(Span<int64_t>(shape)) : "an unknown shape";
}

bool merge(Shape& shape, const Shape& other) {
  if (!shape.has_rank()) return shape = other, true;
  if (!other.has_rank()) return true;
  if (shape.rank() != other.rank()) return false;
  for (int i = 0; i < shape.rank(); ++i) {
    if (shape[i] != other[i] && shape[i] != kUnknown && other[i] != kUnknown) return false;
  }
  for (int i = 0; i < shape.rank(); ++i) shape[i] = std::max(shape[i], other[i]);
  return true;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  for (int i = 0; i < shorter.rank(); ++i) {
    int64_t& extent = result[result.rank() - shorter.rank() + i];
    const int64_t other = shorter[i];
    if (other == 1 || other == extent) continue;
    require(extent == 1 || extent == kUnknown || other == kUnknown, "the shapes ", a, " and ", b,
            " cannot be broadcast together");
    extent = extent == 1 ? other : std::max(extent, other);
  }
  return result;
}

}  // namespace mxl
