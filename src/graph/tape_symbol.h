#pragma once

#include "graph/symbol.h"

namespace mxl {

// The recorded computation that gave `array`, as a graph. Its variables are called var0, var1, ...,
// and the arrays that were not tracked const0, const1, ...
Symbol tape_symbol(const Array& array);

}  // namespace mxl
