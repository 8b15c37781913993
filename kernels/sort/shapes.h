// The shape rules of sorts and searches.
#pragma once

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Checks that `axis` has `count` positions from `first` on, and gives int64 in the shape of `x`
// with `count` elements along that axis.
Meta positions_along(const Tensor& x, int64_t axis, int64_t count, int64_t first);
// The rule of `searchsorted`. It checks that `sorted` is one vector, or has one row for each row of
// `values`, and gives int64 in the shape of `values`.
Meta insertions(const Tensor& sorted, const Tensor& values);

}  // namespace gs::shapes
