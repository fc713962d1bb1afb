#include "platform/phases.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "platform/team.h"

namespace mxl {
namespace {

// Counts of phases. Others watch the second; the first stays in its owner's cache.
struct Progress {
  alignas(128) std::atomic<int64_t> begun{0};
  alignas(128) std::atomic<int64_t> done{0};
};

}  // namespace

void parallel_phases(int64_t phases, int parts, FunctionRef<void(int64_t, int)> work) {
  constexpr int kLooksBeforeHelping = 100;
  std::vector<Progress> progress(parts);
  run_on_team(parts, [&](int own) {
    bool has_helped = false;
    for (int64_t phase = 0; phase < phases; ++phase) {
      const bool others_are_late = std::exchange(has_helped, false);
      for (int i = 0; i < parts; ++i) {
        const int part = (own + i) % parts;
        Progress& p = progress[part];
        int looks = i == 0 || others_are_late ? 0 : kLooksBeforeHelping;
        const auto is_done = [&] {
          if (p.done.load(std::memory_order_acquire) > phase) return true;
          int64_t expected = phase;
          if (looks-- != 0 || !p.begun.compare_exchange_strong(expected, phase + 1)) return false;
          work(phase, part);
          p.done.store(phase + 1, std::memory_order_release);
          has_helped |= i > 0;
          return true;
        };
        if (spin_until(is_done)) continue;
        // Its thread has lost its core, and may need this one.
        while (!is_done()) std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
    }
  });
}

}  // namespace mxl
