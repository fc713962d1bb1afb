// Where the profiler looks on. While it is off, each of these places costs one predictable branch.
#pragma once

#include "core/operator.h"

namespace mxl {

class Observer {
 public:
  static inline Observer* installed = nullptr;  // set before anything is watched, and never freed
  static inline std::atomic<int> watched{0};    // MXL_PROFILE_ flags

  static bool watches(int what) {
    return __builtin_expect(watched.load(std::memory_order_relaxed) & what, 0);
  }
  // This thread's next call is a step of a graph.
  static void announce_node(const std::string& name) {
    if (watches(MXL_PROFILE_CALLS)) installed->name_next_call(name);
  }

  virtual void name_next_call(const std::string& node) = 0;
  virtual void begin(const Operator& op, const Inputs& in) = 0;
  virtual void begin(const Operator& op, const Backward& gradient) = 0;
  virtual void begin(const char* pass) = 0;
  // Ends this thread's innermost call.
  virtual void end() noexcept = 0;
  virtual void memory_changed(int64_t bytes) noexcept = 0;

 protected:
  ~Observer() = default;
};

// A call that lasts until the end of the scope. It takes the arguments of an Observer::begin().
class Observed {
 public:
  template <class... Arguments>
  explicit Observed(const Arguments&... arguments) : is_on_(Observer::watches(MXL_PROFILE_CALLS)) {
    if (is_on_) Observer::installed->begin(arguments...);
  }
  Observed(const Observed&) = delete;
  ~Observed() {
    if (is_on_) Observer::installed->end();
  }

 private:
  const bool is_on_;
};

}  // namespace mxl
