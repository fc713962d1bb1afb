#include "platform/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <new>
#include <vector>

#include "platform/lock.h"
#include "platform/pages.h"
#include "platform/sanitizer.h"

namespace mxl {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMappedFrom = 64 << 10;  // malloc recycles smaller blocks well by itself
constexpr size_t kHugePage = 2 << 20;
constexpr size_t kMostIdleBytes = size_t{1} << 30;
constexpr size_t kMostIdleBlocks = 1024;
constexpr size_t kSlackBytes = 32 << 20;
constexpr auto kLongestIdle = std::chrono::seconds(5);

struct IdleBlock {
  void* base;
  size_t capacity;
  Clock::time_point since;
};

// Never destroyed: arrays may outlive the library's static objects.
auto& idle_blocks = *new std::vector<IdleBlock>;  // the oldest first
size_t idle_bytes = 0, live_bytes = 0, peak_live_bytes = 0;

void unmap_oldest() {
  munmap(idle_blocks.front().base, idle_blocks.front().capacity);
  idle_bytes -= idle_blocks.front().capacity;
  idle_blocks.erase(idle_blocks.begin());
}

// Eight sizes per doubling, so that nearly equal requests can share blocks.
size_t size_class(size_t bytes) {
  const size_t step = size_t{1} << (60 - __builtin_clzll(bytes));
  return (bytes + step - 1) & ~(step - 1);
}

void* map(size_t capacity) {
  void* base = mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  if (capacity >= kHugePage) madvise(base, capacity, MADV_HUGEPAGE);
#endif
  return base;
}

// May raise `capacity` to that of the block it finds.
void* take_block(size_t& capacity) {
  Lock lock;
  idle_blocks.reserve(kMostIdleBlocks + 1);  // so that freeing cannot fail
  // The newest block that fits is the likeliest to be in cache.
  const auto fit = std::find_if(idle_blocks.rbegin(), idle_blocks.rend(), [&](IdleBlock& block) {
    return block.capacity >= capacity && block.capacity <= capacity + capacity / 4;
  });
  void* base = nullptr;
  if (fit != idle_blocks.rend()) {
    base = fit->base;
    capacity = fit->capacity;
    idle_bytes -= capacity;
    idle_blocks.erase(std::next(fit).base());
  } else {
    // Idle blocks of the wrong sizes must not raise the process's peak by much, least of all while
    // it grows. Once it repeats its work, unmapping them would cost page faults in every round.
    const size_t needed = live_bytes + capacity, peak = peak_live_bytes;
    const size_t most = needed > peak ? needed + kSlackBytes / 8 : peak + peak / 2 + kSlackBytes;
    while (idle_bytes > 0 && needed + idle_bytes > most) unmap_oldest();
    while (!(base = map(capacity)) && idle_bytes > 0) unmap_oldest();
    if (!base) return nullptr;
  }
  live_bytes += capacity;
  peak_live_bytes = std::max(peak_live_bytes, live_bytes);
  return base;
}

}  // namespace

Block::Block(size_t bytes) {
  if (bytes > PTRDIFF_MAX / 2) throw std::bad_alloc();
  if (kIsSanitized) {
    if (posix_memalign(&base_, kAlignment, capacity_ = bytes)) throw std::bad_alloc();
    return;
  }
  capacity_ = bytes < kMappedFrom ? bytes : size_class(bytes);
  base_ = bytes < kMappedFrom ? std::malloc(bytes + kAlignment) : take_block(capacity_);
  if (!base_) throw std::bad_alloc();
}

void Block::release() {
  if (kIsSanitized || capacity_ < kMappedFrom) return std::free(base_);
  const auto now = Clock::now();
  Lock lock;
  live_bytes -= capacity_;
  idle_bytes += capacity_;
  idle_blocks.push_back({base_, capacity_, now});
  while (idle_bytes > kMostIdleBytes || idle_blocks.size() > kMostIdleBlocks ||
         (idle_bytes > 0 && now - idle_blocks.front().since > kLongestIdle)) {
    unmap_oldest();
  }
}

bool zero_by_release(std::byte* data, size_t bytes) {
  return !kIsSanitized && bytes >= kMappedFrom && madvise(data, bytes, MADV_DONTNEED) == 0;
}

void trim_memory() {
  Lock lock;
  while (idle_bytes > 0) unmap_oldest();
  peak_live_bytes = live_bytes;
}

}  // namespace mxl
