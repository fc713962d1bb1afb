// State that belongs to the calling thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace mxl {

struct Mode {
  bool recording = false;
  bool training = false;
  bool reads_live = false;          // see MXL_READS_LIVE
  bool will_differentiate = false;  // inside compute(): this call goes on the tape
  bool unlocked = false;            // inside an Unlocked scope
};

inline Mode& mode() {
  static thread_local Mode current;
  return current;
}

// Sets one flag of the mode until the end of the scope.
class ModeScope {
 public:
  ModeScope(bool& flag, bool value) : flag_(flag), previous_(std::exchange(flag, value)) {}
  ModeScope(const ModeScope&) = delete;
  ~ModeScope() { flag_ = previous_; }

 private:
  bool& flag_;
  bool previous_;
};

struct LockHooks {
  void* (*release)() = nullptr;
  void (*acquire)(void*) = nullptr;
};
inline LockHooks lock_hooks;
inline std::atomic<int> unlocked_threads{0};

// True if the front end's lock is certain to keep every other thread out of the kernels.
inline bool is_alone() { return lock_hooks.release && unlocked_threads == 0; }

// Below this many elements, giving up the front end's lock costs too much beside the work.
constexpr int64_t kLongWork = 1 << 15;

// Lets the front end's other threads run. Within the scope, use copies of the caller's arrays: its
// handles can be changed by those threads.
class Unlocked {
 public:
  explicit Unlocked(bool worthwhile) {
    if (!worthwhile || !lock_hooks.release || mode().unlocked) return;
    mode().unlocked = released_ = true;
    ++unlocked_threads;
    token_ = lock_hooks.release();
  }
  Unlocked(const Unlocked&) = delete;
  // A thread that the front end ends while it waits for the lock unwinds through here.
  ~Unlocked() noexcept(false) {
    if (!released_) return;
    mode().unlocked = false;
    lock_hooks.acquire(token_);
    --unlocked_threads;
  }

 private:
  bool released_ = false;
  void* token_ = nullptr;
};

}  // namespace mxl
