// The shape rules of scans, such as cumulative sums.
#pragma once

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Sums and products so far: as `accumulated`, but of the same shape.
Meta running(const Tensor& x, int64_t axis);

}  // namespace gs::shapes
