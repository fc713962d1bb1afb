// The operators that run subgraphs: _foreach, _while_loop and _cond.
#pragma once

#include "graph/symbol.h"

namespace mxl {

// See mxl_symbol_control_flow.
Symbol control_flow(std::string_view kind, std::string name, Span<mxl_attr> attrs,
                    Span<const Symbol*> subgraphs, Span<const Symbol*> inputs);

}  // namespace mxl
