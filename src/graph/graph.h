// A Symbol laid flat, with numbered values: the form that inference, passes and plans work on.
#pragma once

#include "graph/symbol.h"

namespace mxl {

using ValueId = int;

struct Step {
  Op op;
  SmallVector<ValueId, 4> inputs;
  SmallVector<ValueId, 2> outputs;
  std::string name;  // of the node, for messages

  bool has_effects() const;
  // Says where in the graph an error arose.
  void locate(Error& error) const;
};

struct Graph {
  explicit Graph(const Symbol& symbol);

  ValueId add_value(const Type& type);
  // Takes what is known about the inputs, in place of what their variables declared.
  void set_input_types(Span<Type> given);
  // Completes the types as far as they follow from each other, in both directions.
  void infer_types();

  // Whether the types of all the step's inputs and outputs are known.
  bool is_typed(const Step& step) const;
  // For each value: how many inputs of steps, and outputs of the graph, it is.
  std::vector<int> count_uses() const;
  // For each value: whether it is a state of some step.
  std::vector<bool> find_written() const;

  std::vector<Type> types;  // of each value
  std::vector<ValueId> inputs, outputs;
  std::vector<std::string> input_names;
  std::map<ValueId, Array> constants;
  std::vector<Step> steps;  // each after those that make its inputs
};

}  // namespace mxl
