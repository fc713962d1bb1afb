#include "core/turn.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

namespace mxl {
namespace {

thread_local Turn* own_turn = nullptr;
thread_local int own_turns_aside = 0;

}  // namespace

struct Turn::Queue {
  std::mutex mutex;
  std::condition_variable shortened;
  std::vector<const Turn*> turns;

  bool admits(const Turn& turn) const {
    return std::none_of(turns.begin(), std::find(turns.begin(), turns.end(), &turn),
                        [&](const Turn* earlier) { return turn.conflicts_with(*earlier); });
  }

  // Never destroyed, as threads may outlive the library's static objects.
  static Queue* shared;
  static const int fork_handler;
};

Turn::Queue* Turn::Queue::shared = new Queue;

// The threads that were in the queue do not exist in the child.
const int Turn::Queue::fork_handler = pthread_atfork(nullptr, nullptr, [] {
  new (shared) Queue;
  queued_ = own_turns_aside;
  unlocked_threads = 0;
});

Turn::Turn(const Inputs& arrays, IsWritten is_written) {
  if (own_turn) return;
  for (int i = 0; i < arrays.size(); ++i) {
    const Array& x = arrays[i];
    (is_written(i) ? written_ : read_).push_back({x.data(), x.data() + x.bytes()});
  }
  enter();
}

Turn::~Turn() {
  if (own_turn == this) leave();
}

void Turn::step_aside(FunctionRef<void()> body) {
  Turn* turn = own_turn;
  if (!turn) return body();
  // The turn still counts. It may go on without the front end's lock, and would then not see a
  // short call that had found the queue empty.
  struct Aside {
    Aside() { ++own_turns_aside, ++queued_; }
    ~Aside() { --own_turns_aside, --queued_; }
  } aside;
  turn->leave();
  body();
  turn->enter();
}

bool Turn::conflicts_with(const Turn& other) const {
  const auto overlap = [](const Regions& written, const Regions& used) {
    for (const Region& a : written) {
      for (const Region& b : used) {
        if (a.begin < b.end && b.begin < a.end) return true;
      }
    }
    return false;
  };
  return overlap(written_, other.written_) || overlap(written_, other.read_) ||
         overlap(other.written_, read_);
}

void Turn::enter() {
  Queue& queue = *Queue::shared;
  {
    const std::lock_guard lock(queue.mutex);
    queue.turns.push_back(this);
    own_turn = this;
    ++queued_;
    if (queue.admits(*this)) return;
  }
  try {
    const Unlocked unlocked(true);
    std::unique_lock lock(queue.mutex);
    queue.shortened.wait(lock, [&] { return queue.admits(*this); });
  } catch (...) {  // the front end is ending this thread
    leave();
    throw;
  }
}

void Turn::leave() {
  Queue& queue = *Queue::shared;
  const std::lock_guard lock(queue.mutex);
  queue.turns.erase(std::find(queue.turns.begin(), queue.turns.end(), this));
  own_turn = nullptr;
  --queued_;
  queue.shortened.notify_all();
}

}  // namespace mxl
