// Differentiable copies from one place to another.
#pragma once

#include "runtime/tensor/tensor.h"

namespace gs {

// Copies `x` to that place and dtype, or returns `x` itself if it has both already.
Tensor transfer(const Tensor& x, Place place, DType dtype);
inline Tensor transfer(const Tensor& x, Place place) { return transfer(x, place, x.dtype()); }

}  // namespace gs
