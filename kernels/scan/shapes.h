// The shape rules of scans, such as cumulative sums.
#pragma once

#include <array>

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Checks the axis, and gives the shape of `x`. The dtype is int64 for bools and integers, as in a
// cumulative sum or product, and otherwise that of `x`.
Meta running(const Tensor& x, int64_t axis);

// Checks that `x` has the axis, and gives its shape twice: with its dtype, and with int64.
std::array<Meta, 2> with_positions(const Tensor& x, int64_t axis);

}  // namespace gs::shapes
