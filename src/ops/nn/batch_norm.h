#pragma once

#include "ops/nn/fusion.h"

namespace mxl {

// If `op` is a BatchNorm that, in this mode, is a fixed scale and shift along the last axis of data
// of this rank: the operator that takes its four vectors, and with `has_bias` a bias added before
// it, and gives that scale and shift. Otherwise null.
Op batch_norm_folding(const Operator& op, int rank, bool training, bool has_bias);

}  // namespace mxl
