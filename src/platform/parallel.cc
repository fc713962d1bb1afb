#include "platform/parallel.h"

#include <omp.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <exception>

namespace mxl {
namespace {

constexpr double kCostPerThread = 24'000;  // below this, waking a thread takes longer than the work

// The main thread's limit. OpenMP's own is not passed on to the threads that it starts.
std::atomic<int> process_limit{INT_MAX};

// A child forked while the OpenMP team exists would wait for threads that it does not have.
const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_hard); }, nullptr, nullptr);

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
  if (total_cost < 2 * kCostPerThread || omp_in_parallel()) return 1;
  return static_cast<int>(std::min<double>(max_threads(), total_cost / kCostPerThread));
}

void parallel_for(int64_t count, double cost, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  const int threads = static_cast<int>(std::min<int64_t>(count, threads_for(count * cost)));
  if (threads == 1) return body(0, count);
  std::exception_ptr failure;
#pragma omp parallel num_threads(threads)
  {
    const int64_t team = omp_get_num_threads(), member = omp_get_thread_num();
    try {
      body(count * member / team, count * (member + 1) / team);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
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
