// What the detection operators share: box formats, offsets from anchors, ranking and suppression.
#pragma once

#include <cmath>
#include <vector>

#include "kernels/boxes.h"
#include "ops/ops.h"

namespace mxl {

enum class BoxFormat { corner, center };

void box_format_attr(Setup& s, const char* name, BoxFormat& format);

template <class T>
struct CenteredBox {
  T x, y, width, height;

  static CenteredBox of(const Box<T>& b) {
    return {(b.left + b.right) / 2, (b.top + b.bottom) / 2, b.right - b.left, b.bottom - b.top};
  }
  Box<T> corners() const { return {x - width / 2, y - height / 2, x + width / 2, y + height / 2}; }

  // What a detector regresses: the shift in units of this anchor's size, and the logs of the zoom.
  void offsets_to(const CenteredBox& target, T* offsets) const {
    offsets[0] = (target.x - x) / width;
    offsets[1] = (target.y - y) / height;
    offsets[2] = std::log(target.width / width);
    offsets[3] = std::log(target.height / height);
  }
  CenteredBox moved(T dx, T dy, T x_zoom, T y_zoom) const {
    return {x + dx * width, y + dy * height, width * x_zoom, height * y_zoom};
  }
};

template <class T>
Box<T> read_box(const T* v, BoxFormat format = BoxFormat::corner) {
  if (format == BoxFormat::corner) return {v[0], v[1], v[2], v[3]};
  return CenteredBox<T>{v[0], v[1], v[2], v[3]}.corners();
}

template <class T>
CenteredBox<T> read_centered(const T* v, BoxFormat format = BoxFormat::corner) {
  if (format == BoxFormat::center) return {v[0], v[1], v[2], v[3]};
  return CenteredBox<T>::of(read_box(v));
}

template <class T>
std::vector<Box<T>> read_boxes(const Array& x, BoxFormat format = BoxFormat::corner) {
  std::vector<Box<T>> boxes(x.size() / 4);
  for (size_t i = 0; i < boxes.size(); ++i) boxes[i] = read_box(x.data<T>() + 4 * i, format);
  return boxes;
}

template <class T>
void write_box(const Box<T>& box, T* v, BoxFormat format = BoxFormat::corner) {
  const auto write = [v](T a, T b, T c, T d) { v[0] = a, v[1] = b, v[2] = c, v[3] = d; };
  if (format == BoxFormat::corner) return write(box.left, box.top, box.right, box.bottom);
  const auto centered = CenteredBox<T>::of(box);
  write(centered.x, centered.y, centered.width, centered.height);
}

template <class T>
Box<T> clipped(const Box<T>& box, T right, T bottom) {
  const auto clip = [](T value, T high) { return std::max<T>(std::min(value, high), 0); };
  return {clip(box.left, right), clip(box.top, bottom), clip(box.right, right),
          clip(box.bottom, bottom)};
}

struct Scored {
  double score;  // never NaN
  int64_t index;
};

// Sorts the highest scores first, and equal ones by index. Keeps `limit`, unless that is negative.
void rank_by_score(std::vector<Scored>& items, int64_t limit = -1);

// The positions of the candidates that suppress_overlaps keeps.
template <class T>
std::vector<int64_t> survivors(const std::vector<Candidate<T>>& candidates, T threshold,
                               int64_t limit) {
  std::vector<int64_t> kept(candidates.size());
  kept.resize(MXL_KERNEL(suppress_overlaps, T)(candidates.data(), candidates.size(), threshold,
                                               limit, kept.data()));
  return kept;
}

// Pairs rows with columns, the best entry first and each at most once, until there are `limit`
// pairs. An entry's index is row * columns + column. Returns the indices of the pairs.
std::vector<int64_t> match_greedily(std::vector<Scored> entries, int64_t rows, int64_t columns,
                                    int64_t limit);

// Raises unless the dtype holds every position below `count` exactly.
void check_positions_fit(int64_t count, DType dtype);

}  // namespace mxl
