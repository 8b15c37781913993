// The matrix product that each device supplies, for `matmul` and for convolutions.
#pragma once

#include "runtime/tensor/array.h"

namespace gs {

// The batched matrix product plus a bias, which may be the result itself.
using ProductKernel = void(const Array& x, const Array& y, const Array& bias, bool transpose_x,
                           bool transpose_y, const Array& out);
inline constexpr const char* kProductKey = "product";

// A factor with size 1 along the expanded axes of its batch, so that converting it copies each
// matrix once. The product broadcasts it again.
inline Array without_repeated_matrices(const Array& factor) {
  Geometry distinct = factor.geometry();
  for (size_t axis = 0; axis + 2 < factor.ndim(); ++axis) {
    if (distinct.strides[axis] == 0 && distinct.shape[axis] > 1) distinct.shape[axis] = 1;
  }
  return factor.with_geometry(distinct);
}

}  // namespace gs
