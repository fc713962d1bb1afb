#include "platform/team.h"

#include <linux/futex.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "platform/per_thread.h"

namespace mxl {
namespace {

using Body = FunctionRef<void(int)>;
class Team;

thread_local bool in_team = false;

const char* const wait_policy = std::getenv("OMP_WAIT_POLICY");
const bool is_passive = wait_policy && !strcasecmp(wait_policy, "passive");

void pause_briefly() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// With OMP_PROC_BIND, the caller has one place, and a new thread would inherit it.
void take_place(int member) {
  const int places = omp_get_num_places();
  if (places == 0) return;
  std::vector<int> cpus(omp_get_place_num_procs(member % places));
  omp_get_place_proc_ids(member % places, cpus.data());
  cpu_set_t set{};
  for (int cpu : cpus) CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

// Some members, of which the worker is the first.
struct Offer {
  const Team* team;
  Body body;
  int first, end;

  void carry_out() const;
};

// All that two threads exchange lies in one cache line.
class alignas(128) Worker {
 public:
  explicit Worker(int member) : thread_([this, member] { serve(member); }) {}
  ~Worker() {
    set(kDismissed, kAsleep);
    thread_.join();
  }

  void offer(const Offer& work) {
    offer_.emplace(work);
    callers_cpu_ = sched_getcpu();
    set(kOffered, kAsleep);
  }
  bool withdraw() {
    return state_.load(std::memory_order_acquire) == kOffered && change(kOffered, kIdle);
  }
  void await() { wait_while(kTaken, kAwaited, own_cpu_.load(std::memory_order_relaxed)); }

 private:
  // The worker sleeps in kAsleep, and the caller in kAwaited.
  enum State : int { kIdle, kAsleep, kOffered, kTaken, kAwaited, kDismissed };

  void serve(int member) {
    sigset_t others;
    sigfillset(&others);
    for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&others, fault);
    pthread_sigmask(SIG_BLOCK, &others, nullptr);
    take_place(member);
    in_team = true;
    for (int callers_cpu = -1; state_ != kDismissed; wait_while(kIdle, kAsleep, callers_cpu)) {
      if (!change(kOffered, kTaken)) continue;
      callers_cpu = callers_cpu_;
      own_cpu_.store(sched_getcpu(), std::memory_order_relaxed);
      offer_->carry_out();
      set(kIdle, kAwaited);
    }
  }

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void set(State next, State needs_waking) {
    if (state_.exchange(next) != needs_waking) return;
    syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 2);
  }

  // Spinning on the core that the other thread needs would only delay it.
  void wait_while(State present, State asleep, int others_cpu) {
    const auto has_changed = [&] { return state_.load(std::memory_order_acquire) != present; };
    if (!is_passive && others_cpu != sched_getcpu() && spin_until(has_changed)) return;
    if (!change(present, asleep)) return;
    while (state_ == asleep) syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, asleep, nullptr);
  }

  std::atomic<State> state_{kIdle};
  int callers_cpu_ = -1;
  std::atomic<int> own_cpu_{-1};
  std::optional<Offer> offer_;
  std::thread thread_;
};

class Team {
 public:
  void grow(int members) {
    try {
      while (size() < members) workers_.push_back(std::make_unique<Worker>(size()));
    } catch (const std::system_error&) {  // the threads that exist do the rest
    }
  }

  // Halves are passed on, so that a large team starts in a few steps.
  void run(Body body, int first, int end) const {
    if (end - first == 1) return body(first);
    const int middle = (first + end + 1) / 2;
    Worker* worker = middle < size() ? workers_[middle - 1].get() : nullptr;
    if (worker) worker->offer({this, body, middle, end});
    run(body, first, middle);
    worker && !worker->withdraw() ? worker->await() : run(body, middle, end);
  }

 private:
  int size() const { return workers_.size() + 1; }

  std::vector<std::unique_ptr<Worker>> workers_;
};

void Offer::carry_out() const { end - first == 1 ? body(first) : team->run(body, first, end); }

// The workers do not exist in a child. Before the fork, another thread may be making the key.
const int fork_handlers =
    pthread_atfork([] { per_thread<Team>(); }, nullptr, [] { new (&per_thread<Team>()) Team; });

}  // namespace

void run_on_team(int members, Body body) {
  if (in_team) {
    for (int member = 0; member < members; ++member) body(member);
    return;
  }
  Team& team = per_thread<Team>();
  team.grow(members);
  in_team = true;
  team.run(body, 0, members);
  in_team = false;
}

bool is_in_team() { return in_team; }

bool spin_until(FunctionRef<bool()> has_happened) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kPatience(200);
  for (Clock::time_point deadline;;) {
    for (int i = 0; i < 64; ++i) {
      if (has_happened()) return true;
      pause_briefly();
    }
    const Clock::time_point now = Clock::now();
    if (deadline == Clock::time_point()) deadline = now + kPatience;
    if (now >= deadline) return false;
  }
}

}  // namespace mxl
