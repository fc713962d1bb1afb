// Loops over several threads. A `cost` is the work of one item, in units of about one vectorised
// addition of one element; loops with little work in all, and nested loops, stay on one thread.
#pragma once

#include <cstdint>

#include "platform/function_ref.h"

namespace mxl {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

int max_threads();
void set_max_threads(int count);  // for the calling thread; from the main one, for all
// How many threads a loop started here would use for this much work.
int threads_for(double total_cost);

// Gives each thread one contiguous range. An exception in `body` reaches the caller.
void parallel_for(int64_t count, double cost, FunctionRef<void(int64_t begin, int64_t end)> body);
// Hands out items one at a time, for work that is coarse or uneven.
void parallel_tasks(int64_t count, double cost, FunctionRef<void(int64_t item)> body);

}  // namespace mxl
