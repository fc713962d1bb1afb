// Keeps calls whole although long ones run without the front end's lock. Calls that use the same
// memory take turns in the order of their arrival, unless they all only read it.
#pragma once

#include "core/array.h"
#include "core/mode.h"

namespace mxl {

// Given the position of one of a call's arrays.
using IsWritten = FunctionRef<bool(int)>;
inline constexpr auto kOnlyReads = [](int) { return false; };

// A call's place in the queue, until the end of the scope. It is made under the front end's lock,
// which it gives up for as long as it has to wait. A call within another shares the outer's turn.
class Turn {
 public:
  // While the queue is empty, the front end's lock is all that a short call needs.
  static bool is_needed(int64_t elements) {
    const bool may_meet = elements >= kLongWork || queued_.load(std::memory_order_acquire) > 0;
    return may_meet && lock_hooks.release && !mode().unlocked;
  }

  Turn(const Inputs& arrays, IsWritten is_written);
  Turn(const Turn&) = delete;
  ~Turn();

  // Runs `body` outside the queue, so that it may take another turn or wait for other threads.
  static void step_aside(FunctionRef<void()> body);

 private:
  struct Queue;
  struct Region {
    const std::byte *begin, *end;
  };
  using Regions = SmallVector<Region, 4>;

  bool conflicts_with(const Turn& other) const;
  void enter();
  void leave();

  static inline std::atomic<int> queued_{0};
  Regions read_, written_;
};

// Calls `body(arrays)` in its turn, and without the front end's lock if the work is long.
template <class Body>
void in_turn(int64_t elements, const Inputs& arrays, IsWritten is_written, Body body) {
  if (!Turn::is_needed(elements)) return body(arrays);
  Arrays copies;
  copies.append(arrays);
  const Turn turn(copies, is_written);
  const Unlocked unlocked(elements >= kLongWork);
  body(copies);
}

}  // namespace mxl
