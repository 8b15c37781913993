// The shape rules of sorts and searches.
#pragma once

#include "kernels/shapes/common.h"

namespace gs::shapes {

// int64, with `count` along the axis, which is at most what `x` has there.
Meta positions_along(const Tensor& x, int64_t axis, int64_t count);
Meta insertions(const Tensor& sorted, const Tensor& values);

}  // namespace gs::shapes
