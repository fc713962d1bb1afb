#include "platform/parallel.h"

#include <omp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <exception>

#include "platform/team.h"

namespace mxl {
namespace {

constexpr double kCostPerThread = 24'000;  // below this, waking a thread takes longer than the work

// The main thread's limit. OpenMP's own is not passed on to the threads that it starts.
std::atomic<int> process_limit{INT_MAX};

}  // namespace

int max_threads() {
  return std::min(omp_get_max_threads(), process_limit.load(std::memory_order_relaxed));
}

void set_max_threads(int count) {
  count = std::max(count, 1);
  omp_set_num_threads(count);
  if (syscall(SYS_gettid) == getpid()) process_limit = count;
}

int threads_for(double total_cost) {
  if (total_cost < 2 * kCostPerThread || is_in_team()) return 1;
  return static_cast<int>(std::min<double>(max_threads(), total_cost / kCostPerThread));
}

void parallel_for(int64_t count, double cost, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  const int threads = static_cast<int>(std::min<int64_t>(count, threads_for(count * cost)));
  if (threads == 1) return body(0, count);
  std::exception_ptr failure;
  std::atomic_flag has_failed = ATOMIC_FLAG_INIT;
  run_on_team(threads, [=, &failure, &has_failed](int64_t member) {
    try {
      body(count * member / threads, count * (member + 1) / threads);
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

// Each thread starts on a range of its own, as in parallel_for, which keeps neighbouring items in
// one cache. One that finishes early helps the others, since cores seldom run equally fast.
void parallel_tasks(int64_t count, double cost, FunctionRef<void(int64_t)> body) {
  constexpr int kMostRanges = 32;
  struct alignas(64) Range {
    std::atomic<int64_t> next;
  } ranges[kMostRanges];
  const int threads = static_cast<int>(std::min<int64_t>(count, threads_for(count * cost)));
  if (threads == count || threads == 1) {
    return parallel_for(count, cost, [body](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) body(item);
    });
  }
  const int used = std::min(threads, kMostRanges);
  for (int i = 0; i < used; ++i) ranges[i].next.store(count * i / used, std::memory_order_relaxed);
  parallel_for(threads, kCostPerThread, [&](int64_t member, int64_t) {
    for (int i = 0; i < used; ++i) {
      const int range = (member + i) % used;
      const int64_t end = count * (range + 1) / used;
      for (int64_t item; (item = ranges[range].next++) < end;) body(item);
    }
  });
}

}  // namespace mxl
