// Takes down calls and allocations while the profiler runs. Tables and traces are made in Python.
#include <pthread.h>

#include <chrono>
#include <unordered_map>

#include "api/boundary.h"
#include "core/json.h"
#include "core/observer.h"
#include "ops/nn/fusion.h"
#include "platform/lock.h"
#include "platform/per_thread.h"

using namespace mxl;

namespace {

int64_t now() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
}

// With the steps that were fused into it, such as "Convolution+BatchNorm+relu".
std::string full_name(const Operator& op) {
  std::string name(op.name);
  const auto* fusable = dynamic_cast<const Fusable*>(&op);
  if (!fusable) return name;
  const Fusion fusion = fusable->fusion();
  if (fusion.scale) name += "+BatchNorm";
  if (fusion.addend) name += "+add";
  if (fusion.slope) name += "+LeakyReLU";
  if (fusion.clamps()) name += fusion.low == 0 && fusion.high == Fusion().high ? "+relu" : "+clip";
  return name;
}

bool holds_graph(const Operator& op) {
  return op.name == "CachedOp" || op.name == "_foreach" || op.name == "_while_loop" ||
         op.name == "_cond";
}

struct Label {
  // An operator is a "call", a "step" of a graph, or a "gradient". A "whole" graph or backward
  // pass only holds those, and so adds nothing to their depth.
  std::string_view kind;
  std::string name;
  std::string node;  // its name in the graph; within another operator, that of the outermost one
  std::string inputs;

  void add_input(const Array& x) {
    if (!inputs.empty()) inputs += ", ";
    inputs += to_text(x.shape());
    if (x.dtype() != DType::float32) (inputs += ' ') += to_text(x.dtype());
  }
  std::string to_json() const {
    return json::object({{"kind", json::quote(kind)},
                         {"name", json::quote(name)},
                         {"node", json::quote(node)},
                         {"inputs", json::quote(inputs)}});
  }
  bool operator==(const Label& other) const {
    return kind == other.kind && name == other.name && node == other.node && inputs == other.inputs;
  }
  struct Hash {
    size_t operator()(const Label& label) const {
      const std::hash<std::string> hash;
      return (hash(label.name) * 31 + hash(label.node)) * 31 + hash(label.inputs);
    }
  };
};

// Laid out as mxl_profiler_take() describes.
struct Log {
  std::unordered_map<Label, int64_t, Label::Hash> labels;
  std::vector<int64_t> calls, memory;

  std::string to_json() const {
    std::vector<const Label*> in_order(labels.size());
    for (const auto& [label, number] : labels) in_order[number] = &label;
    const auto label = [](const Label* x) { return x->to_json(); };
    const auto number = [](int64_t x) { return std::to_string(x); };
    return json::object({{"labels", json::sequence(in_order, label)},
                         {"calls", json::sequence(calls, number)},
                         {"memory", json::sequence(memory, number)}});
  }
};

class Profiler final : public Observer {
 public:
  void name_next_call(const std::string& node) override { thread().next_node = node; }

  void begin(const Operator& op, const Inputs& in) override {
    Label label{"call", full_name(op), std::exchange(thread().next_node, {}), {}};
    if (holds_graph(op)) {
      label.kind = "whole";
    } else {
      if (!label.node.empty()) label.kind = "step";
      for (const Array& x : in) label.add_input(x);
    }
    open(std::move(label));
  }

  void begin(const Operator& op, const Backward& gradient) override {
    Label label{"gradient", "_backward_" + full_name(op), {}, {}};
    for (const Backward::Input& input : gradient.inputs) label.add_input(input.value);
    open(std::move(label));
  }

  void begin(const char* pass) override { open({"whole", pass, {}, {}}); }

  void end() noexcept override {
    const int64_t time = now();
    std::vector<OpenCall>& calls = thread().calls;
    OpenCall call = std::move(calls.back());
    calls.pop_back();
    write([&] {
      const int64_t label =
          log_.labels.try_emplace(std::move(call.label), log_.labels.size()).first->second;
      log_.calls.insert(log_.calls.end(), {label, static_cast<int64_t>(pthread_self()), call.depth,
                                           call.start, time - call.start});
    });
  }

  void memory_changed(int64_t bytes) noexcept override {
    write([&] {
      bytes_held_ += bytes;
      if (watches(MXL_PROFILE_MEMORY)) log_.memory.insert(log_.memory.end(), {now(), bytes_held_});
    });
  }

  Log take() {
    Lock lock;
    if (std::exchange(has_lost_events_, false)) {
      log_ = {};
      fail(MXL_MEMORY_ERROR, "the profiler ran out of memory, and its latest events are lost");
    }
    return std::exchange(log_, {});
  }

 private:
  struct OpenCall {
    Label label;
    int64_t depth, start;
  };
  struct Thread {
    std::string next_node;
    std::vector<OpenCall> calls;
  };

  static Thread& thread() { return per_thread<Thread>(); }

  static void open(Label&& label) {
    std::vector<OpenCall>& calls = thread().calls;
    int64_t depth = 0;
    if (!calls.empty()) {
      const OpenCall& caller = calls.back();
      depth = caller.depth + (caller.label.kind != "whole");
      if (depth > 0) label.node = caller.depth > 0 ? caller.label.node : caller.label.name;
    }
    calls.push_back({std::move(label), depth, now()});
  }

  // This runs in destructors, so a failure has to wait for take().
  void write(FunctionRef<void()> change) noexcept {
    Lock lock;
    try {
      change();
    } catch (const std::bad_alloc&) {
      has_lost_events_ = true;
    }
  }

  Log log_;
  int64_t bytes_held_ = 0;
  bool has_lost_events_ = false;
};

// Arrays are still being freed while the process ends, so this never is.
Profiler* const profiler = new Profiler;
Observer* const installation = Observer::installed = profiler;

}  // namespace

void mxl_profiler_watch(int what) { Observer::watched = what; }

mxl_status mxl_profiler_take(char** text) {
  return guarded([&] {
    given(text);
    give(text, profiler->take().to_json());
  });
}
