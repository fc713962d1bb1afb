// Axis-aligned boxes, their overlap, and non-maximum suppression.
#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

template <class T>
struct Box {
  T left, top, right, bottom;
};

template <class T>
struct Candidate {
  Box<T> box;
  T group;  // boxes only suppress those of their own group
};

// The intersection over the union of each pair, a row for each of `a`; 0 where they do not meet.
template <Isa, class T>
void box_overlaps(const Box<T>* a, int64_t a_count, const Box<T>* b, int64_t b_count, T* out);

// Goes through the candidates in order and keeps each that overlaps no kept one by more than
// `threshold`, until it has `limit`. Writes their positions, and returns how many there are.
template <Isa, class T>
int64_t suppress_overlaps(const Candidate<T>* candidates, int64_t count, T threshold, int64_t limit,
                          int64_t* kept);

}  // namespace mxl
