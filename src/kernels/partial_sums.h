#pragma once

#include "kernels/simd.h"
#include "kernels/window.h"
#include "platform/memory.h"
#include "platform/parallel.h"

namespace mxl {
inline namespace MXL_ISA {

template <class T>
void add_into(T* total, const T* term, int64_t size) {
  for_each_vector<T>(size, [=](int64_t i, auto count) {
    store(total + i, load(total + i, count) + load(term + i, count), count);
  });
}

// Runs sum(terms, sums) on each thread's share of `count` terms, and adds the results into `total`.
template <class T>
void sum_in_parts(int64_t count, double cost, T* total, int64_t size,
                  FunctionRef<void(Range, T*)> sum) {
  const int64_t parts = std::min<int64_t>(count, threads_for(cost));
  const Scratch<T> others((parts - 1) * size);
  parallel_tasks(parts, cost / parts, [&](int64_t part) {
    sum({count * part / parts, count * (part + 1) / parts},
        part == 0 ? total : &others[(part - 1) * size]);
  });
  for (int64_t part = 1; part < parts; ++part) add_into(total, &others[(part - 1) * size], size);
}

}  // namespace MXL_ISA
}  // namespace mxl
