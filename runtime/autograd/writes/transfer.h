// Differentiable copies from one place to another.
#pragma once

#include "runtime/tensor/tensor.h"

namespace gs {

// The tensor itself if it is on that place and of that dtype already.
Tensor transfer(const Tensor& x, Place place, DType dtype);
inline Tensor transfer(const Tensor& x, Place place) { return transfer(x, place, x.dtype()); }

}  // namespace gs
