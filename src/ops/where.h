// Choosing by a condition, which has any dtype, and the shape of the data or of its first axis.
// Unlike a product with a mask, this keeps NaNs and infinities out. Both are recorded.
#pragma once

#include "ops/ops.h"

namespace mxl {

Array where(const Array& condition, const Array& yes, const Array& no);
// 0 where the condition holds, and x elsewhere.
Array zeroed(const Array& condition, const Array& x);

}  // namespace mxl
