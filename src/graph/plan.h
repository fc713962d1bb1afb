// A graph made ready for inputs of given types, in a given mode.
#pragma once

#include "graph/graph.h"

namespace mxl {

struct PlanKey {
  std::vector<Type> input_types;
  bool training, recording;
};

// Its steps go through dispatch like any other call, so under recording the tape takes them down
// and there is no separate backward graph. A plan is immutable, and can run on several threads.
class Plan {
 public:
  Plan(Graph graph, PlanKey key);
  Plan(const Plan&) = delete;

  bool suits(const Inputs& in, bool training, bool recording) const;
  void run(const Inputs& in, Arrays& out) const;

 private:
  struct Schedule {
    bool is_typed = true;           // false after a step whose shapes depend on values
    SmallVector<ValueId, 4> dying;  // not needed after this step
  };
  class Frame;

  void schedule();

  Graph graph_;
  PlanKey key_;
  std::vector<Schedule> schedule_;  // for each step
  std::vector<int> slots_;          // where a run keeps each value; values share slots over time
  std::vector<const Array*> constants_;
  int num_slots_ = 0;
  bool is_long_ = false;
};

}  // namespace mxl
