// The backward driver: walks the tape, calls each operator's gradient and accumulates the results.
#pragma once

#include <vector>

#include "core/array.h"

namespace mxl {

struct Heads {
  std::vector<Array> values;
  std::vector<Array> gradients;  // a blank one stands for ones
  bool retain_graph, create_graph, train_mode;
};

// Writes or adds to the gradient array of every variable that the heads depend on.
void backward(const Heads& heads);
// Returns the gradients of any tracked arrays instead.
std::vector<Array> gradients(const Heads& heads, const Inputs& variables);

}  // namespace mxl
