#include "platform/small_objects.h"

#include <pthread.h>

#include <cstdlib>
#include <exception>
#include <new>

#include "platform/sanitizer.h"

namespace mxl {
namespace {

constexpr size_t kStep = kIsSanitized ? 1 : 64, kSizes = kIsSanitized ? 1 : 20;
constexpr size_t kMostIdleSteps = 16384;  // for each thread

struct alignas(16) Header {
  size_t steps;
  Header* next_idle;
};

struct Shelves {
  Header* idle[kSizes];
  size_t room;  // in steps; 0 until the thread's first allocation, and after its exit
  bool is_open;
};
thread_local Shelves shelves;

void close_shelves(void*) {
  shelves.room = 0;
  for (Header*& shelf : shelves.idle) {
    while (Header* header = shelf) {
      shelf = header->next_idle;
      std::free(header);
    }
  }
}

__attribute__((noinline)) void* allocate_fresh(size_t steps) {
  static const pthread_key_t exit_key = [] {
    pthread_key_t key;
    pthread_key_create(&key, close_shelves);
    return key;
  }();
  if (!shelves.is_open) {
    shelves.is_open = true;
    shelves.room = kMostIdleSteps;
    pthread_setspecific(exit_key, &shelves);
    // A thread's first exception allocates the runtime's state, and aborts if memory has run out.
    std::current_exception();
  }
  auto* header = static_cast<Header*>(std::malloc(steps * kStep));
  if (!header) throw std::bad_alloc();
  header->steps = steps;
  return header + 1;
}

}  // namespace

void* allocate_small(size_t bytes) {
  const size_t steps = (bytes + sizeof(Header) + kStep - 1) / kStep;
  Shelves& own = shelves;
  Header* header = steps < kSizes ? own.idle[steps] : nullptr;
  if (!header) return allocate_fresh(steps);
  own.idle[steps] = header->next_idle;
  own.room += steps;
  return header + 1;
}

void free_small(void* memory) noexcept {
  Header* header = static_cast<Header*>(memory) - 1;
  Shelves& own = shelves;
  if (header->steps >= kSizes || header->steps > own.room) return std::free(header);
  own.room -= header->steps;
  header->next_idle = own.idle[header->steps];
  own.idle[header->steps] = header;
}

}  // namespace mxl
