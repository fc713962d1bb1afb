#pragma once

#include "graph/symbol.h"

namespace mxl {

// The operator that runs a whole Symbol. It takes the inputs in the order of MXL_INPUTS.
Op graph_operator(const Symbol& symbol);

}  // namespace mxl
