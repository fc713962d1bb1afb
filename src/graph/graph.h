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

  std::vector<Type> types;  // of each value
  std::vector<ValueId> inputs, outputs;
  std::vector<std::string> input_names;
  std::vector<Step> steps;  // each after those that make its inputs
};

}  // namespace mxl
