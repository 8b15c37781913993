// The shape rules of scans, such as cumulative sums.
#pragma once

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Checks the axis, and gives the shape of `x`. The dtype is int64 for bools and integers, as in a
// cumulative sum or product, and otherwise that of `x`.
Meta running(const Tensor& x, int64_t axis);

}  // namespace gs::shapes
