// The C++ form of the helper `_as_dtype` of ops.yaml, for hand-written composites.
#pragma once

#include "generated/ops_for_composites.h"

namespace gs::composites {

// Returns `x` itself if it already has `dtype`, and otherwise a cast copy.
inline Tensor as_dtype(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : ops::cast(x, dtype);
}

}  // namespace gs::composites
